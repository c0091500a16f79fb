"""What the shadow machine finds. _model.pxd mirrors the enums."""

from dataclasses import dataclass
from enum import IntEnum, auto
from typing import TYPE_CHECKING, NamedTuple

from tracer.record.extents import Extent
from tracer.record.recording import Function

if TYPE_CHECKING:
    from tracer.analysis.addresses import Description
    from tracer.analysis.layout.model import Label
    from tracer.binary.dwarf.functions import Variable


class Style(IntEnum):
    """How far a function's instructions can be taken at their word."""

    UNOPTIMIZED = 0
    OPTIMIZED = 1
    """Or compiled without debug information."""
    ASSEMBLY = 2


class Reason(IntEnum):
    """What went wrong. The remarks say what a bug's `detail` then is."""

    RETURN_ADDRESS = 0  # for these three, the slot's address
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
    DEAD_JUMP = auto()
    OUT_OF_SCOPE = auto()
    RED_ZONE = auto()
    STALE_REGISTER = auto()  # the register's number
    UNDEFINED = auto()  # the instruction that uses the value, or 0
    UNDEFINED_STORED = auto()  # the address, on no stack, to which the value went
    UNBALANCED = auto()  # the instruction before the return
    REMOVED_TWICE = auto()  # the bytes
    LEAK = auto()  # the bytes that each round loses
    CLOBBERED = auto()  # the register's number
    MISALIGNED = auto()
    MISALIGNED_ACCESS = auto()
    OVERFLOW = auto()  # for these three, the stack pointer
    HANDLED_FAULT = auto()
    END = auto()
    """A thread ends. This and a handled fault are no bugs, but may turn out to show one."""


class FrameState(NamedTuple):
    function: Function
    id: int
    slot: int
    via: int
    birth: int
    cfa: int
    sp: int
    fp: int
    """Where its frame pointer points; 0 if it has none."""
    pc: int
    """Its latest instruction; 0 for library code."""
    saved: dict[int, int]
    """By address, the number of each register that it has saved."""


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

    function: Function
    frame: FrameState | None
    """None once that call has returned."""
    variable: "Variable | None"
    base: int
    """Where the variable starts. `start` and `end` may be those of a member."""
    start: int
    end: int
    """0 if only the frame is known."""


class Writer(NamedTuple):
    """Who last wrote a byte."""

    pc: int
    """0 for library code."""
    function: Function | None
    """The library function, or the function whose variable the instruction wrote."""
    variable: "Variable | None"


class Held(NamedTuple):
    """Some bytes of a frame. Of a large object, only the first values are kept."""

    start: int
    size: int
    label: "Label | None"
    before: bytes
    """As they were before the bug's write."""
    data: bytes
    written: bytes
    """1 for each byte that the frame's call has written."""


class Contents(NamedTuple):
    frame: FrameState
    held: tuple[Held, ...]
    """From high addresses down."""

    def at(self, address: int) -> Held | None:
        return next((each for each in self.held if 0 <= address - each.start < each.size), None)


class Exhaustion(NamedTuple):
    """What used up a stack: one large frame, a recursion, or just many calls."""

    stack: Extent
    calls: int
    """Those of the recursive function; otherwise all that are open."""
    size: int = 0
    """That of the large frame, or of each recursive call."""
    large: FrameState | None = None
    variable: "Variable | None" = None
    """What makes that frame large."""
    recursive: Function | None = None


@dataclass(frozen=True)
class Bug:
    """The first time that an instruction went wrong for one reason."""

    reason: Reason
    pc: int
    """The user instruction: for what a library did, the call."""
    step: int
    thread: int
    frames: list[FrameState]
    """Innermost first."""
    library: Function | None
    """The library function that user code had called."""
    access: Access
    referent: Referent | None
    writer: Writer | None
    detail: int
    other_pc: int = 0
    """The read of what a push or call overwrote, or the call that changed a register."""
    count: int = 1
    process: int = 0
    victim: "Description | None" = None
    """What lay at `address`."""
    block: "Label | None" = None
    """The referent, if it was allocated at run time."""
    contents: Contents | None = None
    exhaustion: Exhaustion | None = None

    @property
    def users(self) -> list[FrameState]:
        return [frame for frame in self.frames if frame.function.user]

    @property
    def address(self) -> int:
        """The first byte that should not have been accessed."""
        address, referent = self.access.address, self.referent
        overruns = self.reason == Reason.PAST_BOUNDS and referent and address >= referent.start
        return max(address, referent.end) if overruns and referent else address
