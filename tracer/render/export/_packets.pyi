from collections.abc import Callable

from tracer.render.export.timeline import Marks

def write_packets(
    marks: Marks, beginnings: list[bytes], write: Callable[[memoryview], object]
) -> None:
    """`beginnings` has, for each function, the TrackEvent fields that begin its slice.

    Track N's slices go to the uuid 2 + 2N, and its depths to the next one.
    """

def field(number: int, value: int | bytes) -> bytes:
    """One field of a protocol buffer: an unsigned integer, or a string or message."""
