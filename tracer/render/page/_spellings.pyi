# Used from compiled code alone: see _spellings.pxd.
