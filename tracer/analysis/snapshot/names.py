"""Names that hold no address, and that stay the same from one libc to the next."""

import re
from collections import Counter
from copy import copy
from dataclasses import replace
from hashlib import blake2b

from tracer.text import field
from tracer.trace.program import Program
from tracer.trace.trace import Trace

_UNNAMED = re.compile(r"(sub_|0x)[0-9a-f]+")
# Some versions of glibc's headers turn `sscanf` into `__isoc99_sscanf`, `putc` into `_IO_putc`
# and `fstat` into `__fxstat`.
_REDIRECTED = re.compile(r"^(?:__isoc\d\d_|_IO_|__([fl]?)x(?=stat))")


def key_of(*parts: object) -> int:
    """A 64-bit hash that is the same in every process."""
    text = "\0".join(map(str, parts)).encode(errors="backslashreplace")
    return int.from_bytes(blake2b(text, digest_size=8).digest())


def steady_name(name: str) -> str:
    return "unnamed" if _UNNAMED.fullmatch(name) else field(_REDIRECTED.sub(r"\1", name))


def as_linked(trace: Trace) -> Trace:
    """The trace with `__memcpy_chk` for `memcpy`, as format 1 and its digests have it."""
    if len(trace.executions) > 1:
        return trace
    program = copy(trace.program)
    program.functions = [replace(each, name=each.symbol) for each in program.functions]
    return Trace(program, trace.recording, trace.batches)


def prefixes(programs: list[Program]) -> list[str]:
    """What sets apart the functions of each file but the first: `helper:main`."""
    known: dict[tuple[str, bytes], str] = {}
    for program in programs:
        name = program.header.program
        earlier = sum(name == other for other, _ in known)
        prefix = field(f"{name}#{earlier + 1}:" if earlier else f"{name}:") if known else ""
        known.setdefault((name, program.modules[0].data), prefix)
    return [known[program.header.program, program.modules[0].data] for program in programs]


def function_names(program: Program, prefix: str = "") -> list[str]:
    """By index. Of user functions that share a name, the second to be called is `name#2`."""
    seen = Counter[str]()
    names = []
    for function in program.functions:
        name = prefix * function.user + steady_name(function.name)
        seen[name] += function.user
        names.append(f"{name}#{seen[name]}" if function.user and seen[name] > 1 else name)
    return names
