# Used from compiled code alone: see _frames.pxd.
