"""Listings, made in this process."""

import tracer
from tracer.analysis.selection import Selection
from tracer.render.listing.entries import Called, Returned
from tracer.render.listing.lister import entries_of
from tracer.render.listing.tree import draw_listing
from tracer.render.terminal import Terminal


def rows(trace, **selection):
    """The lines, unwrapped, with the tree taken off and the columns closed up."""
    lines = draw_listing(
        entries_of(trace, Selection(**selection)), trace.program, Terminal(width=500)
    )
    return [" ".join(line.lstrip("│├╰─ ").split()) for line in lines]


def listing(path, flags="", entry=None, **selection):
    options = {"entry": entry} if entry else {}
    return rows(tracer.run(path, flags=flags, tty=True, **options), **selection)


def calls(trace):
    """The name, arguments, result and remark of each call of user code, as they return."""
    running = []
    for entry in entries_of(trace, Selection()):
        if isinstance(entry, Called) and not entry.folded:
            running.append(entry)
        elif isinstance(entry, Returned) and running and entry.depth == running[-1].depth + 1:
            call = running.pop()
            yield call.name, call.arguments, entry.value, call.remark


def assert_in_order(lines, *wanted):
    """Each of `wanted` is part of a line, later than the one before."""
    rest = iter(lines)
    for text in wanted:
        assert any(text in line for line in rest), f"no {text!r} in its place in\n" + "\n".join(
            lines
        )
