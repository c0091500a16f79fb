"""Random programs whose every line can be told its call and round, to test two builds' page.

Every call and every round of a loop begins by counting up a volatile global. Its value, which the
matching never sees, must be the same in both builds at a stop that they share.
"""

import random
import re
from bisect import bisect_right
from collections import Counter

import numpy as np

import tracer
from tests.support.programs import write_source
from tracer.render.diff.comparison import compare
from tracer.render.page.lockstep import Match
from tracer.render.page.pairs import stops_of
from tracer.render.page.tables import Tables
from tracer.render.page.window import Scope, Window

LEVELS = ("-O1", "-O2", "-O2", "-Os", "-O3")
_READS_MARK = r"mark\(%rip\),|^(add|inc).*mark\(%rip\)"
_KINDS = ("__attribute__((noipa))", "static inline __attribute__((always_inline))", "static")


def program(seed):
    """Its lines."""
    draw, lines = random.Random(seed), ["volatile int sink, limit = 3;", "volatile long mark;"]

    def block(number, depth, value):
        for _ in range(draw.randint(1, 3)):
            kind = draw.choice(["loop", "call", "call", "if", "sum", "sink"])
            if kind == "loop" and depth < 2:
                i, bound = f"i{depth}", draw.choice(["limit", "3", f"{value} % 3 + 1"])
                lines.append(f"for (int {i} = 0, end = {bound}; {i} < end; {i}++) {{")
                lines.append("mark++;")
                block(number, depth + 1, i)
                lines.append("}")
            elif kind == "call" and number:
                lines.append(f"total += f{draw.randrange(number)}({value} + {draw.randrange(3)});")
            elif kind == "if":
                lines.extend([f"if (({value} + total) % 2)", f"sink = {value};"])
            else:
                lines.append(
                    f"sink = total + {value};" if kind == "sink" else f"total += {value} * sink;"
                )

    for number in range(4):
        lines += [f"{draw.choice(_KINDS)} int f{number}(int x)", "{", "int total = x;", "mark++;"]
        block(number, 0, "x")
        lines += ["return total % 100;", "}"]
    lines += ["int main(void)", "{", "for (int n = 0; n < limit; n++) {", "mark++;"]
    return [*lines, "sink = f3(n);", "sink = f2(n);", "}", "return 0;", "}"]


def check_in_step(seed, directory):
    """Counts the stops that were compared."""
    lines = program(seed)
    source, flags = write_source(directory, "\n".join(lines)), ("-O0", LEVELS[seed % len(LEVELS)])
    traces = [tracer.run(source, flags=[level, "-w"], detail="steps") for level in flags]
    tables = [Tables(trace, Scope.of(trace, Window())) for trace in traces]
    stops = stops_of(compare(*traces), *tables)
    marks = [_marks(side) for side in tables]
    assert len(marks[0]) == len(marks[1]) > 0
    counts = Counter(programs=1, stops=len(stops["match"]))
    for stop, match in enumerate(stops["match"].tolist()):
        moments = stops["left"][stop], stops["right"][stop]
        line = tables[0].code.columns["line"][tables[0].moments["ran"][moments[0]]]
        counts["shared"] += match == Match.SHARED
        # The optimiser may move other lines past a mark, but not those that touch a volatile.
        if match == Match.SHARED and re.match(r"mark|sink|total \+= .* sink", lines[line - 1]):
            rounds = [bisect_right(own, at) for own, at in zip(marks, moments, strict=True)]
            assert rounds[0] == rounds[1], f"seed {seed}, {flags[1]}, line {line}: rounds {rounds}"
            counts["compared"] += 1
    assert stops["match"][-1] == Match.END
    return counts


def _marks(tables):
    """The moments that read the mark. The optimiser may put other lines before its store."""
    reads = [row for row, text in enumerate(tables.code.listing) if re.search(_READS_MARK, text)]
    return np.flatnonzero(np.isin(tables.moments["ran"], reads)).tolist()
