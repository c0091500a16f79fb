"""Stack use as text and as JSON."""

import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

from tracer.analysis.report.budget import Reading
from tracer.analysis.usage.measure import FunctionUse, Peak, Usage
from tracer.analysis.usage.paths import folded
from tracer.render.report.records import budgets_json
from tracer.render.report.text import reading_lines
from tracer.render.report.words import Names
from tracer.render.shares import ShareRow, share_lines
from tracer.render.terminal import Terminal
from tracer.text import counted, printable

_MOST_ROWS = 40
_MOST_THREADS = 8
_WIDEST_NAME = 48
_LEAST_DIVIDED = 128
_STACKS = {
    "main": ("its stack", "arguments, environment and start-up"),
    "thread": ("its stack", "thread-local storage and the C library"),
    "signal": ("a signal stack", "the kernel's signal frame"),
    "coroutine": ("a coroutine's stack", "the C library"),
}
"""For each kind of stack, its name, and what takes the bytes above the first user frame."""


def usage_json(usage: Usage, readings: Sequence[Reading], everything: bool) -> dict[str, Any]:
    return {
        "threads": [
            {"thread": peak.thread, "peak": peak.peak, "process_peak": peak.process_peak}
            | _stack_json(peak)
            | {"process": peak.process, "program": peak.program, "start": peak.start}
            | {"stacks": [_stack_json(each) for each in peak.stacks]}
            for peak in usage.threads
        ],
        "functions": [
            {"name": use.name, "calls": use.calls, "size": use.size, "red_zone": use.red_zone}
            | {
                "peak": use.peak,
                "user": use.function.user,
                "inlined": _inlined(usage, use, everything),
            }
            for use in _shown(usage, everything)
        ],
        "never_ran": usage.never_ran,
        "budgets": budgets_json(readings),
        "exit": {"reason": usage.outcome.reason, "status": usage.outcome.status},
    }


def _stack_json(peak: Peak) -> dict[str, Any]:
    return {
        "peak": peak.peak,
        "path": [frame.name for frame in peak.path],
        "shares": [frame.share for frame in peak.path],
        "stack": peak.stack,
        "stack_size": peak.stack_size,
        "reserved": peak.reserved,
        "overflowed": peak.overflowed,
    }


def usage_lines(
    usage: Usage, readings: Sequence[Reading], terminal: Terminal, everything: bool = False
) -> Iterator[str]:
    """`everything` unfolds library calls, and leaves out no thread and no function."""
    yield from _threads(usage, terminal, everything)
    yield from _functions(usage, terminal, everything)
    if names := usage.never_ran:
        listed = names if everything else names[:_MOST_ROWS]
        more = f", and {len(names) - len(listed):,} more" if len(listed) < len(names) else ""
        yield ""
        yield f"{counted(len(names), 'function')} never ran; no figure covers:"
        text = printable(", ".join(listed)) + more
        yield from (f"  {line}" for line in textwrap.wrap(text, max(terminal.width - 2, 20)))
    if readings:
        yield ""
    yield from reading_lines(readings, Names(), terminal, everything)


def peak_lines(peak: Peak, terminal: Terminal, everything: bool = False) -> Iterator[str]:
    """A thread's peak, and each frame's share of it."""
    yield terminal.paint(f"{printable(peak.name)}: peak {peak.peak:,} bytes", "bold") + (
        terminal.paint(f" ({peak.process_peak:,} with start-up and exit)", "dim")
    )
    yield from share_lines(_rows(peak, everything), peak.peak, terminal, everything)
    yield from _stack_lines(peak, terminal)


def _stack_lines(peak: Peak, terminal: Terminal) -> Iterator[str]:
    """The stack that the peak is on, and then the thread's others."""
    for each in sorted(peak.stacks, key=lambda each: each.frame != peak.frame):
        own = each.frame == peak.frame
        if each.stack is None:
            where, above = "a stack of unknown size", ""
        else:
            name, taker = _STACKS[each.stack]
            where = f"{name} of {each.stack_size:,} bytes"
            above = f"; {each.reserved:,} go to {taker}"
        lead = "" if own else f"{printable(each.path[0].name)}: peak {each.peak:,} bytes "
        if each.overflowed:
            yield terminal.paint(f"  {lead}{'' if own else 'and '}overflows {where}{above}", "red")
        elif each.stack or not own:
            yield terminal.paint(f"  {lead}on {where}{above}", "dim")


def _threads(usage: Usage, terminal: Terminal, everything: bool) -> Iterator[str]:
    if not usage.threads:
        yield "No user code ran."
    peaks = list(usage.threads)
    if len(peaks) > _MOST_THREADS and not everything:
        deepest = sorted(peaks, key=lambda peak: (not peak.overflowed, -peak.peak))[:_MOST_THREADS]
        peaks = sorted(deepest, key=lambda peak: peak.thread)
    for number, peak in enumerate(peaks):
        yield from [""] if number else []
        yield from peak_lines(peak, terminal, everything)
    if hidden := len(usage.threads) - len(peaks):
        yield f"… and {counted(hidden, 'thread')} that went no deeper; --all lists them"


def _rows(peak: Peak, everything: bool) -> list[ShareRow]:
    """The path, with each library call as one row and each recursion as one turn."""
    rows = []
    for frame, turns, is_total in folded(peak.path, everything):
        note = "" if frame.user else "library, all told" if is_total else "library"
        rows.append(ShareRow.of(frame.name, frame.share, turns, note))
    return rows


def _shown(usage: Usage, everything: bool) -> list[FunctionUse]:
    return [use for use in usage.functions if everything or use.function.user]


def _inlined(usage: Usage, use: FunctionUse, everything: bool) -> dict[str, int] | None:
    """None for a small frame: reading the variables of them all can take longer than the run."""
    is_wanted = everything or use.size + use.red_zone >= _LEAST_DIVIDED
    return usage.inlined(use.function) if is_wanted else None


def _functions(usage: Usage, terminal: Terminal, everything: bool) -> Iterator[str]:
    if not (uses := _shown(usage, everything)):
        return
    listed = uses if everything else uses[:_MOST_ROWS]
    width = min(max(len("function"), *(len(printable(use.name)) for use in listed)), _WIDEST_NAME)
    red_zone = "  red zone" if any(use.red_zone for use in listed) else ""
    yield ""
    yield terminal.paint(
        f"{'function':{width}} {'calls':>11} {'peak':>11} {'size':>9}{red_zone}", "bold"
    )
    for use in listed:
        below = f"{use.red_zone:10,}" if use.red_zone else ""
        figures = f"{use.calls:11,} {use.peak:11,} {use.size:9,}{below}"
        yield f"{printable(use.name):{width}} {figures}"
        for name, size in (_inlined(usage, use, everything) or {}).items():
            yield terminal.paint(f"  of which {size:,} for {printable(name)}, inlined", "dim")
    if hidden := len(uses) - len(listed):
        yield f"… and {counted(hidden, 'function')} no larger; --all lists them"
