"""What a run did to its frames, by instruction rather than by event.

Offsets are steady, as in the model of a function. A `Shape` puts back what they leave out.
"""

from collections import defaultdict
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple, Protocol

from tracer.analysis.layout._sites import SiteTable
from tracer.code.body import PROBED_PAGE
from tracer.record.events import Batch
from tracer.record.recording import Function
from tracer.trace.program import Program


class Act(IntEnum):
    STORE = 1
    PUSH = 2
    LEND = 3
    """A callee or the kernel wrote into the frame, during this call or system call."""
    MOVE = 4
    CALL = 5


class Motion(IntEnum):
    """How an instruction moves the stack pointer."""

    FIXED = 0
    REALIGNS = 1
    ALLOCATES = 2


class Site(NamedTuple):
    """One instruction of one function, over all its calls. Offsets are steady."""

    function: int
    act: Act
    pc: int
    other: int
    """The callee's index for a CALL, and the writing instruction for a LEND."""
    order: int
    """Sites count up as they first run."""
    low: int
    high: int
    """The writes fell in `low <= offset < high`. A MOVE went from `high` to `low`."""
    sp: int
    """The stack pointer after it first ran; for a CALL, the callee's CFA."""
    motion: Motion
    under_dynamic: bool
    """Whether it wrote below memory that was allocated at run time."""
    allocated: int
    """For a MOVE, the most that was allocated at run time just after it."""


class Shape(NamedTuple):
    """What sets one call's frame apart from another's."""

    size: int
    realigned_at: int = 0
    gap: int = 0
    dynamic_top: int = 0
    dynamic_size: int = 0

    def actual(self, offset: int, under_dynamic: bool = False) -> int:
        """Where a steady offset lies in this call."""
        gap = self.gap if offset < self.realigned_at else 0
        return offset - gap - (self.dynamic_size if under_dynamic else 0)


class Tally(NamedTuple):
    calls: int
    writes: int
    largest: Shape


class Evidence(Protocol):
    """What functions do to their frames: a run's `Survey`, or a `Prediction` from the models."""

    predicted: bool
    functions: list[Function]
    """What the indexes here and in the sites refer to."""

    def called(self) -> list[Function]: ...
    def tally(self, function: int) -> Tally: ...
    def sites(self, function: int) -> list[Site]: ...


class Survey:
    """A fold. Ask for its results once the whole run has been fed."""

    predicted = False

    def __init__(self, program: Program) -> None:
        self._program, self.functions = program, program.functions
        self._table = SiteTable(program, self._motion_and_carried)

    def feed(self, batch: Batch) -> None:
        self._table.feed(batch)

    def called(self) -> list[Function]:
        return [f for index, f in enumerate(self.functions) if f.user and self.tally(index).calls]

    def tally(self, function: int) -> Tally:
        fields = self._table.tally(function)
        return Tally(fields["calls"], fields["writes"], Shape(**fields["largest"]))

    def sites(self, function: int) -> list[Site]:
        """In address order. A `call` is a CALL alone, and not a PUSH as well."""
        sites = self._sites[function]
        calls = {site.pc for site in sites if site.act == Act.CALL}
        return [site for site in sites if not (site.act == Act.PUSH and site.pc in calls)]

    @cached_property
    def _sites(self) -> dict[int, list[Site]]:
        sites = defaultdict(list)
        for fields in sorted(self._table.sites(), key=lambda site: (site["pc"], site["order"])):
            sites[fields["function"]].append(Site(**fields))
        return sites

    def _motion_and_carried(self, pc: int) -> tuple[Motion, int]:
        """Also how much of what was reserved before realigning moves down with sp."""
        code = self._program.code_at(pc)
        instruction = code.instruction_at(pc)
        change = instruction.adds_to(code.arch.sp) if instruction else 0
        # Most moves are plain, and need no model of their function.
        if not instruction or instruction.pops or (change is not None and change > -PROBED_PAGE):
            return Motion.FIXED, 0
        model = code.function_holding(pc)
        if (realignment := model.realignment) and realignment.pc == pc:
            return Motion.REALIGNS, realignment.top - realignment.start
        return Motion.ALLOCATES if change is None or pc in model.allocations else Motion.FIXED, 0
