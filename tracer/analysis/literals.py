"""Scalars as C writes them. Snapshots store this text, so it is part of their format."""

import struct
from decimal import Context, Decimal
from fractions import Fraction
from typing import NamedTuple

from tracer.binary.dwarf.types import Type


class _Format(NamedTuple):
    exponent_bits: int
    fraction_bits: int
    explicit_one: bool = False
    """The x87 stores the leading bit, which IEEE 754 leaves implied."""


_FORMATS = {2: _Format(5, 10), 4: _Format(8, 23)}
_X87, _QUADRUPLE, _BRAIN = _Format(15, 63, True), _Format(15, 112), _Format(8, 7)


def is_address(type: Type) -> bool:
    return type.plain.kind == "pointer" and type.plain.name != "::*"


def scalar_text(type: Type, data: bytes) -> str:
    plain = type.plain
    data = data[::-1] if plain.big_endian else data
    number = int.from_bytes(data, "little")
    if plain.encoding == "float":
        return float_text(data, plain.name)
    if plain.encoding == "complex" and plain.name.split()[-1] not in ("int", "__unknown__"):
        halves = data[: len(data) // 2], data[len(data) // 2 :]
        halves = halves[::-1] if plain.big_endian else halves
        return "{} + {}i".format(*(float_text(half, plain.name) for half in halves))
    if plain.encoding in ("complex", "decimal", ""):
        return f"{number:#x}"
    return integer_text(plain, number, 8 * len(data))


def integer_text(type: Type, number: int, bits: int) -> str:
    value = number - (number >> bits - 1 << bits) if type.encoding == "signed" else number
    for name, constant in type.enumerators:
        if constant % (1 << bits) == number:
            return name
    if type.encoding == "bool" and number < 2:
        return "true" if number else "false"
    if type.name == "char" and 32 <= value < 127:
        return f"{value} {chr(value)!r}"
    return str(value)


def float_text(data: bytes, type_name: str = "") -> str:
    """The shortest that reads back to the same bits.

    The name tells `long double` from `_Float128`, and `_Float16` from `__bf16`.
    """
    if len(data) == 8:
        return repr(struct.unpack("<d", data)[0])
    wide = _QUADRUPLE if "128" in type_name else _X87
    format = _BRAIN if "bf16" in type_name else _FORMATS.get(len(data), wide)
    bits, stored = int.from_bytes(data, "little"), format.fraction_bits + format.explicit_one
    top = (1 << format.exponent_bits) - 1
    exponent, significand = bits >> stored & top, bits & (1 << stored) - 1
    sign = "-" * (bits >> stored + format.exponent_bits & 1)
    if exponent == top:
        return "nan" if significand % (1 << format.fraction_bits) else f"{sign}inf"
    if exponent and not format.explicit_one:
        significand |= 1 << stored
    unit = Fraction(2) ** (max(exponent, 1) - top // 2 - format.fraction_bits)
    # Below a power of two the values lie twice as close.
    crowded = significand == 1 << format.fraction_bits and exponent > 1
    return sign + _shortest(significand * unit, unit / (4 if crowded else 2))


def _shortest(value: Fraction, tolerance: Fraction) -> str:
    numerator, denominator, digits = Decimal(value.numerator), Decimal(value.denominator), 1
    while (
        abs(Fraction(near := Context(digits).divide(numerator, denominator)) - value) >= tolerance
    ):
        digits += 1
    if not -5 < near.adjusted() < 16:
        return f"{near:e}"
    return f"{near:f}" if "." in f"{near:f}" else f"{near:f}.0"
