"""Follows the calls of a function while they run, and may change the secret for each."""

from collections import Counter
from dataclasses import dataclass, field
from hashlib import shake_128
from typing import NamedTuple

from tracer.analysis.residue.secret import Locator, Secret
from tracer.code.inlining import matches
from tracer.record.events import Via
from tracer.record.probe import Cell, Paused
from tracer.record.recording import Function
from tracer.trace.processes import Processes
from tracer.trace.program import Program


class Change(NamedTuple):
    """How a run differs from the first."""

    first: int
    """The number of the first call whose secret is changed."""
    inverse: bool
    """Whether to flip the bits that the other changed run leaves."""

    def applied(self, data: bytes, number: int) -> bytes:
        """Every byte changes, and none becomes 0, which would end a string or look wiped.

        Flipping all bits would not do, since the XOR of two parts would stay the same.
        """
        noise = shake_128(b"%d" % number).digest(len(data))
        masks = (254 - byte % 254 if self.inverse else 1 + byte % 254 for byte in noise)
        return bytes(byte ^ mask or byte % 255 + 1 for byte, mask in zip(data, masks, strict=True))


@dataclass(eq=False)
class Call:
    """One that was given the secret, and is not within another."""

    number: int
    """From 0, over the whole run."""
    identity: tuple[int, ...]
    """What tells the same call in another run."""
    function: Function
    execution: int
    thread: int
    cfa: int
    floor: int
    """The lowest address of its stack."""
    start: int
    """The steps that ran before it."""
    secret: bytes = field(repr=False)
    end: int = 0
    """The step with which it returned or was unwound; 0 if it never did."""
    spawns: bool = False
    """Whether it started a thread or a process."""


@dataclass
class _Changed:
    """A cell that holds a changed secret, for as long as any call uses it."""

    before: bytes = field(repr=False)
    after: bytes = field(repr=False)
    users: int = 0


class Watch:
    """The `Probe` of one run."""

    def __init__(self, after: str, secret: Secret, change: Change | None = None) -> None:
        self.calls: list[Call] = []
        self.without_secret = 0
        """The calls that were given a null pointer or a length of 0."""
        self.locators: dict[tuple[Program, Function], Locator] = {}
        self.after, self.secret, self._change = after, secret, change
        self._open: dict[int, tuple[Call, list[Cell]]] = {}
        self._counts = Counter[int]()
        self._changed: dict[tuple[object, Cell], _Changed] = {}

    def start(self, processes: Processes) -> None:
        self._processes = processes

    def wants(self, function: Function) -> bool:
        return matches(function.name, [self.after])

    def entered(self, guest: Paused, function: Function) -> bool:
        if guest.thread in self._open:
            return False
        program = self._processes.program_of(self._processes.executions[guest.execution])
        if (program, function) not in self.locators:
            self.locators[program, function] = Locator(self.secret, program, function)
        locator, number = self.locators[program, function], len(self.calls)
        if not (cells := locator.cells(guest)):
            self.without_secret += 1
            return False
        parts = [locator.read(guest, cell) for cell in cells]
        if self._change and number >= self._change.first:
            parts = self._make_change(
                guest, cells, parts, self._change.applied(b"".join(parts), number)
            )
        else:
            cells = []
        cfa, secret = guest.cpu.sp + program.arch.word, b"".join(parts)
        identity = guest.thread, self._counts[guest.thread], function.start, cfa, len(secret)
        place = guest.execution, guest.thread, cfa, guest.floor, guest.steps
        self.calls.append(Call(number, identity, function, *place, secret))
        self._counts[guest.thread] += 1
        self._open[guest.thread] = self.calls[-1], cells
        return True

    def spawned(self, thread: int) -> None:
        if thread in self._open:
            self._open[thread][0].spawns = True

    def left(self, guest: Paused, cfa: int, via: Via) -> None:
        if guest.thread not in self._open or self._open[guest.thread][0].cfa != cfa:
            return
        call, cells = self._open.pop(guest.thread)
        call.end = 0 if via is Via.EXIT else guest.steps
        for cell in cells:
            changed = self._changed[key := _key(guest, cell)]
            changed.users -= 1
            if not changed.users:
                del self._changed[key]
                if now := guest.read(cell):
                    # What the call itself wrote there stays, as when it wiped its argument.
                    versions = zip(now, changed.before, changed.after, strict=True)
                    guest.write(cell, bytes(old if at == new else at for at, old, new in versions))

    def _make_change(
        self, guest: Paused, cells: list[Cell], parts: list[bytes], wanted: bytes
    ) -> list[bytes]:
        """Gives what each cell then holds. Another thread's call may have changed it already."""
        held = []
        for cell, part in zip(cells, parts, strict=True):
            new, wanted = wanted[: cell.size], wanted[cell.size :]
            changed = self._changed.setdefault(_key(guest, cell), _Changed(part, new))
            held.append(part if changed.users else new)
            changed.users += 1
            guest.write(cell, held[-1])
        return held


def _key(guest: Paused, cell: Cell) -> tuple[object, Cell]:
    return guest.thread if cell.register else guest.memory, cell
