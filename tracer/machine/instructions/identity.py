"""What `cpuid` says: the same x86-64-v2 processor on every host.

Libraries choose their routines by it, so it has only features that run both rightly and fast.
"""

import struct

Leaf = tuple[int, int, int, int]
"""eax, ebx, ecx and edx."""


def _bits(**positions: int) -> int:
    return sum(1 << position for position in positions.values())


BASIC_FEATURES = _bits(fpu=0, tsc=4, cx8=8, cmov=15, clflush=19, mmx=23, fxsr=24, sse=25, sse2=26)
"""Leaf 1's edx, which Linux also gives as AT_HWCAP."""
_LATER_FEATURES = _bits(sse3=0, ssse3=9, cx16=13, sse4_1=19, sse4_2=20, popcnt=23)
_EXTENDED_ECX = _bits(lahf=0)
_EXTENDED_EDX = _bits(syscall=11, nx=20, rdtscp=27, long_mode=29)

# glibc and libgcc look at features only for vendors that they know. For Intel's caches glibc asks
# hundreds of times, and for AMD's a few.
VENDOR = b"AuthenticAMD"
_BRAND = b"tracer x86-64-v2".ljust(48, b"\0")
_EXTENDED = 0x80000000
_FAMILY_15 = 0xF00
_LINE = 64
# Sizes and ways: AMD64 Architecture Programmer's Manual, vol. 3, E.4.4 and E.4.5.
_L1_32_KIB = 32 << 24 | 8 << 16 | 1 << 8 | _LINE
_L2_512_KIB = 512 << 16 | 6 << 12 | 1 << 8 | _LINE
_L3_8_MIB = 16 << 18 | 8 << 12 | 1 << 8 | _LINE

_EBX, _EDX, _ECX = struct.unpack("<3I", VENDOR)
_LEAVES: dict[int, Leaf] = {
    0: (1, _EBX, _ECX, _EDX),
    1: (_FAMILY_15, _LINE // 8 << 8, _LATER_FEATURES, BASIC_FEATURES),
    _EXTENDED: (_EXTENDED + 8, _EBX, _ECX, _EDX),
    _EXTENDED + 1: (_FAMILY_15, 0, _EXTENDED_ECX, _EXTENDED_EDX),
    **dict(enumerate(struct.iter_unpack("<4I", _BRAND), _EXTENDED + 2)),
    _EXTENDED + 5: (0, 0, _L1_32_KIB, _L1_32_KIB),
    _EXTENDED + 6: (0, 0, _L2_512_KIB, _L3_8_MIB),
    _EXTENDED + 8: (48 << 8 | 48, 0, 0, 0),  # Bits in a virtual and a physical address.
}


def packed_leaves() -> bytes:
    """For _cpuid.py. Any other leaf is all zeros."""
    rows = (struct.pack("<5I", number, *leaf) for number, leaf in _LEAVES.items())
    return struct.pack("<I", len(_LEAVES)) + b"".join(rows)
