"""Limits on peaks and frames, held against a table of figures."""

import re
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from typing import NamedTuple

from tracer.analysis.report.figures import Figure, Table
from tracer.binary.names import spellings
from tracer.errors import UsageError
from tracer.text import parse_size


class Budget(NamedTuple):
    limit: int
    function: str | None = None
    """A name or a glob. None limits the peak of every thread or root."""
    is_frame: bool = False
    """Whether it limits the function's own frame and red zone, and not its peak."""

    @classmethod
    def parse(cls, text: str | int) -> "Budget":
        """`4096`, `8K`, `FUNCTION=BYTES` or `FUNCTION()=BYTES`."""
        subject, equals, size = map(str.strip, str(text).rpartition("="))
        is_call = subject.endswith("()") and not re.search(r"\boperator\(\)$", subject)
        function, limit = subject[:-2].strip() if is_call else subject, parse_size(size)
        if limit is None or (equals and not function):
            raise UsageError(
                f"{text!r} is not a budget",
                "Give a size such as 8K, 'parse()=4K' for a call, or parse=256 for a frame.",
            )
        return cls(limit, function or None, bool(function) and not is_call)

    def names(self, name: str) -> bool:
        """Whatever follows a dot is gcc's mark on a clone, such as `f.isra.0` or `f.avx2`."""
        is_clone = name.startswith(f"{self.function}.") and ".resolver" not in name
        return is_clone or self.function in spellings(name)

    def matches(self, name: str) -> bool:
        """As a glob. A C++ function's result and parameters count only if it has a parenthesis."""
        glob = self.function or ""
        forms = spellings(name) if "(" in glob or "(" not in name else spellings(name)[2:]
        return any(fnmatchcase(form, glob) for form in forms)

    def test_for(self, names: Iterable[str]) -> Callable[[str], bool]:
        """`operator*` and `f(char*)` are names if there are such functions, and otherwise globs."""
        is_glob = re.search(r"[*?\[]", self.function or "") and not any(map(self.names, names))
        return self.matches if is_glob else self.names


class Reading(NamedTuple):
    """A budget beside one figure."""

    budget: Budget
    figure: Figure | None
    """None if nothing that it names ran, which does not pass: nothing was measured."""

    @property
    def used(self) -> int | None:
        if self.figure is None:
            return None
        return self.figure.frame if self.budget.is_frame else self.figure.peak

    @property
    def is_open(self) -> bool:
        """Whether `used` is only the least that it may be."""
        figure = self.figure
        return bool(figure and (figure.is_dynamic if self.budget.is_frame else figure.is_open))

    @property
    def passed(self) -> bool:
        return self.used is not None and not self.is_open and self.used <= self.budget.limit


def readings(budget: Budget, table: Table) -> list[Reading]:
    """The worst first. Raises UsageError if the budget names nothing that could have a figure."""
    if found := measured(budget, table):
        return found
    name = budget.function or ""
    never_ran, inlined = ([f.name for f in each] for each in (table.never_ran, table.inlined))
    is_meant = budget.test_for([*never_ran, *inlined])
    if any(map(is_meant, inlined)):
        raise UsageError(
            f"there is a budget for {name!r}, which ran inlined and has no frame",
            "Give the budget to a function that calls it.",
        )
    if any(map(is_meant, never_ran)):
        return [Reading(budget, None)]
    from difflib import get_close_matches

    close = get_close_matches(name, [*(f.name for f in table.functions), *never_ran], n=1)
    raise UsageError(
        f"there is a budget for {name!r}, but the program has no such function",
        f"Did you mean {close[0]!r}?" if close else "It may have been inlined. --all lists them.",
    )


def measured(budget: Budget, table: Table) -> list[Reading]:
    """None if no figure is of a function that the budget names."""
    if budget.function is None:
        found = _worst_first(budget, table.roots)
        return [each for each in found if not each.passed] or found[:1] or [Reading(budget, None)]
    is_meant = budget.test_for(figure.name for figure in (*table.functions, *table.library))
    own = [figure for figure in table.functions if is_meant(figure.name)]
    if own or any(is_meant(function.name) for function in (*table.never_ran, *table.inlined)):
        return _worst_first(budget, own)
    return _worst_first(budget, (figure for figure in table.library if is_meant(figure.name)))


def _worst_first(budget: Budget, figures: Iterable[Figure]) -> list[Reading]:
    found = (Reading(budget, figure) for figure in figures)
    return sorted(found, key=lambda reading: (reading.passed, -(reading.used or 0)))
