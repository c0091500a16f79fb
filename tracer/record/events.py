"""Events in memory: a few plain columns, whose meaning depends on each row's kind.

    kind    flag    size   addr      value    old        payload
    ENTER   Via     0, 1   CFA       parent   function   registers
    WRITE   Store   1..8   address   value    old value
    SP                     new sp
    LEAVE   Via            CFA       size                registers
    STACK                  start     length              its last bytes; the rest are zero
    OUTPUT  fd                                           the bytes
    SWITCH                 sp
    STEP                             flags               registers
    READ            1..8   address   value
    STORE   Store   1..8   address   value    old value
    GLOBAL                 start     length              as for STACK
    ALLOC   Via            start     length   block      likewise; after RESIZE, the rest stays
    FREE                   start     length   block

Every row has `step`, `thread`, `frame` and `pc`. Frame ids start at 1, and 0 is no frame. Cells
left blank above are 0. An ENTER of size 1 is inherited: it opens a forked child's copy of a frame,
with the Via and PC of the call that made the original, before any tail call, and no registers.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Literal


class Kind(IntEnum):
    ENTER = 0
    WRITE = 1
    SP = 2
    LEAVE = 3
    STACK = 4
    OUTPUT = 5
    SWITCH = 6
    STEP = 7
    READ = 8
    STORE = 9
    GLOBAL = 10
    ALLOC = 11
    FREE = 12


class Via(IntEnum):
    """How a frame was entered or left, or a heap block allocated."""

    START = 0
    CALL = 1
    TAIL = 2
    SIGNAL = 3
    RET = 4
    UNWIND = 5
    EXIT = 6
    MALLOC = 7
    CALLOC = 8
    REALLOC = 9
    RESIZE = 10


class Store(IntEnum):
    """What made a write. A push, which `call` is too, moves the stack pointer to its address."""

    CPU = 0
    KERNEL = 1
    PUSH = 2


class Detail(IntEnum):
    """How much is recorded. Each level adds to the one before."""

    FRAMES = 0
    WRITES = 1
    STEPS = 2

    def __str__(self) -> str:
        return self.name.lower()


REGISTER_SLOTS = 36
"""Slots 0-15 are the general registers; then two each for xmm0-7, st0 and st1, low half first."""
FIRST_XMM_SLOT = 16
FIRST_X87_SLOT = 32

COLUMN_FORMATS: dict[str, Literal["B", "I", "Q"]] = {
    "kind": "B",
    "flag": "B",
    "size": "B",
    "thread": "I",
    "step": "Q",
    "frame": "Q",
    "pc": "Q",
    "addr": "Q",
    "value": "Q",
    "old": "Q",
    "offsets": "I",
    "payloads": "B",
}


@dataclass(frozen=True)
class Batch:
    """Consecutive events. `numpy.asarray` and Cython's typed views take a column with no copy."""

    kind: memoryview
    flag: memoryview
    size: memoryview
    thread: memoryview
    step: memoryview
    frame: memoryview
    pc: memoryview
    addr: memoryview
    value: memoryview
    old: memoryview
    offsets: memoryview
    """Where each row's payload starts, and then where the last one ends."""
    payloads: memoryview
    execution: int = 0
    """The index of the one that all of the events belong to."""

    @classmethod
    def of(cls, buffers: Iterable[Any], execution: int = 0) -> "Batch":
        """A batch over any contiguous buffers, one for each column in order."""
        columns = map(typed, buffers, COLUMN_FORMATS.values())
        return cls(**dict(zip(COLUMN_FORMATS, columns, strict=True)), execution=execution)

    def __len__(self) -> int:
        return len(self.kind)

    def copy(self) -> "Batch":
        return Batch.of((bytearray(getattr(self, n)) for n in COLUMN_FORMATS), self.execution)

    def payload(self, row: int) -> memoryview:
        return self.payloads[self.offsets[row] : self.offsets[row + 1]]


Sink = Callable[[Batch], None]
"""Takes each batch of a run. Its memory is reused after `BATCHES_KEPT` more calls have returned."""
BATCHES_KEPT = 3


def typed(buffer: Any, format: Literal["B", "I", "Q"]) -> memoryview:
    view = memoryview(buffer)
    # Python refuses to cast a view of nothing.
    return view.cast("B").cast(format) if view.nbytes else memoryview(b"")


def changed_slots(payload: memoryview) -> Iterator[tuple[int, int]]:
    """Unpack registers: a 64-bit mask of slots, then a 64-bit value for each bit that is set.

    They are the slots that differ from the last report, by whichever thread. All start at 0.
    """
    if payload:
        mask, *values = payload.cast("Q")
        slots = (slot for slot in range(REGISTER_SLOTS) if mask >> slot & 1)
        yield from zip(slots, values, strict=True)
