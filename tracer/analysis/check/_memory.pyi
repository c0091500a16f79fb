# Used from compiled code alone: see _memory.pxd.
