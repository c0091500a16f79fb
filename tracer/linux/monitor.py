"""What the kernel asks of whoever runs the guest's instructions, and what it tells them."""

from typing import NamedTuple, Protocol

from tracer.binary.elf import Image
from tracer.linux.fs.nodes import File
from tracer.linux.world import Outcome
from tracer.machine.cpu import Cpu
from tracer.machine.memory import Memory
from tracer.machine.stops import Stop

SYSCALL_VECTOR = 0x80

Heaps = tuple[tuple[int, int], ...]
"""The ranges from which `brk` and `mmap` have given memory."""


class Program(NamedTuple):
    """What a process is to run."""

    image: Image
    file: File
    path: str
    """As the guest named it."""
    arguments: tuple[str, ...]
    """With argv[0]."""
    environment: tuple[str, ...]
    user: bool


class Monitor(Protocol):
    """Runs the threads of one program in one process, and hears of all that concerns a stack.

    `thread_selected` comes first after any call to another process's monitor.
    """

    cpu: Cpu
    """Forked relatives take turns on one."""
    memory: Memory
    process: int
    """The number by which users know it."""

    @property
    def steps(self) -> int:
        """Instructions run so far, by all threads of all processes."""

    def run(self, deadline: int) -> Stop:
        """Run from the CPU's PC, until `steps` has reached `deadline` at the latest.

        A limit or an unsupported instruction raises TracerError, which ends the run.
        """

    def forked(self, memory: Memory, pid: int, thread: int, keeps_stack: bool) -> "Monitor":
        """Gives the child's, with its thread selected. `memory` may be the parent's own."""

    def replaced(self, program: Program, heaps: Heaps) -> "Monitor":
        """End as `ended` does, and give a monitor with a new CPU and empty memory."""

    def ended(self, outcome: Outcome, heaps: Heaps) -> None:
        """The process is over. Its memory and its CPU are freed, unless another has them."""

    def library_calls(self) -> list[str]:
        """The library functions that are running, from the innermost to the one that user code
        called."""

    def loaded(self, image: Image, bias: int, user: bool) -> None:
        """An ELF file is mapped, with `bias` added to its addresses; the program comes first."""

    def stack_created(self, kind: str, block: range, top: int) -> None:
        """A `main`, `thread` or `signal` stack is mapped and has its first contents.

        Frames lie below `top`. What is above it in the block is thread-local storage.
        """

    def thread_selected(self, thread: int) -> None:
        """The CPU now holds the registers of this thread, which may be new. The first is 0."""

    def thread_exited(self) -> None:
        """The current thread is over, and the process goes on."""

    def handler_entered(self) -> None:
        """The signal frame is written, and the CPU is at the start of the handler."""

    def handler_returned(self) -> None:
        """`sigreturn` has restored the registers."""

    def wrote_output(self, descriptor: int, data: bytes) -> None:
        """The guest wrote to its original standard output (1) or standard error (2)."""
