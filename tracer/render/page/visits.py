"""Cuts a run into visits: stretches of one thread's instructions that belong to one line."""

from collections import defaultdict
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tracer.binary.dwarf.lines import Line
from tracer.binary.names import origin
from tracer.render.page.lockstep import Visit
from tracer.render.page.packing import NONE, Column
from tracer.render.page.tables import Tables
from tracer.trace.program import Program


class Stretch(NamedTuple):
    first: int
    last: int
    """Its moments."""
    line: Hashable
    functions: tuple[str, ...]
    """The inlined calls that it is in, innermost first, and last their host."""


class _Site(NamedTuple):
    """Where an instruction is in the source."""

    line: Hashable
    callers: tuple[Hashable, ...]
    """The line of each inlined call around it, outermost first."""
    functions: tuple[str, ...]


class Paths(dict[Hashable, int]):
    """Numbers each chain of calls by their lines, whether they were inlined or not."""

    def through(self, path: int, lines: tuple[Hashable, ...]) -> int:
        for line in lines:
            path = self.setdefault((path, line), len(self) + 1)
        return path


class Visits:
    """Both builds share `paths`. Unless they have the `same_source`, lines match by their text."""

    def __init__(self, tables: Tables, program: Program, paths: Paths, same_source: bool) -> None:
        self._program, self._paths, self._same_source = program, paths, same_source
        self._moments, self._calls = tables.moments, tables.calls
        self._names = [origin(function.name) for function in program.functions]
        code = tables.code.columns
        pcs = dict(
            zip(
                np.flatnonzero(code["runs"]).tolist(),
                code["address"][code["runs"] > 0].tolist(),
                strict=True,
            )
        )
        self._sites = {row: self._site(pc) for row, pc in pcs.items()}
        numbers: dict[_Site, int] = {}
        self._site_numbers, self._begins = np.zeros((2, len(code["runs"])), np.int64)
        for row, site in self._sites.items():
            self._site_numbers[row] = numbers.setdefault(site, len(numbers))
            self._begins[row] = self._begins_statement(pcs[row])
        self._call_paths = self._paths_of_calls()

    def of_thread(self, thread: int) -> tuple[list[Visit], list[Stretch]]:
        moments, calls = self._moments, self._calls
        steps = np.flatnonzero((moments["thread"] == thread) & (moments["between"] == 0))
        if not len(steps):
            return [], []
        rows, owners = moments["ran"][steps], moments["call"][steps - 1]
        differ = np.diff(self._site_numbers[rows]) | np.diff(owners)
        ends = np.append(np.flatnonzero(differ), len(steps) - 1)
        starts = np.append(0, ends[:-1] + 1)
        begins = np.maximum.reduceat(self._begins[rows], starts)
        lasts, rows, owners = steps[ends], rows[ends], owners[ends]
        tops = moments["call"][lasts]
        enters = (tops != NONE) & (calls["entered"][tops] == lasts)
        callees = np.where(enters & (calls["user"][tops] > 0), tops, NONE)
        leaves = calls["left"][owners] == lasts
        columns = steps[starts], self._past_libraries(lasts, enters), rows, owners, callees, leaves
        places, stretches, functions = list[Hashable](), [], calls["function"].tolist()
        for first, last, row, owner, callee, returns in zip(*map(_listed, columns), strict=True):
            site, path = self._sites[row], self._call_paths[owner]
            # Calls and returns match whatever their lines, so that both builds make them at once.
            if callee != NONE:
                places.append((self._call_paths[callee], "enters", self._names[functions[callee]]))
            elif returns:
                places.append((path, "leaves", self._names[functions[owner]]))
            else:
                places.append((self._paths.through(path, site.callers), site.line))
            stretches.append(Stretch(first, last, site.line, site.functions))
        counts = _counted(places, owners, rows, begins > 0, (callees != NONE) | leaves)
        return list(map(Visit, places, counts)), stretches

    def _past_libraries(self, lasts: Column, enters: Column) -> Column:
        """A line that ends with a library's call takes in that call, if it comes straight back."""
        moments = self._moments
        after = np.minimum(lasts + 1, len(moments["ran"]) - 1)
        returns = (moments["ran"][after] == moments["ran"][lasts]) & (moments["between"][after] > 0)
        is_own = moments["thread"][after] == moments["thread"][lasts]
        return np.where(enters & returns & is_own & (moments["next"][after] != NONE), after, lasts)

    def _paths_of_calls(self) -> list[int]:
        """A tail call counts as a call. What a library calls counts as called by its caller."""
        moments, calls, paths = self._moments, self._calls, list[int]()
        entered = calls["entered"]
        by_user = (entered > 0) & (moments["between"][entered] == 0)
        callers = np.where(by_user, moments["call"][entered - 1], calls["parent"])
        rows = np.where(by_user, moments["ran"][entered], NONE)
        for caller, row in zip(callers.tolist(), rows.tolist(), strict=True):
            path, site = 0 if caller == NONE else paths[caller], self._sites.get(row)
            paths.append(self._paths.through(path, (*site.callers, site.line)) if site else path)
        return paths

    def _site(self, pc: int) -> _Site:
        function = self._program.function_at(pc)
        if function is None or self._program.line_at(pc) is None:
            name = origin((self._program.name_at(pc) or "").partition("+")[0])
            return _Site(name, (), (name,))
        calls = self._program.source_calls(function, pc)
        line, *callers = (self._key(call.line) for call in calls)
        return _Site(line, tuple(reversed(callers)), tuple(origin(call.name) for call in calls))

    def _key(self, line: Line | None) -> Hashable:
        if line is None or self._same_source:
            return line
        text = self._program.source_lines(line.file)[line.line - 1 : line.line]
        return text[0].strip() if text else line

    def _begins_statement(self, pc: int) -> bool:
        module = self._program.module_at(pc)
        info, linked = self._program.debug_info(module), pc - (module.bias if module else 0)
        rows = info.line_rows(linked, linked + 1) if info else []
        return any(row.statement and row.line == rows[-1].line for row in rows)


def _listed(column: Column) -> list[int]:
    numbers: list[int] = column.tolist()
    return numbers


def _counted(
    places: list[Hashable],
    owners: Column,
    rows: Column,
    begins: NDArray[np.bool_],
    transfers: Column,
) -> list[bool]:
    """Which visits stand for one time at their place, since a line may run in several pieces.

    Outside loops, that is the last piece in each call. In a loop it is each piece at which the
    compiler says that a statement begins; or, if it says that of none, every piece.
    """
    _, kinds, times = np.unique(
        owners.astype(np.int64) << 32 | rows, return_inverse=True, return_counts=True
    )
    repeats, starts, counted = (times[kinds] > 1).tolist(), begins.tolist(), transfers.tolist()
    groups = defaultdict(list)
    for index, key in enumerate(zip(owners.tolist(), places, strict=True)):
        if not counted[index]:
            groups[key].append(index)
    for group in groups.values():
        in_loop = any(repeats[index] for index in group)
        for index in ([n for n in group if starts[n]] or group) if in_loop else group[-1:]:
            counted[index] = True
    return list(map(bool, counted))
