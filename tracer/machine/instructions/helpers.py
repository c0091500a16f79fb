"""Unicorn's floating-point helpers, and the host instruction that stands in for each.

Translated code calls a helper for each x87 or SSE operation. Unicorn's own lose exception flags,
never trap, choose the wrong NaN and compute transcendentals in double precision. The names and
arguments are those of its qemu/target/i386/helper.h and ops_sse_header.h.
"""

from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple


class Place(IntEnum):
    """Where a helper finds an operand or leaves a result. _model.pxd mirrors it."""

    NOWHERE = 0
    ST0 = 1
    ST1 = 2
    STN = 3
    """The x87 register that the argument numbers."""
    PUSHED = 4
    RESERVED = 5
    """Pushed, for the next helper to fill."""
    FT0 = 6
    """Unicorn's temporary for an x87 instruction's second operand."""
    EXAMINED = 7
    """ST0, which may be empty."""
    INTEGER = 8
    """The argument itself, or the return value."""
    MEMORY = 9
    """The ten bytes that the argument points to."""
    FLAGS = 10
    CONTROL = 11
    """The x87 control word, or MXCSR."""
    ENVIRONMENT = 12
    """What `fnstenv` stores."""
    XMM = 13
    HALF = 14
    """An MMX register, or the low half of an XMM register."""
    XMM0 = 15
    ECX = 16
    LENGTHS = 17
    """eax and edx."""


NOWHERE, ST0, ST1, STN, PUSHED, RESERVED, FT0, EXAMINED, INTEGER, MEMORY, FLAGS, *_REST = Place
CONTROL, ENVIRONMENT, XMM, HALF, XMM0, ECX, LENGTHS = _REST

_C1, _C2, _ALL_CONDITIONS = 0x200, 0x400, 0x4700
_JOIN_HALVES = "66 0f 6c c1"  # punpcklqdq xmm0, xmm1


class Helper(NamedTuple):
    """`opcode` is in hexadecimal; without one, the inputs are copied to the outputs."""

    name: str
    opcode: str
    inputs: tuple[Place, ...]
    outputs: tuple[Place, ...]
    conditions: int = _C1
    """The x87 condition codes that it sets."""
    pops: bool = False
    immediate: bool = False


def x87_helpers() -> Iterator[Helper]:
    """The host has the inputs in st0 and st1, or at [rdi]. It must consume them all."""
    # Popping forms: the first input is on the left of `sub` and `div`, and the right of `subr`.
    arithmetic = {"add": "c1", "mul": "c9", "sub": "e1", "subr": "e9", "div": "f1", "divr": "f9"}
    for name, modrm in arithmetic.items():
        yield Helper(f"f{name}_ST0_FT0", f"de {modrm}", (ST0, FT0), (ST0,))
        yield Helper(f"f{name}_STN_ST0", f"de {modrm}", (STN, ST0), (STN,))

    for name, opcode in {"fcom": "de d9", "fucom": "da e9"}.items():
        yield Helper(f"{name}_ST0_FT0", opcode, (ST0, FT0), (), _ALL_CONDITIONS)
    for name, opcode in {"fcomi": "df f1", "fucomi": "df e9"}.items():
        yield Helper(f"{name}_ST0_FT0", opcode, (ST0, FT0), (NOWHERE, FLAGS))
    yield Helper("fxam_ST0", "d9 e5", (EXAMINED,), (), _ALL_CONDITIONS)

    unary = {"fchs_ST0": "e0", "fabs_ST0": "e1", "f2xm1": "f0", "fsqrt": "fa", "frndint": "fc"}
    for name, modrm in unary.items():
        yield Helper(name, f"d9 {modrm}", (ST0,), (ST0,))
    for name, modrm in {"fsin": "fe", "fcos": "ff"}.items():
        yield Helper(name, f"d9 {modrm}", (ST0,), (ST0,), _C1 | _C2)
    for name, modrm in {"fptan": "f2", "fsincos": "fb"}.items():
        yield Helper(name, f"d9 {modrm}", (ST0,), (ST0, PUSHED), _C1 | _C2)
    for name, modrm in {"fyl2x": "f1", "fpatan": "f3", "fyl2xp1": "f9"}.items():
        yield Helper(name, f"d9 {modrm}", (ST0, ST1), (ST1,), pops=True)
    for name, modrm in {"fprem": "f8", "fprem1": "f5"}.items():
        yield Helper(name, f"d9 {modrm}", (ST0, ST1), (ST0,), _ALL_CONDITIONS)
    yield Helper("fscale", "d9 fd", (ST0, ST1), (ST0,))
    yield Helper("fxtract", "d9 f4", (ST0,), (ST0, PUSHED))

    for number, name in enumerate(("1", "l2t", "l2e", "pi", "lg2", "ln2", "z")):
        yield Helper(f"fld{name}_ST0", f"d9 {0xE8 + number:x}", (), (ST0,), 0)
    for name, opcode in {"flds": "d9 07", "fldl": "dd 07", "fildl": "db 07"}.items():
        yield Helper(f"{name}_ST0", opcode, (INTEGER,), (PUSHED,))
        yield Helper(f"{name}_FT0", opcode, (INTEGER,), (FT0,))
    yield Helper("fildll_ST0", "df 2f", (INTEGER,), (PUSHED,))
    yield Helper("fbld_ST0", "df 27", (MEMORY,), (PUSHED,))
    yield Helper("fbst_ST0", "df 37", (ST0,), (MEMORY,))
    stores = {
        "fsts": "d9 1f",
        "fstl": "dd 1f",
        "fist": "df 1f",
        "fistl": "db 1f",
        "fistll": "df 3f",
        "fistt": "df 0f",
        "fisttl": "db 0f",
        "fisttll": "dd 0f",
    }
    for name, opcode in stores.items():
        yield Helper(f"{name}_ST0", opcode, (ST0,), (INTEGER,))

    # These compute nothing, but they too find the stack empty or full, or a trap pending.
    yield Helper("fldt_ST0", "", (MEMORY,), (PUSHED,))
    yield Helper("fstt_ST0", "", (ST0,), (MEMORY,))
    yield Helper("fmov_FT0_STN", "", (STN,), (FT0,))
    yield Helper("fmov_ST0_STN", "", (STN,), (ST0,), 0)
    yield Helper("fmov_STN_ST0", "", (ST0,), (STN,))
    yield Helper("fxchg_ST0_STN", "", (ST0, STN), (STN, ST0))
    yield Helper("fpush", "", (), (RESERVED,))
    yield Helper("fwait", "", (), (), 0)
    yield Helper("fldcw", "", (INTEGER,), (CONTROL,), 0)
    yield Helper("fstenv", "", (), (ENVIRONMENT,))


def sse_helpers() -> Iterator[Helper]:
    """The host has the target in xmm0 and the source in xmm1 or rax. An integer goes to rcx."""
    prefixes = {"ps": "", "pd": "66", "ss": "f3", "sd": "f2"}
    arithmetic = {"sqrt": 0x51, "add": 0x58, "mul": 0x59, "sub": 0x5C}
    arithmetic |= {"min": 0x5D, "div": 0x5E, "max": 0x5F}
    for form, prefix in prefixes.items():
        for name, number in arithmetic.items():
            yield Helper(name + form, f"{prefix} 0f {number:x} c1", (XMM,), (XMM,))
        for number, name in enumerate(("eq", "lt", "le", "unord", "neq", "nlt", "nle", "ord")):
            yield Helper(f"cmp{name}{form}", f"{prefix} 0f c2 c1 {number:02}", (XMM,), (XMM,))

    plain = {
        "rsqrtps": "0f 52",
        "rsqrtss": "f3 0f 52",
        "rcpps": "0f 53",
        "rcpss": "f3 0f 53",
        "haddpd": "66 0f 7c",
        "hsubpd": "66 0f 7d",
        "addsubpd": "66 0f d0",
        "haddps": "f2 0f 7c",
        "hsubps": "f2 0f 7d",
        "addsubps": "f2 0f d0",
        "cvtps2pd": "0f 5a",
        "cvtss2sd": "f3 0f 5a",
        "cvtpd2ps": "66 0f 5a",
        "cvtsd2ss": "f2 0f 5a",
        "cvtps2dq": "66 0f 5b",
        "cvttps2dq": "f3 0f 5b",
        "cvtdq2ps": "0f 5b",
        "cvtpd2dq": "f2 0f e6",
        "cvttpd2dq": "66 0f e6",
    }
    for name, opcode in plain.items():
        yield Helper(name, f"{opcode} c1", (XMM,), (XMM,))
    # An MMX register holds half as many integers.
    for name in ("cvtps2dq", "cvttps2dq", "cvtdq2ps", "cvtpd2dq", "cvttpd2dq"):
        source = XMM if "pd" in name else HALF
        yield Helper(name.replace("dq", "pi"), f"{plain[name]} c1", (source,), (HALF,))

    for form in ("ss", "sd"):
        for integer, rex in {"si": "", "sq": "48"}.items():
            start = f"{prefixes[form]} {rex} 0f"
            yield Helper(f"cvt{integer}2{form}", f"{start} 2a c0", (INTEGER,), (XMM,))
            yield Helper(f"cvtt{form}2{integer}", f"{start} 2c c8", (), (INTEGER,))
            yield Helper(f"cvt{form}2{integer}", f"{start} 2d c8", (), (INTEGER,))
    comparisons = {"ucomiss": "0f 2e", "comiss": "0f 2f"}
    comparisons |= {"ucomisd": "66 0f 2e", "comisd": "66 0f 2f"}
    for name, opcode in comparisons.items():
        yield Helper(name, f"{opcode} c1", (XMM,), (NOWHERE, FLAGS))

    yield Helper("ldmxcsr", "", (INTEGER,), (CONTROL,))

    # Not floating point, but Unicorn's are wrong when the target is also the source.
    horizontal = {"addw": 1, "addd": 2, "addsw": 3, "subw": 5, "subd": 6, "subsw": 7}
    for name, number in horizontal.items():
        opcode = f"66 0f 38 {number:02}"
        yield Helper(f"ph{name}_xmm", f"{opcode} c1", (XMM,), (XMM,))
        yield Helper(f"ph{name}_mmx", f"{_JOIN_HALVES} {opcode} c0", (HALF,), (HALF,))

    sse4 = {
        "roundps": ("08", (XMM,), (XMM,)),
        "roundpd": ("09", (XMM,), (XMM,)),
        "roundss": ("0a", (XMM,), (XMM,)),
        "roundsd": ("0b", (XMM,), (XMM,)),
        "dpps": ("40", (XMM,), (XMM,)),
        "dppd": ("41", (XMM,), (XMM,)),
        # Not floating point, but Unicorn's miss a substring that runs off the register's end.
        "pcmpestrm": ("60", (XMM, LENGTHS), (XMM0, FLAGS)),
        "pcmpestri": ("61", (XMM, LENGTHS), (ECX, FLAGS)),
        "pcmpistrm": ("62", (XMM,), (XMM0, FLAGS)),
        "pcmpistri": ("63", (XMM,), (ECX, FLAGS)),
    }
    for name, (opcode, inputs, outputs) in sse4.items():
        yield Helper(f"{name}_xmm", f"66 0f 3a {opcode} c1", inputs, outputs, immediate=True)
