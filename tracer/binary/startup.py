"""Reads the C library's `_start` and finds direct calls, for code that symbols do not describe."""

import re
from collections.abc import Iterator

from tracer.binary.elf import Image

_CALL = re.compile(rb"(?=\xe8(....))", re.DOTALL)
# `push $1f` or `lea 1f(%rip), R; push R`, then `jmp; 1:`.
_PUSH_AND_JUMP = re.compile(
    rb"(?:\x68(?P<absolute>....)|\x8d.[\x03\x04\x06\x07]\0\0\0\x41?[\x50-\x57])"
    rb"(?:\xe9(?P<near>....)|\xeb(?P<short>.))",
    re.DOTALL,
)
_CALL_OR_JUMP = re.compile(rb"(?=[\xe8\xe9](....)|\xeb(.))", re.DOTALL)
# `mov (%esp),REGISTER; ret`, by the byte that names the register.
_PC_THUNKS = {
    bytes([0x8B, 8 * number + 4, 0x24, 0xC3]): f"__x86.get_pc_thunk.{register}"
    for number, register in enumerate(("ax", "cx", "dx", "bx", "sp", "bp", "si", "di"))
}
# The instruction that passes `main`, then the call of __libc_start_main and a `hlt`.
_PASS_MAIN = re.compile(
    rb"(?P<how>\x48\x8d\x3d|\x48\x8b\x3d|\x48\xc7\xc7|\xff\xb3|[\x8b\x8d]\x83|\xc7\xc0|\x68)"
    rb"(?P<operand>....)\x50?(?:[\x40\x67\x90]?\xe8(?P<callee>....)\x90?|\xff[\x15\x93]....)\xf4",
    re.DOTALL,
)
# musl's `_start` calls `_start_c`, which follows it, and which jumps to __libc_start_main.
_MUSL_PASS_MAIN = re.compile(
    rb"\x48\x31\xed\x48\x89\xe7\x48\x8d\x35.*?(?P<how>\x48\x8d\x3d|\x48\x8b\x3d|\x48\xc7\xc7)"
    rb"(?P<operand>....).{0,3}?(?:\x67?\xe9(?P<callee>....)|\xff\x25)",
    re.DOTALL,
)
_ADD_TO_EBX = b"\x81\xc3"
_START_SIZE, _MUSL_START_SIZE = 80, 112


def find_main(image: Image) -> int | None:
    """The address that `_start` hands to __libc_start_main."""
    match = _passing_main(image)
    if match is None:
        return None
    code: bytes = match.string
    how, address = match["how"], _signed(match["operand"])
    if how in (b"\x48\x8d\x3d", b"\x48\x8b\x3d"):
        address += image.entry + match.end("operand")
    elif how in (b"\xff\xb3", b"\x8b\x83", b"\x8d\x83"):
        add = code.find(_ADD_TO_EBX)
        address += image.entry + add + _signed(code[add + 2 : add + 6])
    if how in (b"\x48\x8b\x3d", b"\xff\xb3", b"\x8b\x83"):
        address = image.integer(address, image.arch.word)
    # The i386 crt1.o passes a stub that jumps to main.
    if 0 < address - image.entry < _START_SIZE and image.read(address, 1) == b"\xe9":
        address += 5 + image.integer(address + 1, 4, signed=True)
    return address if image.segment_at(address) else None


def find_libc_start(image: Image) -> int | None:
    """The address of __libc_start_main in a static program."""
    match = _passing_main(image)
    if match is None or match["callee"] is None or not image.static:
        return None
    return image.entry + match.end("callee") + _signed(match["callee"])


def _passing_main(image: Image) -> re.Match[bytes] | None:
    code = image.read(image.entry, _MUSL_START_SIZE)
    return _MUSL_PASS_MAIN.match(code) or _PASS_MAIN.search(code[:_START_SIZE])


def call_targets(image: Image, start: int, end: int) -> Iterator[int]:
    """Where bytes that look like a call lead: a superset of the real direct calls."""
    code = image.read(start, end - start)
    for match in _CALL.finditer(code):
        # `call 1f; 1: pop` only reads the program counter.
        if distance := _signed(match[1]):
            yield start + match.start() + 5 + distance
    for match in _PUSH_AND_JUMP.finditer(code):
        back = start + match.end()
        if match["absolute"] is None or _signed(match["absolute"]) == back:
            yield back + _signed(match["near"] or match["short"])


def branch_targets(image: Image, start: int, end: int) -> Iterator[int]:
    """As `call_targets`, with unconditional jumps too."""
    for match in _CALL_OR_JUMP.finditer(image.read(start, end - start)):
        operand = match[1] or match[2]
        yield start + match.start() + 1 + len(operand) + _signed(operand)


def pc_thunk_name(image: Image, address: int) -> str | None:
    """gcc's name for the code at `address`, if all it does is read its caller's address."""
    return _PC_THUNKS.get(image.read(address, 4)) if image.arch.word == 4 else None


def mentioned_addresses(image: Image, start: int, end: int) -> Iterator[int]:
    """What any four bytes of code would mean as an absolute or a relative operand."""
    code, got = image.read(start, end - start), image.section(".got.plt")
    for offset in range(len(code) - 3):
        operand = _signed(code[offset : offset + 4])
        yield from (operand, start + offset + 4 + operand)
        if got and image.arch.word == 4:
            yield got.address + operand


def _signed(data: bytes) -> int:
    return int.from_bytes(data, "little", signed=True)
