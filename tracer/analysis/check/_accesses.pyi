# Used from compiled code alone: see _accesses.pxd.
