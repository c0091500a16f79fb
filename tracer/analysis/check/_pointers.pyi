# Used from compiled code alone: see _pointers.pxd.
