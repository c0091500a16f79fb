# Used from compiled code alone: see _undefined.pxd.
