# Used from compiled code alone: see _log.pxd.
