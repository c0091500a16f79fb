"""What the page of two builds adds to each one's own tables."""

import numpy as np

from tracer.analysis.diff.model import Home
from tracer.render.diff.comparison import Comparison, FunctionDiff, home_text
from tracer.render.page.lockstep import Match, align
from tracer.render.page.packing import NONE, Columns, Table
from tracer.render.page.tables import Tables
from tracer.render.page.visits import Paths, Visits
from tracer.text import printable


def stops_of(comparison: Comparison, left: Tables, right: Tables) -> Columns:
    """Each build's moment at each stop, and the first of the line that it ran for it, or NONE.

    Threads are matched one by one, and then take turns as they did in the left build.
    """
    programs, paths = (comparison.left.program, comparison.right.program), Paths()
    same_source = programs[0].header.digests == programs[1].header.digests
    sides = [Visits(t, p, paths, same_source) for t, p in zip((left, right), programs, strict=True)]
    numbers = {function.name: number for number, function in enumerate(comparison.functions)}
    table = Table("left", "right", "left_from", "right_from", "match", "function")
    threads = left.moments["thread"], right.moments["thread"]
    ends = [len(each) - 1 for each in threads]
    for thread in np.union1d(*threads).tolist():
        visits, stretches = zip(*(side.of_thread(thread) for side in sides), strict=True)
        moments = [
            own[0].first - 1 if own else end for own, end in zip(stretches, ends, strict=True)
        ]
        for *pair, match in align(*visits):
            ran = {side: stretches[side][n] for side, n in enumerate(pair) if n is not None}
            firsts = [NONE, NONE]
            for side, stretch in ran.items():
                firsts[side], moments[side] = stretch.first, stretch.last
            if len(ran) == 2 and ran[0].line != ran[1].line:
                match = Match.TOGETHER
            names = (name for stretch in ran.values() for name in stretch.functions)
            function = next((numbers[name] for name in names if name in numbers), NONE)
            table.add([*moments, *firsts, match, function])
    table.add([*ends, *ends, Match.END, NONE])
    return table.columns("left")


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
    slots = (
        (printable(place.host), place.offset, place.name)
        for place in home.places
        if place.fate == "stack" and place.offset is not None
    )
    text = printable(home_text(home))
    return {"fate": home.fate, "text": text, "slots": list(dict.fromkeys(slots))}
