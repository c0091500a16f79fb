"""What the rest of tracer may ask about an instruction set."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from tracer.arch import Arch
from tracer.targets.effects import Instruction

if TYPE_CHECKING:
    from tracer.targets.conventions import Convention, Habits

Syntax = Literal["att", "intel"]


class Target(ABC):
    longest_instruction: int
    link_register = ""
    """Where a call leaves its return address. With none, the call pushes it."""
    vector_registers: tuple[str, ...] = ()
    vector_bytes = 16
    extended_registers: tuple[str, ...] = ()
    """Those that hold every floating-point number in 80 bits."""
    result_registers: tuple[str, ...] = ()
    """Those of an integer, then that of a floating-point number."""
    second_result_registers: tuple[str, ...] = ()
    """Those of the rest of a result that takes two."""
    canary: int | None = None
    """The offset of the stack protector's value in the thread's own block."""
    callees_pop = False
    """Whether a callee may remove arguments, so that a call alone does not tell where sp ends."""
    call_alignment = 16

    def __init__(self, arch: Arch) -> None:
        self.arch = arch

    @property
    def entry_sp(self) -> int:
        """The stack pointer at a function's first instruction, from its CFA."""
        return 0 if self.link_register else -self.arch.word

    @abstractmethod
    def lift(self, code: bytes, address: int) -> Instruction | None:
        """The first instruction of `code`; None if it is invalid."""

    @abstractmethod
    def disassemble(
        self, code: bytes, address: int, syntax: Syntax = "att", count: int = 0
    ) -> list[tuple[int, int, str]]:
        """The address, size and text of each instruction, up to the first that is invalid."""

    @abstractmethod
    def conventions(self) -> "Sequence[Convention]":
        """Every calling convention. The first is the system's own."""

    @abstractmethod
    def fitting_conventions(self, habits: "Habits") -> list[str]:
        """The names of those that agree with what a function's code does."""

    @abstractmethod
    def direct_calls(self, code: bytes, address: int, callee: int) -> list[int]:
        """Where some code, which lies at `address`, may call a function."""

    def register_part(self, name: str, size: int) -> str:
        """What the low `size` bytes of a register are called."""
        return name

    def thunk_register(self, code: bytes) -> str:
        """The register into which a function only copies its return address, if it is such."""
        return ""
