"""Lets an analysis look at the guest, and change it, as calls of some functions begin and end."""

from mmap import PROT_READ
from typing import NamedTuple, Protocol

from tracer.machine.cpu import Cpu
from tracer.machine.memory import Memory
from tracer.record.events import Via
from tracer.record.recording import Function


class Cell(NamedTuple):
    """Some bytes of memory, or of a register if one is named."""

    register: str
    start: int
    size: int


class Paused(NamedTuple):
    """The guest between two instructions. What is changed here makes no event."""

    execution: int
    thread: int
    steps: int
    floor: int
    """The lowest address of the stack that the thread runs on."""
    cpu: Cpu
    memory: Memory

    def read(self, cell: Cell) -> bytes | None:
        """None for memory that the guest cannot read, or a register that is out of reach."""
        if cell.register:
            whole = self._register(cell.register)[cell.start : cell.start + cell.size]
            return bytes(whole) if len(whole) == cell.size else None
        readable = self.memory.allows(cell.start, cell.size, PROT_READ)
        return self.memory.peek(cell.start, cell.size) if readable else None

    def write(self, cell: Cell, data: bytes) -> None:
        """To a cell that can be read, even if the guest may not write it."""
        if cell.register:
            self._register(cell.register)[cell.start : cell.start + cell.size] = data
        else:
            self.memory.poke(cell.start, data)

    def _register(self, name: str) -> memoryview:
        state, arch = self.cpu.state, self.cpu.arch
        if name in arch.registers:
            return memoryview(state.regs).cast("B")[8 * arch.registers.index(name) :][: arch.word]
        if name.startswith("xmm"):
            return memoryview(state.xmm[int(name[3:])]).cast("B")[:16]
        return memoryview(b"")


class Probe(Protocol):
    """An error that it raises ends the run."""

    def wants(self, function: Function) -> bool: ...

    def entered(self, guest: Paused, function: Function) -> bool:
        """At a first instruction, which a loop may reach again. Gives whether to call `left`."""

    def spawned(self, thread: int) -> None:
        """The thread has started another, or a process."""

    def left(self, guest: Paused, cfa: int, via: Via) -> None:
        """The call has ended, with any tail calls. Frames that hold a stack are reported too."""
