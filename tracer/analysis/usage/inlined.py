"""The functions that ran inlined, and what they take of their hosts' frames."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator

from tracer.code.inlining import inlined_name
from tracer.errors import TracerError
from tracer.record.recording import Function, Module
from tracer.trace.program import Program

# DW_TAG_inlined_subroutine, and the flag for children that follows an abbreviation's tag.
_INLINED_TAG = re.compile(rb"\x1d[\0\1]")


def _has_inlining(program: Program, module: Module) -> bool:
    """False only if there is none. This spares most unoptimised programs the reading of DWARF."""
    if not (symbols := program.symbols(module)):
        return False
    try:
        abbreviations = symbols.image.described.debug_section("abbrev")
    except TracerError:
        return False
    return bool(_INLINED_TAG.search(abbreviations) or symbols.image.debug_files)


def inlined_runs(program: Program, is_wanted: Callable[[str], bool]) -> Iterator[tuple[str, int]]:
    """The name and an address of each inlined call of some functions that ran."""
    for module in program.modules:
        info = program.debug_info(module) if _has_inlining(program, module) else None
        for name, ranges in info.inlined_code(is_wanted) if info else ():
            if any(program.catalog.has_run(a + module.bias, b + module.bias) for a, b in ranges):
                yield name, ranges[0][0] + module.bias


def inlined_bytes(program: Program, host: Function) -> dict[str, int]:
    """By inlined function, the bytes that its variables lie in, most first. Some may be shared."""
    if host.module is None or not _has_inlining(program, program.modules[host.module]):
        return {}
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
