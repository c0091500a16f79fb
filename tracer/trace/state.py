"""The stacks, frames and registers at one point of a run."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from tracer.arch import Arch
from tracer.record.events import Batch, Via
from tracer.record.recording import Function
from tracer.trace._replay import Replayer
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


class State(Replayer):
    """What the events so far amount to. `advance(batch, start, stop)` applies more of them.

    `thread`, `sp`, `pc` and `step` are those of the last event. With `memory`, `read` gives stack
    bytes; with `writers`, `last_write` also tells who wrote them.
    """

    def __init__(
        self, arch: Arch, functions: Sequence[Function], memory: bool = True, writers: bool = False
    ) -> None:
        super().__init__(arch.word, functions, memory, writers)
        self.arch = arch
        self.upcoming: tuple[int, int] | None = None
        """The thread and PC of the next event, where `Trace.state_at` stopped before one."""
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

    def waiting_frames(self) -> list[list[OpenFrame]]:
        """The open frames of each thread and coroutine that is not running."""
        return [self._open(chain) for chain in self.waiting_chains()]

    def register(self, name: str) -> int:
        """A register as last reported: at a user call or return, or before a user instruction.

        xmm0-7, st0 and st1 come whole. The stack pointer is always current.
        """
        if name == self.arch.sp:
            return self.sp
        high = self._slots.get(f"{name}_high")
        return self.slot(self._slots[name]) | (self.slot(high) << 64 if high else 0)

    def _open(self, chain: "Chain") -> list[OpenFrame]:
        return [
            OpenFrame(id, self._functions[function], cfa, Via(via), step, pc, sp)
            for id, function, cfa, via, step, pc, sp in chain
        ]
