"""The rows that a comparison is shown in, whatever the medium."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from tracer.analysis.diff.model import CalledFunction, Home, VariableDiff
from tracer.render.diff.comparison import Build, Comparison, FunctionDiff, home_text
from tracer.render.diff.labels import listed
from tracer.render.diff.reasons import UNNAMED_ROLES, unnamed_bytes
from tracer.render.names import slot_text
from tracer.text import counted

NOTHING = "-"
_NONE = "none"


class Row(NamedTuple):
    label: str
    left: str
    right: str


@dataclass(frozen=True)
class Table:
    head: Row
    rows: list[Row]


def tables(comparison: Comparison, labelled: bool = True) -> Iterator[Table]:
    """One for each function that is not the same in both runs, and then one for the totals.

    Unless `labelled`, only a first table, with no rows, says which side is which.
    """
    labels = comparison.left.label, comparison.right.label
    if not labelled:
        yield Table(Row("", *labels), [])
    namesakes = Counter(function.name for function in comparison.functions)
    has_programs = len({pair.program for pair in comparison.pairs}) > 1
    for pair, function in zip(comparison.pairs, comparison.functions, strict=True):
        if not is_identical(function):
            places = [function.file * (namesakes[function.name] > 1), pair.program * has_programs]
            remarks = list(filter(None, [*places, "never ran" * (comparison.ran and not pair.ran)]))
            title = function.name + f" ({', '.join(remarks)})" * bool(remarks)
            sizes = (_size(function, frame) for frame in (function.left, function.right))
            heads = map("{}: {}".format, labels, sizes) if labelled else sizes
            yield Table(Row(title, *heads), list(_rows(function)))
    if comparison.ran:
        totals = zip(_TOTALS, _totals(comparison.left), _totals(comparison.right), strict=True)
        yield Table(Row("whole run", *labels), [Row(*cells) for cells in totals])


def closing_notes(comparison: Comparison, advice: str) -> Iterator[str]:
    """`advice` tells how to keep calls that the optimiser took out."""
    for idle, words in (False, "The same in both"), (True, "The same, and never ran"):
        same = filter(is_identical, comparison.functions)
        if identical := [f.name for f in same if (f.ran != comparison.ran) == idle]:
            yield f"{words}: {', '.join(identical)}."
    if lost := tuple(f.name for f in comparison.functions if f.optimised_out):
        frames = "there is no frame" if len(lost) == 1 else "there are no frames"
        yield f"The optimiser left no call of {listed(lost)}, so {frames} to compare. {advice}"
    sides = (
        side for f in comparison.functions if not is_identical(f) for side in (f.left, f.right)
    )
    if any(side and side.layout.has_moving_places for side in sides):
        yield "Places count from the stack pointer as the prologue leaves it, before any push."
    yield from comparison.notes


def is_identical(function: FunctionDiff) -> bool:
    """Whether it has the same frame, and used it as often."""
    counts = {frame and (frame.calls, frame.writes) for frame in (function.left, function.right)}
    return function.status == "same" and len(counts) == 1


_TOTALS = "peak", "user calls", "user stack writes"


def _totals(build: Build) -> tuple[str, str, str]:
    return counted(build.peak or 0, "byte"), f"{build.calls:,}", f"{build.writes:,}"


def _size(function: FunctionDiff, frame: CalledFunction | None) -> str:
    if frame is None:
        return function.summary
    return counted(frame.layout.size, "byte") + " or more" * frame.layout.grows


def _rows(function: FunctionDiff) -> Iterator[Row]:
    frames = function.left, function.right

    def row(label: str, cell: Callable[[CalledFunction], str], usual: str = _NONE) -> Iterator[Row]:
        """Left out where no frame has anything but the usual."""
        cells = [cell(frame) or _NONE if frame else NOTHING for frame in frames]
        if set(cells) - {usual, NOTHING}:
            yield Row(label, *cells)

    yield from row("runs as", _copies, usual=function.name)
    if len({frame.layout.convention for frame in frames if frame}) > 1:
        yield from row("convention", lambda frame: frame.layout.convention)
    yield from row("frame pointer", lambda f: f.layout.arch.fp * f.layout.frame_pointer, usual="")
    yield from row("saved registers", lambda frame: ", ".join(frame.layout.saved_registers))
    yield from row("red zone", lambda frame: _bytes(frame.layout.red_zone))
    yield from row("inlined here", lambda frame: ", ".join(frame.inlined))
    is_idle = function.status == "not_called" and function.ran
    if is_idle and any(map(_lives_on_both_sides, function.variables)):
        yield Row("its own code", *("ran" if frame else "never ran" for frame in frames))
    namesakes = Counter(variable.name for variable in function.variables)
    for variable in function.variables:
        label, *cells = _variable(function, variable)
        if namesakes[variable.name] > 1 and (home := variable.right or variable.left):
            label += f", line {home.line}"
        yield Row(label, *cells)
    guests = [_guests(frame) if frame else {} for frame in frames]
    for guest in guests[0] | guests[1]:
        yield Row(guest, *(places.get(guest, NOTHING) for places in guests))
    totals = [unnamed_bytes(frame.layout) if frame else None for frame in frames]
    for role, words in UNNAMED_ROLES.items():
        if role != "return_address" and any(total and total[role] for total in totals):
            yield Row(words, *(_bytes(t[role]) or _NONE if t else NOTHING for t in totals))
    if function.ran:
        yield from row("calls", lambda frame: f"{frame.calls:,}", usual="1")
        yield from row("stack writes", lambda frame: f"{frame.writes:,}")


def _copies(frame: CalledFunction) -> str:
    if len(frame.layouts) == 1:
        # A nested function's symbol has a number, and is no clone for that.
        return re.sub(r"^(\w+)\.\d+$", r"\1", frame.layout.name)
    return ", ".join(f"{layout.name} ({layout.size:,} bytes)" for layout in frame.layouts)


def _bytes(count: int) -> str:
    return counted(count, "byte") if count else ""


def _lives_on_both_sides(variable: VariableDiff) -> bool:
    return not {None, "gone"} & set(variable.fates)


def _variable(function: FunctionDiff, variable: VariableDiff) -> Row:
    def cell(home: Home | None, frame: CalledFunction | None) -> str:
        if home is None:
            return NOTHING
        text = home_text(home)
        if frame is None and function.hosts and home.fate == "stack":
            text += f" in {home.host}"
        return text if home.declaration == variable.declaration else f"{text} as {home.declaration}"

    left, right = cell(variable.left, function.left), cell(variable.right, function.right)
    return Row(variable.declaration, left, right)


def _guests(frame: CalledFunction) -> dict[str, str]:
    """The places of the variables that inlined calls keep in this frame."""
    return {
        slot_text(slot): frame.layout.place(slot.offset)
        for slot in frame.layout.slots
        if slot.variable and slot.variable.inlined
    }
