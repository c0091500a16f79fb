# Used from compiled code alone: see _calls.pxd.
