"""A small picture of the frame in which something went wrong."""

from collections.abc import Iterator, Mapping
from itertools import pairwise

from tracer.analysis.check.model import Bug, Contents, FrameState, Held
from tracer.analysis.layout.model import spell
from tracer.render.check.finding import Picture, Row
from tracer.render.names import label_text
from tracer.render.spelling import format_value
from tracer.trace.program import Program

_MOST_ROWS = 8
_WIDEST_VALUE = 28


def picture_of(program: Program, bug: Bug, marks: Mapping[int, str]) -> Picture | None:
    """`marks` says something of the rows at some addresses."""
    if bug.contents is None:
        return None
    frame, held = bug.contents.frame, list(_with_gaps(bug.contents))
    marked = {
        number: mark
        for address, mark in marks.items()
        for number, each in enumerate(held)
        if 0 <= address - each.start < each.size
    }
    nearest = sorted(range(len(held)), key=lambda n: min((abs(n - m) for m in marked), default=n))
    rows: list[Row] = []
    for number in sorted(nearest[:_MOST_ROWS]):
        each = held[number]
        if rows and number - 1 not in nearest[:_MOST_ROWS]:
            above = held[max(n for n in nearest[:_MOST_ROWS] if n < number)]
            rows.append(Row("", above.start - each.start - each.size, "…", ""))
        place, holds = place_in(program, frame, each.start), each.label and label_text(each.label)
        rows.append(
            Row(place, each.size, holds or "", _change(program, each), marked.get(number, ""))
        )
    return Picture(frame.function.name, tuple(rows))


def place_in(program: Program, frame: FrameState, address: int) -> str:
    """An address as the frame's own code spells it."""
    if frame.fp:
        return spell(program.arch.fp, address - frame.fp)
    return spell(program.arch.sp, address - frame.sp)


def word_text(program: Program, value: int) -> str:
    """An address in the code by its name, and anything else as a number."""
    return program.name_at(value) or format_value(None, value.to_bytes(program.arch.word, "little"))


def _with_gaps(contents: Contents) -> Iterator[Held]:
    yield from contents.held[:1]
    for above, each in pairwise(contents.held):
        if (end := each.start + each.size) < above.start:
            yield Held(end, above.start - end, None, b"", b"", b"")
        yield each


def _change(program: Program, held: Held) -> str:
    type = held.label and held.label.type
    if held.before != held.data:
        new = _value(program, held, held.data)
        return new if type and type.aggregate else f"{_value(program, held, held.before)} → {new}"
    if type and not any(held.written):
        return "not written yet"
    return _value(program, held, held.data, held.written) if held.label else ""


def _value(program: Program, held: Held, data: bytes, written: bytes | None = None) -> str:
    type = held.label and held.label.type
    if type and type.size == held.size:
        return format_value(type, data, None, _WIDEST_VALUE, written)
    if held.size == program.arch.word:
        return word_text(program, int.from_bytes(data, "little"))
    return data.hex(" ") if len(data) <= 4 else "…"
