"""The functions that ran inlined, and what they take of their hosts' frames."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from tracer.arch import Arch
from tracer.binary.elf import Image
from tracer.binary.names import spellings
from tracer.code.inlining import inlined_name
from tracer.errors import TracerError
from tracer.record.recording import Function, Module
from tracer.trace.program import Program

if TYPE_CHECKING:
    from tracer.binary.dwarf.functions import Variable

# DW_TAG_inlined_subroutine, and the flag for children that follows an abbreviation's tag.
_INLINED_TAG = re.compile(rb"\x1d[\0\1]")


def has_inlining(image: Image) -> bool:
    """False only if there is none. This spares most unoptimised programs the reading of DWARF."""
    try:
        abbreviations = image.described.debug_section("abbrev")
    except TracerError:
        return False
    return bool(_INLINED_TAG.search(abbreviations) or image.debug_files)


def _has_inlining(program: Program, module: Module) -> bool:
    symbols = program.symbols(module)
    return symbols is not None and has_inlining(symbols.image)


def inlined_origin(name: str) -> str:
    """Whose inlined calls count as runs of a function.

    gcc inlines all of a clone, but only the rest of a function that it has split.
    """
    return name if ".part." in name else spellings(name)[1]


def inlined_runs(program: Program, is_wanted: Callable[[str], bool]) -> Iterator[tuple[str, int]]:
    """The name and an address of each inlined call of some functions that ran."""
    for module in program.modules:
        info = program.debug_info(module) if _has_inlining(program, module) else None
        for name, ranges, _ in info.inlined_code(is_wanted) if info else ():
            if any(program.catalog.has_run(a + module.bias, b + module.bias) for a, b in ranges):
                yield name, ranges[0][0] + module.bias


def inlined_bytes(program: Program, host: Function) -> dict[str, int]:
    """By inlined function, the bytes that its variables lie in, most first. Some may be shared."""
    if host.module is None or not _has_inlining(program, program.modules[host.module]):
        return {}
    subprogram, spans = program.subprogram(host), defaultdict(list)
    for variable in subprogram.variables if subprogram else ():
        if variable.inlined and not variable.parameter:
            for span in frame_spans(variable, program.arch):
                spans[inlined_name(variable.inlined)].append(span)
    sizes = {name: _covered(found) for name, found in spans.items()}
    return dict(sorted(sizes.items(), key=lambda item: (-item[1], item[0])))


def frame_spans(variable: "Variable", arch: Arch) -> Iterator[tuple[int, int]]:
    """The parts of a variable that lie in its frame, as offsets from some register."""
    from tracer.binary.dwarf.locations import CFA

    for piece in (piece for location in variable.locations for piece in location.pieces):
        if piece.kind == "memory" and piece.register in (CFA, arch.sp, arch.fp):
            yield piece.offset, piece.offset + (piece.size or variable.type.size)


def _covered(spans: list[tuple[int, int]]) -> int:
    total, reached = 0, min(spans)[0]
    for start, end in sorted(spans):
        total, reached = total + max(end - max(start, reached), 0), max(reached, end)
    return total
