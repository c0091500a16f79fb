"""What a comparison of two runs holds."""

from dataclasses import dataclass, field
from typing import Any, Literal

from tracer.analysis.layout.model import Layout
from tracer.linux.world import Outcome
from tracer.trace.program import Program

Status = Literal["same", "changed", "inlined", "not_called", "added", "removed"]
Fate = Literal["stack", "register", "constant", "computed", "gone"]

FATES: tuple[Fate, ...] = ("stack", "register", "constant", "computed", "gone")
"""A variable's fate is the first of these that holds anywhere in its function."""


@dataclass(frozen=True)
class Home:
    """Where a variable lives in one build."""

    fate: Fate
    text: str
    """`[ebp-4]`, `eax`, `always 8`."""
    declaration: str
    line: int
    offset: int | None = None
    """On the stack, its first place in `host`'s layout."""
    registers: tuple[str, ...] = ()
    host: str = ""
    """The function whose frame that is: another, if its own was inlined."""


@dataclass(frozen=True)
class VariableDiff:
    """A side is None if it has no such variable, or no debug information."""

    name: str
    left: Home | None
    right: Home | None

    @property
    def declaration(self) -> str:
        home = self.right or self.left
        return home.declaration if home else self.name

    @property
    def fates(self) -> tuple[Fate | None, Fate | None]:
        return self.left.fate if self.left else None, self.right.fate if self.right else None

    def to_json(self) -> dict[str, Any]:
        left, right = self.fates
        places = {
            f"{side}_place": home.text if home else None
            for side, home in (("left", self.left), ("right", self.right))
        }
        return {"name": self.name, "left": left, "right": right, **places}


@dataclass(frozen=True)
class Frame:
    """A function's calls in one run."""

    layouts: tuple[Layout, ...] = field(repr=False)
    """Those of the function and of its clones that ran, the largest first."""
    inlined: tuple[str, ...]
    """The functions that were inlined into it."""

    @property
    def layout(self) -> Layout:
        return self.layouts[0]

    @property
    def calls(self) -> int:
        return sum(layout.calls for layout in self.layouts)

    @property
    def writes(self) -> int:
        return sum(layout.writes for layout in self.layouts)

    def __repr__(self) -> str:
        return f"<Frame of {self.layout.name!r}: {self.layout.size:,} bytes>"


@dataclass(frozen=True)
class FunctionDiff:
    """A function that at least one of the runs called. A side that did not call it is None."""

    name: str
    """As in the source: `f`, even where `f.isra.0` ran."""
    file: str
    status: Status
    summary: str
    """What happened to it; if a side did not call it, what became of it there."""
    left: Frame | None
    right: Frame | None
    variables: tuple[VariableDiff, ...] = field(repr=False)
    hosts: tuple[str, ...] = ()
    """The functions that it was inlined into, on the side that did not call it."""
    optimised_out: bool = False
    """Whether it is the optimiser's doing that a side did not call it."""

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "file": self.file or None,
            "status": self.status,
            "summary": self.summary,
            "left": _frame_json(self.left),
            "right": _frame_json(self.right),
            "hosts": list(self.hosts),
            "variables": [variable.to_json() for variable in self.variables],
        }


@dataclass(frozen=True)
class Build:
    """One side's run as a whole."""

    label: str
    """What sets it apart from the other: `-O1`, `clang`, `old.c`."""
    peak: int
    calls: int
    writes: int
    """Like `calls`, those of user functions."""
    outcome: Outcome
    program: Program = field(repr=False)

    def to_json(self) -> dict[str, Any]:
        header = self.program.header
        return {
            "label": self.label,
            "arch": header.arch.name,
            "compiler": header.compiler,
            "flags": list(header.flags),
            "peak": self.peak,
            "calls": self.calls,
            "writes": self.writes,
            "status": self.outcome.status,
        }


@dataclass(frozen=True)
class Comparison:
    left: Build
    right: Build
    functions: tuple[FunctionDiff, ...]
    """In the order of their first calls."""
    outputs_differ: bool
    """In stdout, stderr or the exit status."""
    notes: tuple[str, ...]
    """Sentences. What they quote of the program stands in backticks."""

    def __getitem__(self, name: str) -> FunctionDiff:
        for function in self.functions:
            if function.name == name:
                return function
        raise KeyError(name)

    def to_json(self) -> dict[str, Any]:
        return {
            "left": self.left.to_json(),
            "right": self.right.to_json(),
            "outputs_differ": self.outputs_differ,
            "notes": list(self.notes),
            "functions": [function.to_json() for function in self.functions],
        }


def _frame_json(frame: Frame | None) -> dict[str, Any] | None:
    if frame is None:
        return None
    largest, *others = (layout.to_json() | {"writes": layout.writes} for layout in frame.layouts)
    return largest | {"inlined": list(frame.inlined), "other_copies": others}
