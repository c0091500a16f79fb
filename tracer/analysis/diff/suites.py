"""Compares two test suites by the figures in their data directories."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from tracer.analysis.diff.pairing import pair_up
from tracer.analysis.diff.routines import source_name
from tracer.analysis.diff.sizes import SizeChange, Sizes
from tracer.analysis.report.figures import Figure, FunctionId, Local
from tracer.analysis.report.merge import Merged

_Copies = dict[FunctionId, list[Figure]]


class SuiteChange(NamedTuple):
    change: SizeChange
    gone: list[Local]
    """The large variables that only the left frame has, the largest first."""
    new: list[Local]


def suite_changes(left: Merged, right: Merged) -> Iterator[SuiteChange]:
    """Each function that a test of either side called."""
    old, new = _copies(left), _copies(right)
    same_compilers = {b.compiler for b in left.builds} == {b.compiler for b in right.builds}
    # A function may move to another file, but each test program has a `main` of its own.
    names = Counter(id.name for id in old) | Counter(id.name for id in new)
    keys = (lambda id: id), (lambda id: id.name if names[id.name] == 1 else id)
    for was, now in pair_up(list(old), list(new), *keys):
        before, after = old[was] if was else [], new[now] if now else []
        if (id := now or was) and (before or after):
            # The data does not list a function that a compiler has inlined everywhere.
            unmatched = not (before and after) and bool((was and now) or not same_compilers)
            change = SizeChange(id.name, id.file, _sizes(before), _sizes(after), unmatched)
            had, has = _variables(before), _variables(after)
            yield SuiteChange(change, list(had - has), list(has - had))


def _copies(suite: Merged) -> _Copies:
    """By every function of the sources, the figures of it and of its clones that were called."""
    copies: _Copies = defaultdict(list)
    for figure in suite.functions:
        copies[_in_source(figure.function)].append(figure)
    return {_in_source(id): [] for id in (*suite.inlined, *suite.never_ran)} | copies


def _in_source(id: FunctionId) -> FunctionId:
    return id._replace(name=source_name(id.name))


def _sizes(copies: list[Figure]) -> Sizes | None:
    if not copies:
        return None
    deepest = max(copies, key=lambda figure: figure.peak or 0)
    return Sizes(max(each.frame for each in copies), deepest.peak, shares=partial(_shares, deepest))


def _shares(figure: Figure) -> Counter[str]:
    shares = Counter[str]()
    for step in figure.path:
        shares[source_name(step.function.name)] += step.share * step.times
    return shares


def _variables(copies: list[Figure]) -> Counter[Local]:
    return Counter(max(copies, key=lambda figure: figure.frame).variables if copies else ())
