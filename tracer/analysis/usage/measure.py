"""Each thread's peak with the path that reached it, and each function's frame and peak."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

from tracer.analysis.usage._depths import Depths, path_of
from tracer.analysis.usage.inlined import has_inlining, inlined_bytes, inlined_origin, inlined_runs
from tracer.analysis.usage.paths import PathFrame
from tracer.binary.names import demangle
from tracer.binary.usercode import UserCode
from tracer.linux.world import Outcome
from tracer.record.events import Batch
from tracer.record.recording import Function, Recording
from tracer.trace.processes import PerProgram, Processes
from tracer.trace.program import Program
from tracer.trace.trace import Trace

if TYPE_CHECKING:
    from tracer.analysis.usage._depths import DeepCall, Link

    _Call = tuple[*DeepCall, int]
    """With its execution."""


@dataclass(frozen=True)
class Peak:
    """A thread's deepest stack use while user code was open."""

    thread: int
    peak: int
    process_peak: int
    """The same from the thread's very first frame, at any time: the loader counts too."""
    path: tuple[PathFrame, ...] = field(repr=False)
    """From the outermost user frame to the deepest frame, which the other fields describe."""
    frame: int
    cfa: int
    low: int
    entered: int
    left: int
    start_function: Function = field(repr=False)
    """The first user function of the thread."""
    stack: str | None
    """What stack the peak is on: see `extents.KINDS`. None if nobody stated its range."""
    stack_size: int | None
    reserved: int | None
    """What lies above the outermost user frame there: thread-local storage, start-up code."""
    overflowed: bool
    stacks: "tuple[Peak, ...]" = field(default=(), repr=False)
    """The peak on each of the thread's stacks. Those of one kind and size count as one."""
    process: int = 0
    program: str = ""
    execution: int = 0
    """An index into `Trace.executions`."""

    @property
    def start(self) -> str:
        return self.start_function.name

    @property
    def name(self) -> str:
        start = "" if self.start == "main" else f" ({self.start})"
        owner = f" of process {self.process} ({self.program})" if self.execution else ""
        return f"thread {self.thread}{start}{owner}"


@dataclass(frozen=True)
class FunctionUse:
    function: Function = field(repr=False)
    name: str
    calls: int
    size: int
    """That of its largest call."""
    red_zone: int
    peak: int
    """The deepest use under one call, from its CFA, with all that it calls on that stack."""
    nesting: int
    """The most calls of it that were open at once on one stack: 1 unless it recursed."""
    _path: Callable[[], tuple[PathFrame, ...]] = field(repr=False, compare=False)

    @property
    def path(self) -> tuple[PathFrame, ...]:
        """From the function to the frame that set its peak."""
        return self._path()


@dataclass(frozen=True)
class Usage:
    """The stack use of one run. It is no bound on other runs."""

    threads: tuple[Peak, ...]
    """Those that ran user code."""
    functions: tuple[FunctionUse, ...]
    """All that ran, the largest frame first."""
    outcome: Outcome
    programs: tuple[Program, ...] = field(repr=False)
    calls: tuple[tuple[Function, Function, bool], ...] = field(default=(), repr=False)
    """Each caller and callee, and whether the call was a tail call."""

    @property
    def deepest(self) -> Peak | None:
        return max(self.threads, key=lambda thread: thread.peak, default=None)

    @property
    def peak(self) -> int:
        return self.deepest.peak if self.deepest else 0

    @cached_property
    def never_ran(self) -> list[str]:
        """The user's functions that were compiled, but that ran neither by a call nor inlined."""
        by_file: dict[tuple[bytes, ...], list[str]] = {}
        for program in self.programs:
            # One file may have run as several programs, with other libraries.
            names, files = _never_ran(program), tuple(m.data for m in program.modules if m.data)
            by_file[files] = list(filter(set(by_file.get(files, names)).__contains__, names))
        return sorted(name for names in by_file.values() for name in names)

    def inlined(self, function: Function) -> dict[str, int]:
        """The bytes of a function's frame that hold the variables of each inlined callee."""
        owner = next((p for p in self.programs[1:] if function in p.functions), self.programs[0])
        return inlined_bytes(owner, function)


def _never_ran(program: Program) -> list[str]:
    entered = {function.start for function in program.functions}
    names: list[str] = []
    for module in program.modules:
        if symbols := program.symbols(module):
            owned = filter(UserCode(symbols).owns, symbols.functions())
            names += (demangle(f.name) for f in owned if f.start + module.bias not in entered)
    if not any(has_inlining(s.image) for s in map(program.symbols, program.modules) if s):
        return names
    origins = {name: inlined_origin(name) for name in names}
    runs = inlined_runs(program, set(origins.values()).__contains__) if names else ()
    inlined = {name for name, _ in runs}
    return [name for name in names if origins[name] not in inlined]


def usage_of(trace: Trace) -> Usage:
    return trace.feed(RunUsage(trace.processes)).finish(trace.recording)


class RunUsage(PerProgram["UsageFold"]):
    """One pass over all the processes of a run."""

    def __init__(self, processes: Processes) -> None:
        super().__init__(processes, UsageFold)

    def finish(self, recording: Recording) -> Usage:
        parts = [fold.finish(recording) for fold in self.folds.values()]
        calls = tuple(call for part in parts for call in part.calls)
        runs, peaks = self.processes.executions, []
        for peak in (peak for part in parts for peak in part.threads):
            run = runs[peak.execution]
            peaks.append(replace(peak, process=run.process, program=run.program))
        peaks.sort(key=lambda peak: (peak.thread, peak.execution))
        uses = sorted((use for part in parts for use in part.functions), key=_by_size)
        return Usage(tuple(peaks), tuple(uses), recording.outcome, tuple(self.folds), calls)


def _by_size(use: FunctionUse) -> tuple[int, str]:
    return -use.size - use.red_zone, use.name


class UsageFold:
    """One pass over the processes of one program, at any detail.

    How far a function reaches into the red zone is known only at the end. So two calls of each
    stay candidates for the peak: the one with the lowest CFA, and the one with the lowest sp.
    """

    def __init__(self, program: Program) -> None:
        self._program = program
        self._groups: dict[tuple[str | None, int | None], int] = {}
        self._starts: dict[int, int] = {}
        self._calls: dict[tuple[int, int], dict[int, tuple[_Call, _Call]]] = defaultdict(dict)
        self._process: dict[int, dict[int, tuple[int, int]]] = defaultdict(dict)
        self._depths = Depths(program, self)
        self._execution = 0

    def feed(self, batch: Batch) -> None:
        self._execution = batch.execution
        self._depths.feed(batch)

    def finish(self, recording: Recording) -> Usage:
        functions = self._program.functions
        reaches, uses = self.reaches(), []
        deepest = self._depths.peaks(reaches)
        for index, function in enumerate(functions):
            calls, size, nesting = self._depths.tally(index)
            if calls:
                red_zone = max(reaches[index] - size, 0)
                # A frame that an interruption left open has no figures.
                peak, depth, link = deepest.get(index, (0, 0, None))
                path = partial(self._function_path, index, peak, depth, link)
                figures = calls, size, red_zone, peak, nesting
                uses.append(FunctionUse(function, function.name, *figures, path))
        uses.sort(key=_by_size)
        by_thread = defaultdict(list)
        for thread, group in sorted(self._calls):
            by_thread[thread].append(self._peak(thread, group, reaches))
        overflowed = {overflow.thread for overflow in self._program.catalog.stacks.overflows}
        peaks = tuple(
            replace(
                max(stacks, key=lambda peak: (peak.peak, -peak.entered)),
                overflowed=thread in overflowed,
                stacks=tuple(stacks),
            )
            for thread, stacks in by_thread.items()
        )
        edges = tuple((functions[a], functions[b], tail) for a, b, tail in self._depths.calls())
        return Usage(peaks, tuple(uses), recording.outcome, (self._program,), edges)

    def reaches(self) -> list[int]:
        """How far below its CFA each function uses the red zone, once the run has been fed."""
        return [self._reach(index) for index in range(len(self._program.functions))]

    def group_of(self, stack: int, step: int) -> int:
        extent = self._program.catalog.stacks.find(stack, step)
        key = (extent.kind, extent.size) if extent else (None, None)
        return self._groups.setdefault(key, len(self._groups))

    def note_start(self, thread: int, function: int) -> None:
        self._starts.setdefault(thread, function)

    def note_process(self, thread: int, function: int, depth: int, size: int) -> None:
        by_cfa, by_sp = self._process[thread].get(function, (0, 0))
        self._process[thread][function] = max(by_cfa, depth), max(by_sp, depth + size)

    def note_call(self, thread: int, group: int, function: int, deep: "DeepCall") -> None:
        call = (*deep, self._execution)
        by_cfa, by_sp = self._calls[thread, group].get(function, (call, call))
        depth, size = call[:2]
        self._calls[thread, group][function] = (
            call if depth > by_cfa[0] else by_cfa,
            call if depth + size > sum(by_sp[:2]) else by_sp,
        )

    def _reach(self, index: int) -> int:
        """As in a layout, an array in the red zone counts whole, however little of it was used."""
        function, size = self._program.functions[index], self._depths.tally(index)[1]
        subprogram = function.user and function.reach and self._program.subprogram(function)
        if not subprogram:
            return function.reach
        from tracer.binary.dwarf.locations import CFA

        locations = (place for variable in subprogram.variables for place in variable.locations)
        pieces = (piece for location in locations for piece in location.pieces)
        depths = [-p.offset for p in pieces if p.kind == "memory" and p.register == CFA]
        floor = size + self._program.arch.red_zone
        return max([function.reach, *(depth for depth in depths if depth <= floor)])

    def _peak(self, thread: int, group: int, reaches: list[int]) -> Peak:
        candidates = [
            (call[0] + max(call[1], reaches[function]), call)
            for function, calls in self._calls[thread, group].items()
            for call in calls
        ]
        # Of equal depths, the first to be reached.
        peak, call = max(candidates, key=lambda pair: (pair[0], -pair[1][3]))
        depth, size, frame, entered, left, link, end, execution = call
        assert link is not None
        cfa = link[1]
        path = path_of(link, cfa + depth, cfa + depth - peak, self._path_frame)
        process_peak = max(
            max(by_cfa + reaches[function], by_sp)
            for function, (by_cfa, by_sp) in self._process[thread].items()
        )
        kind, stack_size = list(self._groups)[group]
        overflowed = any(
            (overflow.thread, overflow.stack.kind, overflow.stack.size)
            == (thread, kind, stack_size)
            for overflow in self._program.catalog.stacks.overflows
        )
        return Peak(
            *(thread, peak, process_peak, path, frame, cfa, cfa - size, entered, left),
            start_function=self._program.functions[self._starts.get(thread, link[0])],
            stack=kind,
            stack_size=stack_size,
            reserved=end - cfa - depth if end else None,
            overflowed=overflowed,
            execution=execution,
        )

    def _function_path(
        self, index: int, peak: int, depth: int, link: "Link"
    ) -> tuple[PathFrame, ...]:
        top = link[1] + depth if link else 0
        path = path_of(link, top, top - peak, self._path_frame)
        own = self._path_frame(index, 0)
        # After a tail call, its own frame is gone.
        return path if path and path[0].function is own.function else (own, *path)

    def _path_frame(self, index: int, share: int) -> PathFrame:
        function = self._program.functions[index]
        return PathFrame(function.name, function.user, share, function)
