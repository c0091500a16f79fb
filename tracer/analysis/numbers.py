"""Floating-point bytes as the shortest text that reads back to the same bits."""

import struct
from decimal import Context, Decimal
from fractions import Fraction
from typing import NamedTuple


class _Format(NamedTuple):
    exponent_bits: int
    fraction_bits: int
    explicit_one: bool = False
    """The x87 stores the leading bit, which IEEE 754 leaves implied."""


_FORMATS = {2: _Format(5, 10), 4: _Format(8, 23)}
_X87, _QUADRUPLE, _BRAIN = _Format(15, 63, True), _Format(15, 112), _Format(8, 7)


def float_text(data: bytes, type_name: str = "") -> str:
    """The name tells `long double` from `_Float128`, and `_Float16` from `__bf16`."""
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
