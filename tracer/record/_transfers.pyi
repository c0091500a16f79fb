# Used from compiled code alone: see _transfers.pxd.
