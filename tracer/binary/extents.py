"""Where functions begin and end according to .eh_frame, which `strip` leaves in place."""

import struct
from collections.abc import Iterator
from contextlib import suppress

from tracer.binary.elf import Image, rows

# Version 1, then the encodings that every linker uses: pcrel sdata4, udata4, datarel sdata4.
_INDEX_HEADER = b"\x01\x1b\x03\x3b"
_RECORD = struct.Struct("<IIi")


def unwind_records(image: Image) -> dict[int, int]:
    """The address of each FDE, by the address of its code. FDEs lie in link order."""
    index = image.unwind_index
    if index is None or image.read(index, 4) != _INDEX_HEADER:
        return dict(_walk(image))
    table = image.read(index + 12, 8 * image.integer(index + 8, 4))
    return {index + start: index + record for start, record in rows("<ii", table)}


def code_size(image: Image, record: int) -> int:
    """How many bytes of code the FDE at `record` covers."""
    # With -mcmodel=large the start takes 8 bytes, and its upper half is only a sign.
    size = image.integer(record + 12, 4, signed=True)
    return size if size > 0 or image.arch.word == 4 else image.integer(record + 16, 4)


def _walk(image: Image) -> Iterator[tuple[int, int]]:
    """Programs linked with -static have no index."""
    section = image.section(".eh_frame")
    data, offset = image.contents(section), 0
    with suppress(struct.error):
        while section:
            length, cie, start = _RECORD.unpack_from(data, offset)
            if length and cie:
                yield section.address + offset + 8 + start, section.address + offset
            offset += 4 + length
