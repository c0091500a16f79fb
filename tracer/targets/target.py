"""What the rest of tracer may ask about an instruction set."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Literal

from tracer.arch import Arch
from tracer.targets.effects import Instruction, Memory

if TYPE_CHECKING:
    from tracer.binary.symbols import Symbols
    from tracer.targets.conventions import Convention, Habits
    from tracer.targets.interrupts import VectorTable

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
    builds_constants = False
    """Whether a large constant, such as a frame's size, is worked out in a register."""
    has_exact_unwind_tables = True
    """Whether compilers describe the stack pointer at every instruction."""
    stack_registers: tuple[str, ...] = ()
    """Special registers that hold a stack pointer. A write to one may switch stacks."""

    def __init__(self, arch: Arch) -> None:
        self.arch = arch

    @property
    def entry_sp(self) -> int:
        """The stack pointer at a function's first instruction, from its CFA."""
        return 0 if self.link_register else -self.arch.word

    @abstractmethod
    def lift(self, code: bytes, address: int) -> Instruction | None:
        """The first instruction of `code`; None if it is invalid."""

    def lifter(self, symbols: "Symbols") -> Callable[[int], Instruction | None] | None:
        """What lifts a file's instructions by address, where they depend on what surrounds them."""
        return None

    def is_part_of_callers(self, name: str) -> bool:
        """Whether a function is a helper that is lifted as an instruction of each caller."""
        return False

    def vector_table(self, symbols: "Symbols") -> "VectorTable | None":
        """That of a firmware image, where the processor itself calls the handlers."""
        return None

    def numbers_in(self, instructions: Iterable[Instruction]) -> set[int]:
        """Every word that a function may put together from halves, however far apart they lie."""
        return set()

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

    def without_addresses(self, text: str) -> str:
        """A disassembled instruction, less any address of a callee or a global that it has."""
        return text

    def register_part(self, name: str, size: int) -> str:
        """What the low `size` bytes of a register are called."""
        return name

    def thunk_register(self, code: bytes) -> str:
        """The register into which a function only copies its return address, if it is such."""
        return ""

    def scan(
        self, code: bytes, address: int, table: int | None, is_fixed: bool
    ) -> tuple[set[int], set[int]] | None:
        """The addresses that code may form and those that it may go to, if that takes no lifting.

        `table` is the global offset table, and `is_fixed` whether the code has a fixed address.
        """
        return None

    def selects(self, instruction: Instruction) -> bool:
        """Whether it either copies its last source or leaves its target, by the flags."""
        return False

    def kernel_entry(self, pointer: Memory) -> int:
        """The stack that a call through this word uses, if that is a way to make a system call."""
        return 0

    def trap_handlers(self, symbols: "Symbols") -> list[int]:
        """The functions that return from an interrupt, where no table lists them."""
        return []
