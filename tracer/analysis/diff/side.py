"""One run, arranged by the functions of its source."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePosixPath

from tracer.analysis.diff.fates import Copy, Fates
from tracer.analysis.diff.model import CalledFunction
from tracer.analysis.diff.outputs import Output
from tracer.analysis.layout.layouts import Layouts
from tracer.analysis.layout.model import Layout
from tracer.analysis.usage.measure import RunUsage
from tracer.binary.dwarf.functions import Inlined, Subprogram, Variable
from tracer.binary.names import demangle, origin
from tracer.record.events import Batch
from tracer.record.recording import Function, Recording
from tracer.trace.processes import PerProgram, Processes
from tracer.trace.trace import Trace

_DEMANGLED_CLONE = re.compile(r"( \[clone [^]]*\])+$")


class SideFold:
    """All that a comparison needs of a run, in one pass."""

    def __init__(self, processes: Processes) -> None:
        self.layouts, self.usage = PerProgram(processes, Layouts), RunUsage(processes)
        self.output = Output()

    def feed(self, batch: Batch) -> None:
        for fold in self.layouts, self.usage, self.output:
            fold.feed(batch)


@dataclass(eq=False)
class Routine:
    """A function of the source, with those of its copies that were called."""

    name: str
    file: str
    subprogram: Subprogram | None
    identity: str | bytes
    """Its name; in a stripped program, where a name is only an address, its code."""
    layouts: list[Layout] = field(default_factory=list)

    @property
    def bare_identity(self) -> str | bytes:
        """Without the parameters that a C++ name has, which another build may spell otherwise."""
        return self.name.rpartition("(")[0] or self.identity


class Side:
    """The frames of the first program with user code, and the peak and output of the whole run."""

    def __init__(self, fold: SideFold, recording: Recording) -> None:
        programs = list(fold.layouts.folds)
        self.program, *self.left_out = [p for p in programs if p.catalog.has_user_code] or programs[
            :1
        ]
        self.output, self.outcome = fold.output, recording.outcome
        self.peak = fold.usage.finish(recording).peak
        layouts = fold.layouts.folds[self.program]
        self.layouts, self.fates = layouts.all(), Fates(self.program, layouts)
        self._copies = {layout.function: list(self._copies_in(layout)) for layout in self.layouts}

    @classmethod
    def of(cls, trace: Trace) -> "Side":
        return cls(trace.feed(SideFold(trace.processes)), trace.recording)

    @cached_property
    def routines(self) -> list[Routine]:
        found: dict[tuple[str, str, int], Routine] = {}
        for layout in self.layouts:
            name, subprogram = source_name(layout.name), self.program.subprogram(layout.function)
            unit, line = (subprogram.unit, subprogram.line) if subprogram else ("", 0)
            routine = Routine(
                name, _file_of(subprogram), subprogram, self._identity(layout.function)
            )
            found.setdefault((name, unit, line), routine).layouts.append(layout)
        return list(found.values())

    @cached_property
    def stripped(self) -> bool:
        symbols = self.program.symbols(self.program.modules[0])
        return bool(symbols and symbols.stripped)

    @cached_property
    def lists_variables(self) -> bool:
        return any(r.subprogram and r.subprogram.lists_variables for r in self.routines)

    @cached_property
    def producers(self) -> set[str]:
        """The compilers that the DWARF names. gcc adds its flags; clang does not."""
        return {routine.subprogram.producer for routine in self.routines if routine.subprogram}

    @cached_property
    def optimised(self) -> bool:
        """False only if it is known not to be."""
        recorded = [tuple(text.split()) for text in self.producers if text.startswith("GNU C")]
        commands = [self.program.header.flags] if self.program.header.flags else recorded
        levels = {[w for w in ("-O0", *words) if w.startswith("-O")][-1] for words in commands}
        return levels != {"-O0"}

    def frame(self, routine: Routine) -> CalledFunction:
        layouts = sorted(routine.layouts, key=lambda layout: -layout.size - layout.red_zone)
        calls = (copy.call for layout in layouts for copy in self._copies[layout.function])
        return CalledFunction(
            tuple(layouts), tuple(dict.fromkeys(c.name for c in calls if c and c.ranges))
        )

    def own_copies(self, routine: Routine) -> list[Copy]:
        copies = (copy for layout in routine.layouts for copy in self._copies[layout.function])
        return [copy for copy in copies if copy.call is None]

    def inlined_copies(self, wanted: Routine) -> list[Copy]:
        """Where a function of the other side is inlined, in the functions that ran here."""
        described = wanted.subprogram
        copies = self._inlined.get(described.name if described else wanted.name, [])
        copies = [c for c in copies if c.call and _may_be(c.call, wanted)]
        if described and not described.external:
            copies = [c for c in copies if self._shares_unit(c.subprogram, wanted)]
        # Overloads and nested functions may share a name within one file.
        on_line = [c for c in copies if c.call and described and c.call.line == described.line]
        return on_line or copies

    def compiled(self, wanted: Routine) -> Function | None:
        """This program's own code for a function of the other side."""
        for function in self._compiled.get(wanted.name, []):
            subprogram = self.program.subprogram(function)
            if not subprogram or subprogram.external or self._shares_unit(subprogram, wanted):
                return function
        return None

    def idle_copies(self, function: Function) -> list[Copy]:
        """Those of a function that never ran."""
        subprogram = self.program.subprogram(function)
        if subprogram is None:
            return []
        return [Copy(function, subprogram, [v for v in subprogram.variables if not v.inlined])]

    def was_inlined(self, wanted: Routine) -> bool | None:
        """What the DWARF says of a function that has no code; None if it does not mention it."""
        name = wanted.subprogram.name if wanted.subprogram else wanted.name
        infos = filter(None, map(self.program.debug_info, self.program.modules))
        return next((i.defined_functions[name] for i in infos if name in i.defined_functions), None)

    def _identity(self, function: Function) -> str | bytes:
        if self.stripped and function.name.startswith("sub_"):
            return self.program.read(function.start, function.end - function.start)
        return source_name(function.name)

    def _shares_unit(self, subprogram: Subprogram, wanted: Routine) -> bool:
        """Two versions may name their files differently, and -flto makes one unit of them all."""
        file = _file_of(subprogram)
        return file == wanted.file or not {file, wanted.file} <= self._files

    @cached_property
    def _files(self) -> set[str]:
        return {PurePosixPath(name).name for name in self.program.header.digests}

    def _copies_in(self, layout: Layout) -> Iterator[Copy]:
        if subprogram := self.program.subprogram(layout.function):
            variables: dict[Inlined | None, list[Variable]] = defaultdict(list)
            for variable in subprogram.variables:
                variables[variable.inlined].append(variable)
            for call in None, *subprogram.inlined:
                yield Copy(layout.function, subprogram, variables[call], layout, call)

    @cached_property
    def _inlined(self) -> dict[str, list[Copy]]:
        by_name = defaultdict(list)
        for copies in self._copies.values():
            for copy in copies:
                if copy.call:
                    by_name[copy.call.name].append(copy)
        return by_name

    @cached_property
    def _compiled(self) -> dict[str, list[Function]]:
        """By every name, since the linker or the compiler may merge identical functions."""
        by_name = defaultdict(list)
        for index, module in enumerate(self.program.modules):
            symbols = self.program.symbols(module)
            for symbol in symbols.functions() if symbols else ():
                start, end = symbol.start + module.bias, symbol.end + module.bias
                for entry in symbols.table.at(symbol.start) if symbols else ():
                    name = demangle(entry.name)
                    by_name[source_name(name)].append(Function(name, start, end, index, True))
        return by_name


def source_name(name: str) -> str:
    """`f` for `f.isra.0`, and `f(int)` for `f(int) [clone .isra.0]`."""
    return origin(_DEMANGLED_CLONE.sub("", name))


def _file_of(subprogram: Subprogram | None) -> str:
    unit = subprogram.unit if subprogram else ""
    return "" if unit == "<artificial>" else PurePosixPath(unit).name


def _may_be(call: Inlined, wanted: Routine) -> bool:
    return not call.linkage_name or demangle(call.linkage_name) == wanted.name
