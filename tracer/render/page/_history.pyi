# Used from compiled code alone: see _history.pxd.
