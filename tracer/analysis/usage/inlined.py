"""The functions that ran inlined, and what they take of their hosts' frames."""

import re
from collections import defaultdict
from collections.abc import Iterator

from tracer.code.inlining import inlined_name
from tracer.errors import TracerError
from tracer.record.recording import Function, Module
from tracer.trace.program import Program

# DW_TAG_inlined_subroutine, and the flag for children that follows an abbreviation's tag.
_INLINED_TAG = re.compile(rb"\x1d[\0\1]")


def has_inlining(program: Program, module: Module) -> bool:
    """False only if there is none. This spares most unoptimised programs the reading of DWARF."""
    if not (symbols := program.symbols(module)):
        return False
    try:
        abbreviations = symbols.image.described.debug_section("abbrev")
    except TracerError:
        return False
    return bool(_INLINED_TAG.search(abbreviations) or symbols.image.companions("split"))


def inlined_that_ran(program: Program, host: Function) -> Iterator[str]:
    subprogram, bias = program.subprogram(host), program.bias(host)
    for call in subprogram.inlined if subprogram else ():
        if any(program.catalog.has_run(start + bias, end + bias) for start, end in call.ranges):
            yield inlined_name(call)


def inlined_bytes(program: Program, host: Function) -> dict[str, int]:
    """By inlined function, the bytes that its variables lie in, most first. Some may be shared."""
    from tracer.binary.dwarf.locations import CFA

    subprogram, spans = program.subprogram(host), defaultdict(list)
    bases = CFA, program.arch.sp, program.arch.fp
    for variable in subprogram.variables if subprogram else ():
        if not variable.inlined or variable.parameter:
            continue
        for piece in (piece for location in variable.locations for piece in location.pieces):
            if piece.kind == "memory" and piece.register in bases:
                end = piece.offset + (piece.size or variable.type.size)
                spans[inlined_name(variable.inlined)].append((piece.offset, end))
    sizes = {name: _covered(found) for name, found in spans.items()}
    return dict(sorted(sizes.items(), key=lambda item: (-item[1], item[0])))


def _covered(spans: list[tuple[int, int]]) -> int:
    total, reached = 0, min(spans)[0]
    for start, end in sorted(spans):
        total, reached = total + max(end - max(start, reached), 0), max(reached, end)
    return total
