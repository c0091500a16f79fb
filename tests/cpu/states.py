"""Seeded register states, rich in the values at which instructions go wrong."""

import random
import struct

import numpy as np

STATE = np.dtype(
    [
        ("registers", "<u8", 16),
        ("flags", "<u8"),
        ("signal", "<u8"),
        ("memory", "<u8", 6),
        ("control", "<u2"),
        ("status", "<u2"),
        ("tags", "<u2"),
        ("last_instruction", "u1", 18),
        ("mxcsr", "<u4"),
        ("mxcsr_mask", "<u4"),
        ("st", "<u8", (8, 2)),
        ("xmm", "<u8", (16, 2)),
    ]
)
_RBX = 3


def make_states(count, seed):
    chance = random.Random(seed)
    states = np.zeros(count, STATE)
    for number, state in enumerate(states):
        vector = (_integers, _singles, _doubles, _text)[number // 2 % 4]
        state["registers"] = [_integer(chance, 64) for _ in range(16)]
        state["registers"][_RBX] = chance.choice((0,) * 7 + (8,))
        state["flags"] = chance.getrandbits(12) & 0xCD5 | 0x202
        state["memory"] = np.frombuffer(b"".join(vector(chance) for _ in range(3)), "<u8")
        state["xmm"] = [np.frombuffer(vector(chance), "<u8") for _ in range(16)]
        state["st"] = [divmod(_extended(chance), 1 << 64)[::-1] for _ in range(8)]
        state["tags"] = chance.choice((0x7F,) * 10 + (0xFF, 0))
        # Any rounding; precision, flush-to-zero and denormals-are-zero now and then.
        state["control"] = 0x7F | chance.choice((0, 2, 3, 3, 3)) << 8 | chance.randrange(4) << 10
        state["mxcsr"] = 0x1F80 | chance.randrange(4) << 13 | chance.choice((0, 0, 0x40, 0x8000))
        if chance.random() < 0.1:
            state["mxcsr"] ^= 0x80 << chance.randrange(6)
            state["control"] ^= 1 << chance.randrange(6)
    return states


def _integer(chance, bits):
    edge = (1 << chance.choice((0, 3, 4, 5, 6, 7, 8, 15, 16, 31, 32, 63))) + chance.randint(-1, 1)
    small = chance.randint(-20, 70)
    return chance.choice((edge, -edge, small, chance.getrandbits(64))) % (1 << bits)


def _integers(chance):
    size = chance.choice((1, 2, 4, 8))
    return b"".join(_integer(chance, 8 * size).to_bytes(size, "little") for _ in range(16 // size))


def _text(chance):
    """Few letters, so that strings match."""
    return bytes(chance.choices(b"ab\xe9\0", (20, 5, 1, 0.5), k=16))


def _float(chance, exponent_bits, fraction_bits):
    """A sign and exponent, and a fraction."""
    top = (1 << exponent_bits) - 1
    near_one = top // 2 + chance.randint(-3, 3)
    integer_limit = top // 2 + chance.choice((15, 30, 31, 52, 62, 63, 64))
    exponents = 0, 1, top - 1, top, top, integer_limit, chance.randrange(top), *[near_one] * 5
    ones = (1 << fraction_bits) - 1
    fractions = 0, 0, 1, ones, ones // 2 + 1, *[chance.getrandbits(fraction_bits)] * 3
    sign = chance.getrandbits(1) << exponent_bits
    return sign | chance.choice(exponents), chance.choice(fractions)


def _singles(chance):
    parts = (_float(chance, 8, 23) for _ in range(4))
    return struct.pack("<4I", *(high << 23 | fraction for high, fraction in parts))


def _doubles(chance):
    parts = (_float(chance, 11, 52) for _ in range(2))
    return struct.pack("<2Q", *(high << 52 | fraction for high, fraction in parts))


def _extended(chance):
    high, fraction = _float(chance, 15, 63)
    integer_bit = bool(high & 0x7FFF) ^ (chance.random() < 0.02)
    return high << 64 | integer_bit << 63 | fraction
