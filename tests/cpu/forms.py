"""Every instruction that capstone finds in the legacy opcode maps and in BMI's, in many forms."""

import re
from dataclasses import dataclass
from functools import cache
from itertools import product

import capstone

DISPLACEMENT = bytes.fromhex("78 56 34 12")
"""Stands in a RIP-relative form for the distance to the test's memory."""

_PREFIX_BYTES = set(bytes.fromhex("26 2e 36 3e 64 65 66 67 f0 f2 f3 0f 62 c4 c5"))
_MAPS = (b"", b"\x0f", b"\x0f\x38", b"\x0f\x3a")
_REX_W, _REX_RB, _REX_WRB = b"\x48", b"\x45", b"\x4d"
_IMMEDIATE = bytes.fromhex("05 80 ff 7f 01 02 03 84")
_IMMEDIATE_BYTES = (0, 1, 2, 3, 4, 6, 7, 8, 9, 10, 11, 15, 16, 17, 31, 32, 33, 63, 64, 0x80, 0xFF)
# ModRM bytes. With REX.RB, rcx, rdx and rbx become r9, r10 and r11.
_MEMORY, _REGISTERS, _RELATIVE = 0x0B, 0xCA, 0x0D
# The same register twice, ch and dh, and the accumulator, which is often an implicit operand too.
_ALIASES = (0xC9, 0xEE, 0xC1, 0xC8)

_LEFT_OUT = re.compile(
    # They leave the instruction stream, or change what the harness relies on.
    r"^(bnd |notrack |repz )?(l?j|l?call|ret|iret|loop|push|pop(?!cnt)|enter|leave|sys|xbegin)"
    r"|\b[er]?spl?\b|^mov [c-gs]s,|^wr[fg]sbase|\[0x"
    # capstone decodes these, though no manual has them.
    r"|^lock nop|^fstpnce|\b(cr([1567]|9|1\d)|dr([89]|1\d))\b"
)
_UNDOCUMENTED_TEST = re.compile(rb"[\x66\xf2\xf3]?[\x40-\x4f]?[\xf6\xf7][\x08-\x0f\xc8-\xcf]")
_SPARE_PREFIX = re.compile(rb"[\xf2\xf3]|\x66[\x48\x4d]")


@dataclass(frozen=True)
class Form:
    code: bytes
    mnemonic: str
    text: str


@cache
def forms(bits):
    """One encoding of each form."""
    found = {}
    for start, extended in (*_legacy_starts(bits), *_bmi_starts(bits)):
        for form in _operand_forms(bits, start, extended):
            if not _is_left_out(form):
                found.setdefault(form.text, _without_spare_rex(form) if extended else form)
    return list(found.values())


def decode(bits, code):
    found = next(_engine(bits).disasm_lite(code, 0, 1), None)
    if found is None:
        return None
    _, size, mnemonic, operands = found
    return Form(code[:size], mnemonic.split()[-1], f"{mnemonic} {operands}".strip())


@cache
def _engine(bits):
    return capstone.Cs(capstone.CS_ARCH_X86, getattr(capstone, f"CS_MODE_{bits}"))


def _without_spare_rex(form):
    """As an assembler would encode it: REX.R only where it selects a register."""
    code = re.sub(rb"[\x45\x4d]", lambda rex: bytes([rex[0][0] & ~4]), form.code, count=1)
    plain = decode(64, code)
    return plain if plain and plain.text == form.text else form


def _is_left_out(form):
    if form.mnemonic in ("movbe", "bsf", "bsr") and _SPARE_PREFIX.match(form.code):
        return True
    return _LEFT_OUT.search(form.text) or _UNDOCUMENTED_TEST.match(form.code)


def _legacy_starts(bits):
    """The bytes before a ModRM byte, and whether they select the upper registers."""
    rexes = (b"", _REX_W, _REX_RB, _REX_WRB) if bits == 64 else (b"",)
    for prefix, rex, escape in product((b"", b"\x66", b"\xf3", b"\xf2", b"\xf0"), rexes, _MAPS):
        for opcode in range(256):
            is_prefix = opcode in _PREFIX_BYTES or (bits == 64 and opcode >> 4 == 4)
            if escape or not is_prefix:
                yield prefix + rex + escape + bytes([opcode]), rex in (_REX_RB, _REX_WRB)


def _bmi_starts(bits):
    for wide, prefix in product(range(bits // 32), range(4)):
        for table, opcode in ((2, 0xF2), (2, 0xF3), (2, 0xF5), (2, 0xF6), (2, 0xF7), (3, 0xF0)):
            yield bytes([0xC4, 0xE0 | table, wide << 7 | 0x78 | prefix, opcode]), False


def _operand_forms(bits, start, extended):
    common = (_MEMORY, _REGISTERS, *(() if extended else _ALIASES))
    seen = set()
    for modrm in (*common, *_opcode_extensions(bits, start)):
        displacement = DISPLACEMENT if modrm & 0xC7 == _RELATIVE & 0xC7 else b""
        form = decode(bits, start + bytes([modrm]) + displacement + _IMMEDIATE)
        if form is None:
            continue
        shape = form.mnemonic, modrm >> 6, displacement, "(0)," in form.text
        if modrm in common or shape not in seen:
            seen.add(shape)
            yield form
            takes_byte = len(form.code) == len(start) + 2 and form.text.endswith(", 5")
            if takes_byte and modrm >> 6 and modrm not in _ALIASES and not extended:
                values = range(128) if "str" in form.mnemonic else _IMMEDIATE_BYTES
                yield from (decode(bits, form.code[:-1] + bytes([value])) for value in values)


def _opcode_extensions(bits, start):
    """The ModRM bytes that may select another instruction, and the RIP-relative ones."""
    bases = (0x03, 0xC2, 0x05) if bits == 64 else (0x03, 0xC2)
    yield from (base | field << 3 for base in bases for field in range(8))
    if re.search(rb"^[\xd8-\xdf]$|\x0f[\x01\x1e\xae]$", start):
        yield from range(0xC0, 0x100)
