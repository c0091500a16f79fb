"""Takes a snapshot of a trace."""

from array import array
from collections import defaultdict
from collections.abc import Mapping
from functools import cache, partial
from typing import NamedTuple

from tracer.analysis.layout.claims import Claim, Rank
from tracer.analysis.layout.labels import FittedLayout
from tracer.analysis.layout.layouts import Layouts
from tracer.analysis.snapshot._peak import OwnPeak
from tracer.analysis.snapshot._tracks import Track
from tracer.analysis.snapshot._writes import Routine, Span, TrackFold
from tracer.analysis.snapshot.copies import Copies
from tracer.analysis.snapshot.digest import Digest
from tracer.analysis.snapshot.model import ROOT, Callee, Edge, Frame, Function, Level, Series, Slot
from tracer.analysis.snapshot.names import function_names, key_of, prefixes
from tracer.analysis.snapshot.places import Places, slot_places
from tracer.analysis.snapshot.spelling import Target, build_of, spell_value
from tracer.analysis.snapshot.targets import Dissection, Holds, Leaf, lines_passed, origin_of
from tracer.analysis.snapshot.text import Snapshot
from tracer.record.events import Via
from tracer.record.recording import is_thunk
from tracer.targets.effects import Constant
from tracer.text import field
from tracer.trace.processes import PerExecution
from tracer.trace.program import Program
from tracer.trace.trace import Trace

SHOWN_VALUES = 6

_VIAS = {Via.CALL: "call", Via.TAIL: "tail call", Via.SIGNAL: "signal"}
_ANY_OFFSET = range(-1 << 62, 1 << 62)
_ALIGNED_CFA = 0
"""Frames are laid out as for this CFA, so that one which realigns the stack has a single form."""


class SeriesKey(NamedTuple):
    function: str
    offset: int
    target: str


class Write(NamedTuple):
    step: int
    pc: int
    value: str
    program: Program


class Capture:
    """One pass over a trace. `watched` names one more write of some series to remember."""

    def __init__(
        self, trace: Trace, level: Level, watched: Mapping[SeriesKey, int] | None = None
    ) -> None:
        self.trace, self.level, self.watched = trace, level, watched or {}
        self.edges: dict[tuple[Callee, Callee, str], Track] = {}
        self.series: dict[SeriesKey, tuple[Track, Target]] = {}
        self.functions: dict[str, tuple[Program, Frame, tuple[Track, Track]]] = {}
        self.peak = 0, ""
        """That of the user's frames, and the deepest function."""
        own = {id(e.catalog): e for e in trace.executions if e.catalog.has_user_code}
        views = [trace.of_program(execution) for execution in own.values()]
        self._program = views[0].program if views else trace.program
        for view, prefix in zip(views, prefixes([view.program for view in views]), strict=True):
            _Follower(self, view, prefix).follow()

    def snapshot(self) -> Snapshot:
        calls, writes = defaultdict(list), defaultdict(list)
        for (caller, callee, via), track in sorted(self.edges.items(), key=lambda e: _first(e[1])):
            calls[caller].append(Edge(callee, via, sum(t.count for t in track.tallies.values())))
        written = [key for key, (track, _) in self.series.items() if track.tallies]
        for key in sorted(written, key=lambda key: _first(self.series[key][0])):
            writes[key.function].append(self._summary(key))
        functions = {
            name: Function(frame, tuple(writes[name]), tuple(_digest(o).brief for o in orders))
            for name, (_, frame, orders) in self.functions.items()
        }
        edges = {caller: tuple(edges) for caller, edges in calls.items()}
        arch, (compiler, flags) = self._program.arch.name, map(field, build_of(self._program))
        whole = Snapshot(Level.WRITES, arch, compiler, flags, edges, functions, peak=self.peak[0])
        return whole.at(self.level)

    def write(self, key: SeriesKey, index: int) -> Write:
        """One of a series' first few writes, or its watched one, in its first thread."""
        track, target = self.series[key]
        entry = track.tallies[min(track.tallies)].kept[: index + 1][-1]
        return Write(*entry[:2], spell_value(target.leaf, entry), self.functions[key.function][0])

    def is_shared(self, key: SeriesKey) -> bool:
        """Whether several threads write a series."""
        return len(self.series[key][0].tallies) > 1

    def _summary(self, key: SeriesKey) -> Series:
        track, target = self.series[key]
        tallies = [track.tallies[thread] for thread in sorted(track.tallies)]
        times = sum(tally.count for tally in tallies)
        if target.leaf.holds == Holds.NOTHING:
            return Series(key.offset, key.target, times, ())
        kept = [entry for tally in tallies for entry in tally.kept[:SHOWN_VALUES]]
        values = tuple(spell_value(target.leaf, entry) for entry in kept[:SHOWN_VALUES])
        digest = str(_digest(track)) if times > SHOWN_VALUES else ""
        return Series(key.offset, key.target, times, values, digest)


class _Follower:
    """Adds the processes of one program to a capture, and answers what the compiled fold asks."""

    def __init__(self, capture: Capture, trace: Trace, prefix: str) -> None:
        self._capture, self._trace, self._program = capture, trace, trace.program
        self._layouts = Layouts.of(trace)
        self._names = function_names(trace.program, prefix)
        self._routines: dict[Callee, Routine] = {}
        self._thunk = Routine(-1)
        self._callees: dict[Routine, Callee] = {}
        self._dissections: dict[tuple[int, str, Claim], Dissection] = {}
        self._lines = cache(self._lines_passed)
        self._copies = cache(lambda function: Copies(self._frame(function)))
        self.places = Places(trace)

    def follow(self) -> None:
        root, with_writes = self._library_routine(Callee(ROOT)), self._capture.level == Level.WRITES
        start = partial(TrackFold, self, root, self._program, with_writes)
        first = start()
        folds = PerExecution(self._trace.processes, lambda _: start(first))
        own = self._own_peak()
        for batch in self._trace.batches():
            folds.of(batch).feed(batch)
            own.feed(batch)
        if own.peak > self._capture.peak[0]:
            self._capture.peak = own.peak, self._names[own.function]

    def _own_peak(self) -> OwnPeak:
        least, fixed = (array("q", [0] * len(self._program.functions)) for _ in range(2))
        called = set(self._layouts.called())
        for index in (n for n, each in enumerate(self._program.functions) if each in called):
            frame = self._frame(index)
            size, red_zone = frame.layout.size, frame.layout.red_zone
            least[index] = size + red_zone if red_zone else 0
            fixed[index] = size if frame.facts.model.realignment else 0
        return OwnPeak(self._program, least, fixed)

    def routine(self, function: int) -> Routine:
        name, known = self._names[function], self._program.functions[function]
        if not known.user:
            return self._thunk if is_thunk(known) else self._library_routine(Callee(name, True))
        frame = self._frame(function)
        layout, aligned = frame.layout, frame.facts.model.realignment
        known_as = self._program, self._outline(function), (Track(0, 0), Track(0, 0))
        orders = self._capture.functions.setdefault(name, known_as)[2]
        slots, top = slot_places(layout, name), layout.slots[0].end
        realignment = (aligned.top, aligned.start, aligned.alignment) if aligned else (0, 0, 0)
        routine = Routine(function, orders, slots, top, realignment)
        self._callees[routine] = Callee(name)
        return routine

    def edge(self, caller: Routine, callee: Routine, via: int, pc: int) -> Track | None:
        """None for what the program did not ask for: a PIC thunk, or the lazy resolver."""
        if callee is self._thunk or (self._callees[callee].library and self._in_plt(pc)):
            return None
        key = self._callees[caller], self._callees[callee], _VIAS[Via(via)]
        return self._capture.edges.setdefault(key, Track(key_of(*key[1], key[2]), 1))

    def span(self, writer: int, pc: int, frame: tuple[int, int, bool] | None, offset: int) -> Span:
        if not self._frame(writer).facts.model.owns(pc) or self._is_call(pc):
            return Span(_ANY_OFFSET, 0, None, floating=True)
        if frame is None:
            claim = Claim(Rank.STORED, 0, 8, "temporary", "outside user frames")
            return self._span(writer, pc, "", claim, None)
        owner, owner_pc, is_own = frame
        fitted = self._frame(owner)
        where = "" if is_own else f" in {'an outer ' * (owner == writer)}{self._names[owner]}"
        afloat = (c for c in fitted.claims if is_own and c.under_dynamic and pc in c.pcs[:1])
        if found := next(afloat, None):
            return self._span(writer, pc, where, found, None)
        slot = fitted.layout.slot_at(offset)
        at = None if slot and slot.role == "va_save" else owner_pc
        padding = Claim(Rank.STORED, offset, self._program.arch.word, "padding")
        claim = fitted.claim_at(offset, at) or padding
        return self._span(
            writer, pc, where, claim, offset if claim.offset <= offset < claim.end else None
        )

    def _span(self, writer: int, pc: int, where: str, claim: Claim, offset: int | None) -> Span:
        """With no `offset`, the span floats."""
        origin = origin_of(claim)

        def track_of(leaf: Leaf) -> Track:
            target = Target(claim, leaf, where)
            key = SeriesKey(self._names[writer], origin + leaf.position, field(target.name))
            track = Track(key_of(*key[1:]), SHOWN_VALUES, self._capture.watched.get(key, 0))
            return self._capture.series.setdefault(key, (track, target))[0]

        if (writer, where, claim) not in self._dissections:
            self._dissections[writer, where, claim] = Dissection(claim, track_of, self._lines)
        parts = self._dissections[writer, where, claim]
        position = (claim.offset if offset is None else offset) - origin
        own_bits = self._copies(writer).own_bits(pc, claim, position)
        offsets, part = range(claim.offset, claim.end), parts.whole if own_bits else parts.copied
        return Span(offsets, origin, part, offset is None, own_bits)

    def _library_routine(self, callee: Callee) -> Routine:
        routine = self._routines.setdefault(callee, Routine(-1))
        self._callees[routine] = callee
        return routine

    def _frame(self, function: int) -> FittedLayout:
        return self._layouts.fitted(function, _ALIGNED_CFA)

    def _is_call(self, pc: int) -> bool:
        instruction = self._program.instruction_at(pc)
        # What a call pushes is an address in the code, wherever it goes on.
        pushed = instruction and instruction.store and instruction.store.sources
        return instruction is not None and pushed == (Constant(instruction.end),)

    def _in_plt(self, pc: int) -> bool:
        module = self._program.module_at(pc)
        symbols = module and self._program.symbols(module)
        return bool(module and symbols and symbols.in_plt(pc - module.bias))

    def _lines_passed(self) -> frozenset[int]:
        frames = (self._layouts.fitted(f, _ALIGNED_CFA) for f in self._layouts.called())
        return frozenset(line for frame in frames for line in lines_passed(frame))

    def _outline(self, function: int) -> Frame:
        layout = self._frame(function).layout
        slots = (
            Slot(s.offset, s.size, s.role, s.name and field(s.name), s.type and field(s.type))
            for s in layout.slots
        )
        return Frame(layout.size, layout.red_zone, layout.frame_pointer, tuple(slots))


def _first(track: Track) -> tuple[int, int]:
    """When a track began, in an order that the schedule of threads does not change."""
    thread = min(track.tallies)
    return thread, track.tallies[thread].kept[0][0]


def _digest(track: Track) -> Digest:
    tallies = track.tallies.values()
    return Digest.total(Digest(t.check, t.plain, t.weighted, t.marks) for t in tallies)
