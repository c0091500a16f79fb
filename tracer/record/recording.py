"""What is known of a run besides its events."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping
from dataclasses import dataclass, field

from tracer.binary.elf import DebugFiles, Image
from tracer.linux.world import Outcome
from tracer.notices import Notice
from tracer.record.extents import StackTable

INTERRUPTED = "tracer was interrupted"


@dataclass(frozen=True)
class Module:
    """An ELF file in the guest's memory. Its link-time addresses plus `bias` are the run's."""

    name: str
    bias: int
    start: int
    end: int
    user: bool
    data: bytes = b""
    """The whole file, if it is the user's."""
    debug_files: DebugFiles = ()
    """Likewise, the other files that hold its debug information."""

    @classmethod
    def of(cls, image: Image, bias: int, user: bool) -> "Module":
        start = bias + min(segment.address for segment in image.segments)
        end = bias + max(segment.address + segment.size for segment in image.segments)
        return cls(
            image.name, bias, start, end, user, image.data if user else b"", image.debug_files
        )


@dataclass(frozen=True)
class Function:
    """A function that was entered. An ENTER event holds its index."""

    name: str
    """As a source calls it: demangled, with any clone suffix such as `.isra.0`."""
    start: int
    end: int
    module: int | None
    """An index into `Catalog.modules`."""
    user: bool
    reach: int = 0
    """The farthest below its CFA that an instruction addressed the red zone; 0 if none did."""
    symbol: str = ""
    """The same, unless the C library's headers call another in its place: `__memcpy_chk`."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "symbol", self.symbol or self.name)


@dataclass(frozen=True)
class Catalog:
    """The code that has run. It grows as a run goes on, always ahead of the events."""

    functions: list[Function] = field(default_factory=list)
    """Their `reach` is filled in when the run ends."""
    modules: list[Module] = field(default_factory=list)
    """The program comes first."""
    code: dict[int, bytes] = field(default_factory=dict)
    """The blocks that ran outside the user's files, by address."""
    stacks: StackTable = field(default_factory=StackTable)
    ran: list[int] = field(default_factory=list)
    """The user code that ran, as the starts and ends of its ranges in order."""
    paths: dict[bytes, str] = field(default_factory=dict, compare=False, repr=False)
    """Where on the host each of the user's files lies, by its bytes. No trace stores this."""

    @property
    def has_user_code(self) -> bool:
        """Whether any has run."""
        return any(function.user for function in self.functions)

    def has_run(self, start: int, end: int) -> bool:
        """Whether any of a range of user code has."""
        index = bisect_right(self.ran, start)
        return start < end and (index % 2 == 1 or index < bisect_left(self.ran, end))

    def note_run(self, start: int, end: int) -> None:
        low, high = bisect_left(self.ran, start), bisect_right(self.ran, end)
        self.ran[low:high] = [start][low % 2 :] + [end][high % 2 :]


@dataclass(frozen=True)
class Recording:
    """How a run ended."""

    outcome: Outcome
    steps: int
    thread: int
    """The thread that ran last."""
    pc: int
    """Where that thread stopped: at the instruction itself after a fault."""
    registers: Mapping[str, int]
    """Its general registers at that moment."""
    notices: tuple[Notice, ...]
    """What tracer changed in the run, and what else the user should know."""
    heaps: tuple[tuple[int, int], ...] = ()
    """The ranges from which `brk` and `mmap` gave memory: they tell pointers from numbers."""

    @property
    def notes(self) -> tuple[str, ...]:
        """The notices, in words."""
        return tuple(map(str, self.notices))

    @property
    def interrupted(self) -> bool:
        """Whether tracer itself got the signal that ended the run."""
        return self.outcome.message == INTERRUPTED


def is_thunk(function: Function) -> bool:
    """Whether it only hands position-independent i386 code its own address."""
    return "get_pc_thunk." in function.name
