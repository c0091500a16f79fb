"""The history of some bytes, as text and as JSON."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from tracer.analysis.why.history import History, Write
from tracer.render.terminal import Terminal
from tracer.text import counted, printable


def history_json(history: History) -> dict[str, Any]:
    subject = history.subject
    return {
        "of": subject.description,
        "address": subject.address,
        "size": subject.size,
        "step": history.moment.step,
        "writes": list(map(asdict, history.writes)),
        "earlier": history.earlier,
    }


def history_lines(history: History, terminal: Terminal) -> Iterator[str]:
    subject, moment = history.subject, history.moment
    when = ", ".join(filter(None, [moment.description, f"step {moment.step:,}"]))
    yield terminal.paint(printable(subject.description), "bold") + printable(
        f": {counted(subject.size, 'byte')} at {subject.address:#x}, {when}"
    )
    rows = [tuple(map(printable, _cells(write))) for write in history.writes]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    stale = False
    for write, row in zip(history.writes, rows, strict=True):
        if write.stale and not stale:
            yield terminal.paint("  before this call, the same bytes were last written by:", "dim")
        stale = write.stale
        yield "  " + "  ".join(map(str.ljust, row, widths)).rstrip()
    if not history.writes:
        yield "  nothing has written them"
    if history.earlier:
        yield f"  … and {counted(history.earlier, 'earlier write')}; --limit 0 lists all"


def _cells(write: Write) -> tuple[str, ...]:
    thread = f" (thread {write.thread})" if write.thread else ""
    how = write.library or write.instruction
    how = f"the kernel, for {how}" if write.by_kernel else how
    part = f"{write.part}: " if write.part else ""
    series = f"  (the last of {write.count:,})" if write.count > 1 else ""
    where = f"{write.file}:{write.line}" if write.file else ""
    change = f"{part}{write.old} → {write.new}{series}"
    return f"step {write.step:,}{thread}", where, write.function, how, change
