# Used from compiled code alone: see _library.pxd.
