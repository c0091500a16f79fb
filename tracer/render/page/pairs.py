"""What the page of two builds adds to each one's own tables."""

from collections import Counter
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from tracer.analysis.diff.model import Home
from tracer.binary.names import origin
from tracer.render.diff.comparison import Comparison, FunctionDiff, home_text
from tracer.render.page.lockstep import align
from tracer.render.page.packing import NONE, Columns, Stop, Table
from tracer.render.page.tables import Tables
from tracer.text import printable
from tracer.trace.program import Program


class Visit(NamedTuple):
    """A stretch of instructions that belong to one line."""

    moment: int
    """Just after the last of them."""
    line: Hashable
    function: str
    nth: int
    """Which call of the function it is in."""


def stops_of(comparison: Comparison, left: Tables, right: Tables) -> Columns:
    """Each build's moment at each stop. Bit 0 of `sides` says that the left moved, 1 the right."""
    programs = comparison.left.program, comparison.right.program
    same_source = programs[0].header.digests == programs[1].header.digests
    visits = [_visits(t, p, same_source) for t, p in zip((left, right), programs, strict=True)]
    # Where both made the same calls, a line matches only within the same call.
    compared = comparison.functions
    twins = {f.name for f in compared if f.left and f.right and f.left.calls == f.right.calls}
    hosts = {host for f in compared for host in f.hosts}
    alike = {name for name in twins if name not in hosts}
    keys = [[(v.line, v.nth if v.function in alike else 0) for v in side] for side in visits]
    numbers = {function.name: number for number, function in enumerate(compared)}
    table, moments = Table("left", "right", "sides", "function"), [0, 0]
    for pair in align(*keys):
        ran = [(side, visits[side][n]) for side, n in enumerate(pair) if n is not None]
        for side, visit in ran:
            moments[side] = visit.moment
        sides = sum(1 << side for side, _ in ran)
        # An inlined function has its own name only in the build that called it.
        names = [visit.function for _, visit in ran]
        name = next((name for name in names if name not in hosts), names[0])
        table.add([*moments, sides, numbers.get(name, NONE)])
    return table.columns()


def function_json(function: FunctionDiff) -> dict[str, object]:
    variables = [
        {
            "declaration": printable(variable.declaration),
            "homes": [_home_json(variable.left), _home_json(variable.right)],
        }
        for variable in function.variables
    ]
    name, summary = printable(function.name), printable(function.summary.replace("`", ""))
    return {"name": name, "summary": summary, "variables": variables}


def _home_json(home: Home | None) -> dict[str, object] | None:
    if home is None:
        return None
    host = printable(home.host)
    return {
        "fate": home.fate,
        "text": printable(home_text(home)),
        "host": host,
        "offset": home.offset,
    }


def _visits(tables: Tables, program: Program, same_source: bool) -> list[Visit]:
    moments, code = tables.moments, tables.code.columns
    names = [origin(function.name) for function in program.functions]
    seen, calls = Counter[str](), []
    for index in tables.calls["function"].tolist():
        seen[names[index]] += 1
        calls.append((names[index], seen[names[index]]))
    stops = np.flatnonzero((moments["stops"] & Stop.LINE > 0) & (moments["ran"] != NONE))
    lines: dict[int, Hashable] = {}
    visits = []
    for moment in stops.tolist():
        pc = int(code["address"][moments["ran"][moment]])
        if pc not in lines:
            lines[pc] = _line_key(program, pc, same_source)
        # The call in which the line ran: the one before, or the caller of a library.
        between = moments["between"][moment]
        visits.append(Visit(moment, lines[pc], *calls[moments["call"][moment - 1 + between]]))
    return visits


def _line_key(program: Program, pc: int, same_source: bool) -> Hashable:
    """Between two versions of a source, lines match by their text."""
    line = program.line_at(pc)
    if line is None:
        return (program.name_at(pc) or "").partition("+")[0]
    text = program.source_lines(line.file)[line.line - 1 : line.line]
    return line if same_source or not text else text[0].strip()
