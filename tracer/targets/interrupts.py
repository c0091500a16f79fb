"""What a processor does to the stack by itself, as far as a firmware image tells."""

from typing import NamedTuple


class Handler(NamedTuple):
    """An entry of the vector table."""

    number: int
    exception: str
    """As the architecture calls it: `Reset`, `HardFault`, `SysTick`, `IRQ3`."""
    address: int
    priority: int | None = None
    """Where the architecture fixes it. Those are below 0, and so outrank all that can be set."""

    @property
    def is_reset(self) -> bool:
        """It starts on an empty stack, with no exception frame."""
        return self.exception == "Reset"


class ExceptionFrame(NamedTuple):
    """The most bytes that the processor pushes before it enters a handler."""

    registers: int
    alignment: int
    floating_point: int = 0
    security: int = 0
    """What secure code hides from a handler that is not secure."""

    @property
    def size(self) -> int:
        return sum(self)


class VectorTable(NamedTuple):
    address: int
    initial_sp: int
    handlers: tuple[Handler, ...]
    """Several may share a function. Empty and reserved entries are left out."""
    frame: ExceptionFrame
