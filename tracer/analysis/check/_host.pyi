# Used from compiled code alone: see _host.pxd.
