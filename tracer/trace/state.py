"""The stacks, frames and registers at one point of a run."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from tracer.arch import Arch
from tracer.record.events import Batch, Via
from tracer.record.recording import Function
from tracer.trace._replay import Replay
from tracer.trace.schema import slot_names

if TYPE_CHECKING:
    from tracer.trace._replay import Chain


@dataclass(frozen=True)
class OpenFrame:
    id: int
    function: Function
    cfa: int
    via: Via
    step: int
    """When it was entered."""
    caller_pc: int
    """Its parent's call, also where a tail call came between."""
    caller_sp: int = 0
    """Its parent's stack pointer: the CFA, unless a signal came between."""
    depth: int | None = None
    """The bytes from the outermost user call on its stack, if any, down to its CFA."""
    slot: int = 0
    """Its place in the replay, while it is open."""


class Reservation(NamedTuple):
    """Bytes that one instruction took by lowering the stack pointer, other than by a push."""

    pc: int
    step: int
    start: int
    end: int


class Waiting(NamedTuple):
    frames: list[OpenFrame]
    thread: int
    sp: int | None
    """None for a coroutine: the trace does not say where it left its stack."""
    pc: int
    """That of its last event."""


class State(Replay):
    """What the events so far amount to. `advance(batch, start, stop)` applies more of them.

    `thread`, `sp`, `pc` and `step` are those of the last event. With `memory`, `read` gives stack
    bytes; with `writers`, `last_write` also tells who wrote them.
    """

    def __init__(
        self,
        arch: Arch,
        functions: Sequence[Function],
        memory: bool = True,
        writers: bool = False,
        note_size: int = 0,
    ) -> None:
        super().__init__(arch.word, functions, memory, writers, note_size)
        self.arch = arch
        self.upcoming: tuple[int, int] | None = None
        """The thread and PC of the next event, where `Trace.state_at` stopped before one."""
        self.returned_handler: OpenFrame | None = None
        """Where `Trace.state_at` stopped just after a signal handler's return, that handler."""
        self._functions = functions
        self._slots = {name: number for number, name in enumerate(slot_names(arch)) if name}

    def apply(self, batch: Batch) -> None:
        self.advance(batch, 0, len(batch))

    def frames(self, thread: int | None = None) -> list[OpenFrame]:
        """A thread's open frames, outermost first; by default the running thread's."""
        return self._open(self.chain(self.thread if thread is None else thread))

    def innermost(self) -> OpenFrame:
        """The running frame, without the cost of listing the others."""
        return self._open(self.running())[0]

    def waiting(self) -> list[Waiting]:
        """Each thread and coroutine that is not running."""
        return [Waiting(self._open(each[0]), *each[1:]) for each in self.waiting_chains()]

    def waiting_frames(self) -> list[list[OpenFrame]]:
        return [each.frames for each in self.waiting()]

    def reservations(self, frame: OpenFrame, sp: int) -> list[Reservation]:
        """What an open frame has reserved and not given back, from the top down. Needs `memory`.

        `sp` is the frame's stack pointer: a `longjmp` gives bytes back with no event in the frame.
        """
        return [
            Reservation(pc, step, max(start, sp), end)
            for pc, step, start, end in self.reserved_by(frame.slot)
            if sp < end
        ]

    def register(self, name: str) -> int:
        """A register as last reported: at a user call or return, or before a user instruction.

        xmm0-7, st0 and st1 come whole. The stack pointer is always current.
        """
        if name == self.arch.sp:
            return self.sp
        high = self._slots.get(f"{name}_high")
        return self.register_slot(self._slots[name]) | (
            self.register_slot(high) << 64 if high else 0
        )

    def _open(self, chain: "Chain") -> list[OpenFrame]:
        return [
            OpenFrame(each[0], self._functions[each[1]], each[2], Via(each[3]), *each[4:])
            for each in chain
        ]
