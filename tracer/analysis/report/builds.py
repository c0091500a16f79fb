"""What a program or library holds, as the data directory describes it once for all its runs."""

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal, NamedTuple

from tracer.analysis.report.figures import FunctionId, Local
from tracer.analysis.report.sources import project_name
from tracer.analysis.usage.inlined import frame_spans, has_inlining, inlined_origin
from tracer.arch import Arch
from tracer.binary.elf import Image
from tracer.binary.names import demangle
from tracer.binary.symbols import Symbol, Symbols
from tracer.binary.tables import GLOBAL
from tracer.binary.usercode import UserCode
from tracer.code.inlining import inlined_name
from tracer.text import decode

if TYPE_CHECKING:
    from tracer.binary.dwarf.functions import Subprogram
    from tracer.binary.dwarf.info import DebugInfo

LEAST_LOCAL = 32
"""Smaller variables explain no growth that matters."""
Linkage = Literal["exported", "global", "local"]


class Definition(NamedTuple):
    """One of the user's functions in an ELF file. Addresses are link-time."""

    name: str
    file: str
    line: int | None
    linkage: Linkage
    start: int
    inlined_at: list[tuple[int, int]]
    """The code of its inlined calls."""

    @property
    def id(self) -> FunctionId:
        return FunctionId(self.name, self.file)


def definitions(symbols: Symbols, info: "DebugInfo") -> list[Definition]:
    owned = filter(UserCode(symbols).owns, symbols.functions())
    found = [definition(symbols, info, symbol) for symbol in owned]
    if has_inlining(symbols.image):
        by_origin = defaultdict(list)
        for each in found:
            by_origin[inlined_origin(each.name), each.file].append(each)
        names = {name for name, _ in by_origin}
        for name, ranges, place in info.inlined_code(names.__contains__):
            for each in by_origin[name, project_name(place.file, place.directory)]:
                each.inlined_at.extend(ranges)
    return found


def definition(symbols: Symbols, info: "DebugInfo", symbol: Symbol) -> Definition:
    """Without `inlined_at`."""
    entries = symbols.table.at(symbol.start)
    linkage: Linkage = "local"
    # Weak symbols are mostly copies of templates and inline functions.
    if any(entry.binding == GLOBAL and not entry.hidden for entry in entries):
        is_library = symbols.image.relocatable and not symbols.image.interpreter
        linkage = "exported" if is_library and not symbols.find("main") else "global"
    file, line = "" if symbol.named else symbols.image.name, None
    if place := info.definition_at(symbol.start):
        file, line = project_name(place.file, place.directory), place.line or None
    elif entries and (listed := symbols.table.file_of(entries[0])):
        file = listed.name.rpartition("/")[2]
    name = demangle(symbol.name) + ".resolver" * symbol.indirect
    return Definition(name, file, line, linkage, symbol.start, [])


def compiler_of(image: Image) -> str:
    """As the compilers and the linker have signed the file."""
    signatures = image.contents(image.section(".comment")).split(b"\0")
    return "; ".join(sorted(map(decode, filter(None, signatures))))


def large_locals(subprogram: "Subprogram | None", arch: Arch) -> tuple[Local, ...]:
    found = _locals(subprogram, arch) if subprogram else ()
    return tuple(sorted(found, key=lambda local: (-local.size, local.declaration)))


def _locals(subprogram: "Subprogram", arch: Arch) -> Iterator[Local]:
    from tracer.code.variables import is_variable_length

    for variable in subprogram.variables:
        size = variable.type.size
        is_large = size >= LEAST_LOCAL and any(frame_spans(variable, arch))
        if not variable.parameter and (is_large or is_variable_length(variable)):
            owner = inlined_name(variable.inlined) if variable.inlined else ""
            yield Local(variable.declaration, size, owner)
