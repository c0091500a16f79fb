"""Holds the frame sizes that need no run to the compiler's -fstack-usage."""

import re
from typing import NamedTuple


class Figure(NamedTuple):
    size: int
    qualifiers: str


def compilers_sizes(path, symbols):
    """Each function in the reports beside a program, with its figure."""
    reports = (report.read_text() for report in path.parent.glob("*.su"))
    rows = [line.split("\t") for report in reports for line in report.splitlines()]
    names = [where.rpartition(":")[2] for where, _, _ in rows]
    figures = {
        name: Figure(int(size), qualifiers)
        for name, (_, size, qualifiers) in zip(names, rows, strict=True)
        if names.count(name) == 1
    }
    for function in symbols.functions():
        # gcc leaves a clone's number out of its name.
        name = function.name if function.name in figures else re.sub(r"\.\d+$", "", function.name)
        if name in figures:
            yield function, figures[name]
