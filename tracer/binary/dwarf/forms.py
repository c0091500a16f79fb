"""Reads DWARF's common forms of value straight from bytes (DWARF 5, 7.5.5 and 7.6)."""

from collections.abc import Callable
from functools import cache
from struct import Struct
from typing import Any

Reader = Callable[[bytes, int], tuple[Any, int]]
"""Takes a section and an offset, and gives the value there and the offset after it."""


def unsigned(data: bytes, at: int) -> tuple[int, int]:
    value, shift = data[at], 7
    if value < 0x80:
        return value, at + 1
    value &= 0x7F
    # Ten bytes hold 64 bits. Damage could otherwise make one number of a whole section.
    for at in range(at + 1, at + 20):  # noqa: B020
        value |= (data[at] & 0x7F) << shift
        if data[at] < 0x80:
            return value, at + 1
        shift += 7
    raise ValueError(at)


def signed(data: bytes, at: int) -> tuple[int, int]:
    value, end = unsigned(data, at)
    return value - ((data[end - 1] & 0x40) << 7 * (end - at) - 6), end


@cache
def fixed(size: int) -> Reader:
    unpack = Struct("<" + {1: "B", 2: "H", 4: "I", 8: "Q"}[size]).unpack_from
    return lambda data, at: (unpack(data, at)[0], at + size)


def string(data: bytes, at: int) -> tuple[bytes, int]:
    end = data.index(0, at)
    return data[at:end], end + 1


@cache
def readers(address_size: int, offset_size: int) -> dict[str, Reader]:
    """By form. The values are those that pyelftools calls raw."""
    by_reader = {
        fixed(1): "data1 ref1 flag strx1 addrx1",
        fixed(2): "data2 ref2 strx2 addrx2",
        fixed(4): "data4 ref4",
        fixed(8): "data8 ref8 ref_sig8",
        unsigned: "udata ref_udata strx addrx loclistx rnglistx",
        signed: "sdata",
        string: "string",
        _block(fixed(1)): "block1",
        _block(unsigned): "block exprloc",
    }
    found = {form: reader for reader, forms in by_reader.items() for form in forms.split()}
    found |= dict.fromkeys(("strp", "line_strp", "sec_offset"), fixed(offset_size))
    found |= {"addr": fixed(address_size), "flag_present": constant(True)}
    return {f"DW_FORM_{form}": reader for form, reader in found.items()}


def constant(value: object) -> Reader:
    return lambda _, at: (value, at)


def _block(length: Reader) -> Reader:
    def read(data: bytes, at: int) -> tuple[list[int], int]:
        size, at = length(data, at)
        if at + size > len(data):
            raise ValueError(at)
        return list(data[at : at + size]), at + size

    return read
