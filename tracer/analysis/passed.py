"""Fetches an argument's or a result's bytes from the registers and the stack."""

import math

import numpy as np

from tracer.targets import target_of
from tracer.targets.conventions import Argument, Place
from tracer.trace.state import State

_LARGEST = 16 << 20
"""Damaged debug information may give a type any size."""


def bytes_of(argument: Argument, state: State, cfa: int) -> bytes | None:
    """The value as it lies in memory; None if the trace cannot tell."""
    size = argument.type.size if argument.type else sum(place.size for place in argument.places)
    if argument.constant is not None:
        return argument.constant
    if size > _LARGEST or (size and not argument.places):
        return None
    data = bytearray(size)
    for place in argument.places:
        if (part := _bytes_at(place, state, cfa)) is None:
            return None
        if argument.indirect:
            address = int.from_bytes(part, "little")
            known = any(start <= address <= end - size for start, end in state.stacks)
            return state.read(address, size) if known else None
        data[place.start : place.start + len(part)] = part
    return np.frombuffer(data, "<f8").astype("<f4").tobytes() if argument.promoted else bytes(data)


def _bytes_at(place: Place, state: State, cfa: int) -> bytes | None:
    if not place.register:
        return state.read(cfa + place.offset, place.size)
    try:
        value = state.register(place.register)
    except KeyError:
        # Debug information may name a register that traces do not hold.
        return None
    if place.register in target_of(state.arch).extended_registers and place.size <= 8:
        return np.array(_narrowed(value), f"<f{place.size}").tobytes()
    return value.to_bytes(16, "little")[: place.size]


def _narrowed(x87: int) -> float:
    """An 80-bit float as a double: i386 returns every float in that form."""
    significand, exponent, sign = x87 & (1 << 64) - 1, x87 >> 64 & 0x7FFF, -1 if x87 >> 79 else 1
    if exponent == 0x7FFF and significand & (1 << 63) - 1:
        return math.copysign(math.nan, sign)
    try:
        return math.copysign(math.ldexp(significand, exponent - 16383 - 63), sign)
    except OverflowError:
        return sign * math.inf
