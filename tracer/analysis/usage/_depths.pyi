from collections.abc import Callable
from typing import Protocol, TypeAlias, TypeVar, final, type_check_only

from tracer.record.events import Batch
from tracer.trace.program import Program

_T = TypeVar("_T")

Link: TypeAlias = tuple[int, int, Link] | None
"""A frame's function and CFA, and its caller's link; None above the first on its stack."""
DeepCall: TypeAlias = tuple[int, int, int, int, int, Link, int]
"""The depth of a frame's CFA, its size, its id, the steps that enter and leave it, its path, and
the end of its stack."""

@type_check_only
class Host(Protocol):
    """Hears of each call that may be its function's deepest in a thread."""

    def group_of(self, stack: int, step: int) -> int:
        """A small number, which the stacks that are measured together share."""
    def note_start(self, thread: int, function: int) -> None:
        """An outermost user function is entered. It may not be the thread's first."""
    def note_process(self, thread: int, function: int, depth: int, size: int) -> None: ...
    def note_call(self, thread: int, group: int, function: int, call: DeepCall) -> None: ...

@final
class Depths:
    def __init__(self, program: Program, host: Host) -> None: ...
    def feed(self, batch: Batch) -> None: ...
    def tally(self, function: int) -> tuple[int, int, int]:
        """A function's calls, the size of the largest, and the most that were open on one stack."""
    def calls(self) -> list[tuple[int, int, bool]]:
        """Each caller and callee, and whether the call was a tail call."""
    def peaks(self, reaches: list[int]) -> dict[int, tuple[int, int, Link]]:
        """By function, its peak, how far below its CFA the deepest frame's lay, and that frame."""

def path_of(link: Link, top: int, below: int, describe: Callable[[int, int], _T]) -> tuple[_T, ...]:
    """Each frame from the CFA `top` down, by its function and bytes. The last reaches `below`."""
