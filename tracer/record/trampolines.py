"""Reads the code that gcc writes on the stack when a nested function's address is taken."""

import re

SIZE = 28
# An optional endbr, the static chain into ecx, and `jmp rel32`.
_I386 = re.compile(rb"(?:\xf3\x0f\x1e\xfb)?\xb9....\xe9(....)", re.DOTALL)
# An optional endbr, the function into r11, the static chain into r10, and `jmp *%r11`.
_X86_64 = re.compile(
    rb"(?:\xf3\x0f\x1e\xfa)?(?:\x41\xbb(....)|\x49\xbb(.{8}))\x49\xba.{8}\x49\xff\xe3", re.DOTALL
)


def trampoline_target(code: bytes, address: int, word: int) -> int | None:
    """The function that the code at `address` leads to, if it is a trampoline."""
    if word == 8:
        match = _X86_64.match(code)
        return int.from_bytes(match[1] or match[2], "little") if match else None
    match = _I386.match(code)
    return (address + match.end() + int.from_bytes(match[1], "little")) % 2**32 if match else None
