# Used from compiled code alone: see _events.pxd.
