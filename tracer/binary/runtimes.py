"""Refuses code whose runtime keeps frames off the stack: every figure for it would be too low."""

from typing import NamedTuple

from tracer.binary.elf import Image
from tracer.binary.tables import WEAK, SymbolTable
from tracer.errors import TracerError

_MOVES = "which moves frames off the stack"
_SHADOWS = "whose runtime cannot run in the emulator"


class _Runtime(NamedTuple):
    flag: str
    effect: str
    symbol: bytes
    marks: tuple[bytes, ...] = ()
    """Code or messages that tell of it after `strip`."""


# A split stack's prologue compares with the limit in the thread's control block: `%fs:0x70` with
# rsp or r11, and `%gs:0x30` with esp or ecx.
_LIMIT_CHECKS = ("64483b242570000000", "644c3b1c2570000000", "653b2530000000", "653b0d30000000")
_RUNTIMES = (
    _Runtime("-fsplit-stack", _MOVES, b"__morestack", tuple(map(bytes.fromhex, _LIMIT_CHECKS))),
    _Runtime(
        "-fsanitize=safe-stack",
        _MOVES,
        b"__safestack_unsafe_stack_ptr",
        (b"safestack CHECK failed",),
    ),
    _Runtime("-fsanitize=address", _MOVES, b"__asan_init", (b"ASan cannot proceed correctly",)),
    _Runtime("-fsanitize=hwaddress", _SHADOWS, b"__hwasan_init"),
    _Runtime("-fsanitize=thread", _SHADOWS, b"__tsan_init"),
    _Runtime("-fsanitize=memory", _SHADOWS, b"__msan_init"),
)


def require_plain_stack(image: Image, search_code: bool) -> None:
    if image.section(".go.buildinfo"):
        raise TracerError(
            f"{image.name} is built with Go, {_MOVES}", "Trace the C code in a program of its own."
        )
    names = image.contents(image.section(".dynstr")) + image.contents(image.section(".strtab"))
    marked = search_code and not image.section(".symtab")
    for flag, effect, symbol, marks in _RUNTIMES:
        is_named = symbol + b"\0" in names and _is_needed(image, symbol.decode())
        if is_named or (marked and any(mark in image.data for mark in marks)):
            raise TracerError(
                f"{image.name} is built with {flag}, {effect}", f"Build it without {flag}."
            )


def _is_needed(image: Image, symbol: str) -> bool:
    """A weak reference only asks whether the runtime is there, as that of LLVM's library does."""
    tables = (SymbolTable(image, name) for name in (".dynsym", ".symtab"))
    entries = (table[number] for table in tables for number in range(len(table)))
    return any(e.name == symbol and (e.section or e.binding != WEAK) for e in entries)
