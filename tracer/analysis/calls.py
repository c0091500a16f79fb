"""Finds the Nth call of a function, whether it has a frame or was inlined."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from tracer.binary.names import spellings
from tracer.code.inlining import inlined_name, is_inlined
from tracer.record.events import Batch, Kind
from tracer.record.recording import Function
from tracer.trace.program import Program

if TYPE_CHECKING:
    from tracer.binary.dwarf.functions import Inlined, Subprogram


@dataclass
class Call:
    """For an inlined call, `frame` is its host's."""

    frame: int
    thread: int
    first: int
    last: int | None = None
    """The step that left its frame, or the last so far of an inlined call."""
    function: Function | None = None
    """None if it was inlined."""
    has_begun: bool = False
    """Whether an inlined call has reached its entry: some of its code may be scheduled earlier."""
    is_running: bool = True
    """Whether the last instruction of its frame was an inlined call's own."""


class CallFinder:
    """A fold. Inlined calls are no events, so they are seen only if every step was recorded."""

    def __init__(
        self, program: Program, name: str, nth: int, first: int = 0, library: bool = False
    ) -> None:
        """Calls count from step `first`. With `library`, those of library code count."""
        self._program, self._name, self._nth = program, name, nth
        self._first, self._library = first, library
        self.seen = 0
        self.found: Call | None = None
        self.is_complete = False
        """Whether the call has been found, and has ended."""
        self._wanted: list[bool] = []
        self._open: dict[int, dict[Inlined, Call]] = {}
        self._inlined_at = cache(self._find_inlined)
        self._is_host = cache(self._find_host)
        self._is_inlined = cache(lambda info: is_inlined(info, name))

    def feed(self, batch: Batch) -> None:
        if self.is_complete:
            return
        self._wanted += [
            function.user != self._library and self._name in spellings(function.name)
            for function in self._program.functions[len(self._wanted) :]
        ]
        kinds, counts = np.asarray(batch.kind), np.asarray(batch.step) >= self._first
        rows = np.flatnonzero((kinds == Kind.ENTER) & counts)
        rows = rows[np.array(self._wanted, bool)[np.asarray(batch.old)[rows]]]
        inlined = list(self._inlined_calls(batch, np.flatnonzero((kinds == Kind.STEP) & counts)))
        if not self.found and self.seen + len(rows) + len(inlined) >= self._nth:
            calls = [*inlined, *(self._entered(batch, row) for row in rows.tolist())]
            self.found = sorted(calls, key=lambda call: call.first)[self._nth - self.seen - 1]
        self.seen += len(rows) + len(inlined)
        self._close(batch, np.flatnonzero(kinds == Kind.LEAVE))

    def _entered(self, batch: Batch, row: int) -> Call:
        function = self._program.functions[batch.old[row]]
        return Call(batch.frame[row], batch.thread[row], batch.step[row], function=function)

    def _close(self, batch: Batch, leaves: np.ndarray) -> None:
        frames, found = np.asarray(batch.frame)[leaves], self.found
        for frame in frames[np.isin(frames, list(self._open))].tolist():
            del self._open[frame]
        if found and found.function:
            for row in leaves[frames == found.frame].tolist():
                found.last, self.is_complete = batch.step[row], True
        elif found:
            later = self._open.get(found.frame, {}).values()
            self.is_complete = not any(call is found for call in later)

    def _inlined_calls(self, batch: Batch, rows: np.ndarray) -> Iterator[Call]:
        """Those that begin in some STEP rows. One begins anew when its entry is reached again."""
        modules = map(self._program.debug_info, self._program.modules if len(rows) else ())
        if self._library or not any(info and self._is_inlined(info) for info in modules):
            return
        for start, end, inside, pcs in self._stretches(batch, rows):
            frame = batch.frame[start]
            calls = self._open.setdefault(frame, {})
            for inlined, call in calls.items():
                call.is_running &= inlined in inside
            for inlined in inside:
                enters, old = inlined.entry in pcs, calls.get(inlined)
                if old is None or (enters and old.has_begun and not old.is_running):
                    calls[inlined] = Call(frame, batch.thread[start], batch.step[start])
                    yield calls[inlined]
                call = calls[inlined]
                call.last, call.is_running = batch.step[end], True
                call.has_begun |= enters

    def _stretches(
        self, batch: Batch, rows: np.ndarray
    ) -> "Iterator[tuple[int, int, tuple[Inlined, ...], np.ndarray]]":
        """Steps in a row in one frame of a host, and within the same calls of the function.

        Each has its first and last row, those calls, and its link-time addresses.
        """
        pcs, positions = np.unique(np.asarray(batch.pc)[rows], return_inverse=True)
        places = [self._inlined_at(pc) for pc in pcs.tolist()]
        numbers = {inside: number for number, (_, inside) in enumerate(places)}
        groups = np.array([-1 if inside is None else numbers[inside] for _, inside in places])
        rows, positions = rows[groups[positions] >= 0], positions[groups[positions] >= 0]
        linked = np.array([address for address, _ in places])[positions]
        changes = (np.diff(groups[positions]) != 0) | (np.diff(np.asarray(batch.frame)[rows]) != 0)
        starts = [0, *(np.flatnonzero(changes) + 1).tolist()] if len(rows) else []
        for start, end in zip(starts, [*starts[1:], len(rows)], strict=False):
            inside = places[positions[start]][1] or ()
            yield int(rows[start]), int(rows[end - 1]), inside, linked[start:end]

    def _find_inlined(self, pc: int) -> "tuple[int, tuple[Inlined, ...] | None]":
        """A link-time address, and the function's calls there; None outside their hosts."""
        module = self._program.module_at(pc)
        info, linked = self._program.debug_info(module), pc - (module.bias if module else 0)
        host = info.function_at(linked) if info else None
        if host is None or not self._is_host(host):
            return linked, None
        return linked, tuple(filter(self._is_wanted, host.inlined_at(linked)))

    def _find_host(self, subprogram: "Subprogram") -> bool:
        return any(map(self._is_wanted, subprogram.inlined))

    def _is_wanted(self, inlined: "Inlined") -> bool:
        return self._name in spellings(inlined_name(inlined))
