"""One program, arranged by the functions of its source."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from pathlib import PurePosixPath

from tracer.analysis.diff.fates import Copy, Fates
from tracer.analysis.diff.model import CalledFunction
from tracer.analysis.diff.sizes import Sizes
from tracer.analysis.layout.layouts import Layouts
from tracer.analysis.layout.predicted import grows_at_run_time
from tracer.analysis.usage.measure import FunctionUse
from tracer.analysis.usage.paths import folded
from tracer.binary.dwarf.functions import Heading, Inlined, Subprogram, Variable
from tracer.binary.names import demangle, origin
from tracer.binary.usercode import UserRules
from tracer.code.sameness import is_same_code
from tracer.record.recording import Function

_DEMANGLED_CLONE = re.compile(r"( \[clone [^]]*\])+$")

Key = tuple[str, str, int]
"""A function's name, unit and line, which tell it from all others of its program."""


@dataclass(eq=False)
class Routine:
    """A function of the source, with its compiled copies."""

    name: str
    heading: Heading | None
    identity: str | bytes
    """Its name; in a stripped program, where a name is only an address, its code."""
    functions: list[Function] = field(default_factory=list)

    @property
    def file(self) -> str:
        return _file_of(self.heading.unit if self.heading else "")

    @property
    def line(self) -> int:
        return self.heading.line if self.heading else 0

    @property
    def key(self) -> Key:
        return self.name, self.heading.unit if self.heading else "", self.line

    @property
    def bare_identity(self) -> str | bytes:
        """Without the parameters that a C++ name has, which another build may spell otherwise."""
        return self.name.rpartition("(")[0] or self.identity


class Routines:
    """The functions that a run called; or, if the layouts are predicted, all that were compiled."""

    def __init__(
        self,
        layouts: Layouts,
        rules: UserRules,
        finished: bool = True,
        uses: Sequence[FunctionUse] = (),
    ) -> None:
        """`finished` is false if the run was cut short, and so left out calls for that reason."""
        self.layouts, self.program, self.finished = layouts, layouts.program, finished
        self.fates = Fates(self.program, layouts)
        self._rules = rules
        # Equal functions may belong to different programs.
        self._uses = {id(use.function): use for use in uses}
        self._copies = cache(lambda function: list(self._copies_in(function)))

    @cached_property
    def predicted(self) -> "Routines":
        """The same program, from its code alone."""
        if self.layouts.is_predicted:
            return self
        return Routines(Layouts.predicted(self.program, self._rules), self._rules)

    @cached_property
    def routines(self) -> list[Routine]:
        found: dict[Key, Routine] = {}
        for function in self.layouts.called():
            code = self.program.code_at(function.start)
            info = code.debug_info()
            heading = info.heading_at(function.start - code.bias) if info else None
            routine = Routine(source_name(function.name), heading, self._identity(function))
            found.setdefault(routine.key, routine).functions.append(function)
        return list(found.values())

    @cached_property
    def stripped(self) -> bool:
        symbols = self.program.symbols(self.program.modules[0])
        return bool(symbols and symbols.stripped)

    @cached_property
    def lists_variables(self) -> bool:
        return any(self.program.model(r.functions[0]).described for r in self.routines)

    @cached_property
    def producers(self) -> set[str]:
        """The compilers that the DWARF names. gcc adds its flags; clang does not."""
        return {routine.heading.producer for routine in self.routines if routine.heading}

    @cached_property
    def optimised(self) -> bool:
        """False only if it is known not to be."""
        recorded = [tuple(text.split()) for text in self.producers if text.startswith("GNU C")]
        commands = [self.program.header.flags] if self.program.header.flags else recorded
        levels = {[w for w in ("-O0", *words) if w.startswith("-O")][-1] for words in commands}
        return levels != {"-O0"}

    def sizes(self, routine: Routine) -> Sizes:
        """Those of its largest copy. This lays out almost nothing, so it suits a whole library."""
        if self.layouts.is_predicted:
            grows = any(grows_at_run_time(self.program.model(f)) for f in routine.functions)
            return Sizes(max(map(self.layouts.footprint, routine.functions)), None, grows)
        uses = [self._uses[id(function)] for function in routine.functions]
        deepest = max(uses, key=lambda use: use.peak)
        frame = max(use.size + use.red_zone for use in uses)
        return Sizes(frame, deepest.peak, shares=partial(_shares, deepest))

    def has_same_code(self, own: Routine, other: "Routines", theirs: Routine) -> bool:
        if len(own.functions) != len(theirs.functions):
            return False
        codes = self.program.code_at, other.program.code_at
        return all(
            is_same_code(
                codes[0](a.start), range(a.start, a.end), codes[1](b.start), range(b.start, b.end)
            )
            for a, b in zip(own.functions, theirs.functions, strict=True)
        )

    def frame(self, routine: Routine) -> CalledFunction:
        layouts = sorted(
            map(self.layouts.layout, routine.functions), key=lambda each: -each.size - each.red_zone
        )
        calls = (copy.call for layout in layouts for copy in self._copies(layout.function))
        return CalledFunction(
            tuple(layouts), tuple(dict.fromkeys(c.name for c in calls if c and c.ranges))
        )

    def own_copies(self, routine: Routine) -> list[Copy]:
        copies = (copy for function in routine.functions for copy in self._copies(function))
        return [copy for copy in copies if copy.call is None]

    def inlined_copies(self, wanted: Routine) -> list[Copy]:
        """Where a function of the other side is inlined, in the functions here."""
        described = wanted.heading
        name = described.name if described else wanted.name
        copies = [copy for host in self._hosts.get(name, ()) for copy in self._copies(host)]
        copies = [c for c in copies if c.call and c.call.name == name and _may_be(c.call, wanted)]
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

    def starting_at(self, address: int) -> Function | None:
        return next((f for f in self.layouts.called() if f.start == address), None)

    def idle_copies(self, function: Function) -> list[Copy]:
        """Those of a function that never ran."""
        subprogram = self.program.subprogram(function)
        if subprogram is None:
            return []
        return [Copy(function, subprogram, [v for v in subprogram.variables if not v.inlined])]

    def was_inlined(self, wanted: Routine) -> bool | None:
        """What the DWARF says of a function that has no code; None if it does not mention it."""
        name = wanted.heading.name if wanted.heading else wanted.name
        infos = filter(None, map(self.program.debug_info, self.program.modules))
        return next((i.defined_functions[name] for i in infos if name in i.defined_functions), None)

    def _identity(self, function: Function) -> str | bytes:
        if self.stripped and function.name.startswith("sub_"):
            return self.program.read(function.start, function.end - function.start)
        return source_name(function.name)

    def _shares_unit(self, subprogram: Subprogram, wanted: Routine) -> bool:
        """Two versions may name their files differently, and -flto makes one unit of them all."""
        file = _file_of(subprogram.unit)
        return file == wanted.file or not {file, wanted.file} <= self._files

    @cached_property
    def _files(self) -> set[str]:
        return {PurePosixPath(name).name for name in self.program.header.digests}

    def _copies_in(self, function: Function) -> Iterator[Copy]:
        if subprogram := self.program.subprogram(function):
            layout = self.layouts.layout(function)
            variables: dict[Inlined | None, list[Variable]] = defaultdict(list)
            for variable in subprogram.variables:
                variables[variable.inlined].append(variable)
            for call in None, *subprogram.inlined:
                yield Copy(function, subprogram, variables[call], layout, call)

    @cached_property
    def _hosts(self) -> dict[str, list[Function]]:
        """By the name of each function that is inlined into them."""
        by_name = defaultdict(list)
        for function in self.layouts.called():
            subprogram = self.program.subprogram(function)
            for name in {call.name for call in subprogram.inlined} if subprogram else ():
                by_name[name].append(function)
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


def _shares(use: FunctionUse) -> Counter[str]:
    shares = Counter[str]()
    for row in folded(use.path):
        shares[source_name(row.frame.name)] += row.frame.share * row.times
    return shares


def _file_of(unit: str) -> str:
    return "" if unit == "<artificial>" else PurePosixPath(unit).name


def _may_be(call: Inlined, wanted: Routine) -> bool:
    return not call.linkage_name or demangle(call.linkage_name) == wanted.name
