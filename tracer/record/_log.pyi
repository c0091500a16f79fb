# The rest is used from compiled code alone: see _log.pxd.

def column_bounds() -> list[int]:
    """Where each column of a `Batch` starts in a buffer, and then the buffer's size."""
