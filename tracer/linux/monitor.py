"""What the kernel asks of whoever runs the guest's instructions, and what it tells them."""

from typing import Protocol

from tracer.binary.elf import Image
from tracer.machine.stops import Stop

SYSCALL_VECTOR = 0x80


class Monitor(Protocol):
    """Runs the current thread, and hears of everything else that concerns a stack."""

    @property
    def steps(self) -> int:
        """Instructions run so far, by all threads."""

    def run(self, deadline: int) -> Stop:
        """Run from the CPU's PC, until `steps` has reached `deadline` at the latest.

        A limit or an unsupported instruction raises TracerError, which ends the run.
        """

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
