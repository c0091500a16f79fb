"""What the compiled machine and its Python host tell each other. _model.pxd mirrors the enums."""

from dataclasses import dataclass
from enum import IntEnum, auto
from typing import NamedTuple

RAX, RSP, RBP = 0, 4, 5
XMM0, FLAGS, MEMORY, CONSTANT = 16, 32, 33, 34
"""A *place* is a general register's encoding, or one of these. CONSTANT also stands for none."""


class Action(IntEnum):
    """What an instruction does to pointers and to undefined bits."""

    OTHER = 0
    """Its results count as defined, and as no pointers."""
    MOVE = auto()
    EXTEND = auto()
    ADDRESS = auto()
    ADD = auto()
    SUB = auto()
    AND = auto()
    OR = auto()
    XOR = auto()
    SHL = auto()
    SHR = auto()
    SAR = auto()
    COMPUTE = auto()
    DIVIDE = auto()
    COMPARE = auto()
    TEST = auto()
    BRANCH = auto()
    JUMP = auto()
    CALL = auto()
    RETURN = auto()
    ENTER_FRAME = auto()
    LEAVE_FRAME = auto()


class Addressing(IntEnum):
    NO_ACCESS = 0
    EXPLICIT = 1
    STRING = 2
    """Through `rsi` and `rdi`, perhaps many times."""


class Style(IntEnum):
    """How far a function's instructions can be taken at their word."""

    UNOPTIMIZED = 0
    OPTIMIZED = 1
    """Or compiled without debug information."""
    ASSEMBLY = 2


class Reason(IntEnum):
    """Why the machine is suspicious. The host has the last word."""

    RETURN_ADDRESS = 0
    SAVED_REGISTER = auto()
    CANARY = auto()
    PAST_BOUNDS = auto()
    PREVENTED = auto()
    """A function of _FORTIFY_SOURCE ended the program, rather than overrun its destination."""
    STRAY_INDEX = auto()
    """Optimised code indexed from an array's start, and landed outside it."""
    ABOVE_FRAME = auto()
    BELOW_STACK = auto()
    DEAD = auto()
    UNDEFINED = auto()
    UNDEFINED_STORED = auto()
    """Undefined bits went to memory that is no stack."""
    UNBALANCED = auto()
    REMOVED_TWICE = auto()
    LEAK = auto()
    CLOBBERED = auto()
    MISALIGNED = auto()
    FAULT = auto()
    """SIGSEGV reached a handler, or the run ended."""


class FrameState(NamedTuple):
    function: int
    cfa: int
    sp: int
    bp: int
    fp: int
    """Where its frame pointer points; 0 if it has none."""
    pc: int
    """Its latest instruction; 0 for library code."""
    via: int
    birth: int
    saved: tuple[tuple[int, int], ...]
    """Each register that it has saved, and the address."""
    canary: int
    """Its address; 0 if it has none."""


class Access(NamedTuple):
    address: int
    old: int
    new: int
    size: int
    writes: bool

    @property
    def end(self) -> int:
        return self.address + self.size

    def laid_over(self, data: bytes, start: int, value: int) -> bytes:
        """`data`, which lies at `start`, with `value` where this access covers it."""
        covered = dict(enumerate(value.to_bytes(8, "little")[: self.size], self.address - start))
        return bytes(covered.get(offset, byte) for offset, byte in enumerate(data))


class Referent(NamedTuple):
    """What a pointer was derived from."""

    function: int
    frame: FrameState | None
    """None once that call has returned."""
    variable: int
    """An index into the function's `FunctionFacts.variables`, or -1."""
    start: int
    end: int
    """0 if only the frame is known."""


class Writer(NamedTuple):
    """Who last wrote a byte."""

    pc: int
    """0 for library code."""
    function: int
    """The library function, or the function whose variable the instruction wrote; or -1."""
    variable: int


@dataclass(frozen=True)
class Suspicion:
    reason: Reason
    pc: int
    """The user instruction: for what a library did, the call."""
    step: int
    thread: int
    frames: list[FrameState]
    """Innermost first."""
    library: int | None
    """The library function that user code had called."""
    access: Access
    referent: Referent | None
    writer: Writer | None
    detail: int
    """A register, an address or an amount, according to the reason."""
