"""A small picture of the frame in which something went wrong."""

from collections.abc import Iterator, Mapping
from itertools import pairwise

from tracer.analysis.check.findings import Picture, Row
from tracer.analysis.check.model import Access, FrameState
from tracer.analysis.check.scene import Holding, Scene
from tracer.analysis.layout.model import spell
from tracer.analysis.spelling import format_value

_MOST_ROWS = 8
_MOST_BYTES = 256
_WIDEST_VALUE = 28


def picture_of(
    scene: Scene,
    frame: FrameState,
    marks: Mapping[int, str],
    write: Access | None = None,
    block: Holding | None = None,
) -> Picture:
    """`marks` says something of the rows at some addresses, and `write` is shown changing them.

    `block` gets a row if no variable covers it.
    """
    holdings = list(_with_gaps(scene, frame, marks, block))
    marked = {
        number: mark
        for address, mark in marks.items()
        for number, holding in enumerate(holdings)
        if holding.start <= address < holding.end
    }
    nearest = sorted(
        range(len(holdings)), key=lambda n: min((abs(n - m) for m in marked), default=n)
    )
    shown = sorted(nearest[:_MOST_ROWS])
    rows = []
    for before, number in pairwise([shown[0] - 1, *shown] if shown else []):
        if skipped := holdings[before + 1 : number]:
            rows.append(Row("", skipped[0].end - skipped[-1].start, "…", ""))
        holding = holdings[number]
        value = _change(scene, frame, holding, write)
        place = place_in(scene, frame, holding.start)
        rows.append(Row(place, holding.size, holding.name, value, marked.get(number, "")))
    return Picture(scene.name(frame.function), tuple(rows))


def place_in(scene: Scene, frame: FrameState, address: int) -> str:
    """An address as the frame's own code spells it."""
    if frame.fp:
        return spell(scene.arch.fp, address - frame.fp)
    return spell(scene.arch.sp, address - frame.sp)


def word_text(scene: Scene, value: int) -> str:
    """An address in the code by its name, and anything else as a number."""
    data = value.to_bytes(scene.arch.word, "little")
    return scene.program.name_at(value) or format_value(None, data)


def _with_gaps(
    scene: Scene, frame: FrameState, marks: Mapping[int, str], block: Holding | None
) -> Iterator[Holding]:
    holdings, word = scene.holdings(frame), scene.arch.word
    if block and not any(h.start < block.end and block.start < h.end for h in holdings):
        holdings.append(block)
    for address in marks:
        start = address - address % word
        if not any(h.start < start + word and start < h.end for h in holdings):
            holdings.append(Holding(start, word, ""))
    holdings.sort(key=lambda holding: -holding.start)
    for above, holding in pairwise([None, *holdings]):
        if above and holding and holding.end < above.start:
            yield Holding(holding.end, above.start - holding.end, "")
        if holding:
            yield holding


def _change(scene: Scene, frame: FrameState, holding: Holding, write: Access | None) -> str:
    data = scene.shadow.read(holding.start, min(holding.size, _MOST_BYTES))
    if write and write.address < holding.start + len(data) and holding.start < write.end:
        old, new = (write.laid_over(data, holding.start, side) for side in (write.old, write.new))
        if holding.local and holding.local.variable.type.aggregate:
            return _value(scene, holding, new, None)
        return f"{_value(scene, holding, old, None)} → {_value(scene, holding, new, None)}"
    addresses = range(holding.start, holding.start + len(data))
    written = bytes(
        at >= frame.cfa or bool(scene.shadow.writer(at, frame.birth)) for at in addresses
    )
    if holding.local:
        return _value(scene, holding, data, written) if any(written) else "not written yet"
    return _value(scene, holding, data, None) if holding.name else ""


def _value(scene: Scene, holding: Holding, data: bytes, written: bytes | None) -> str:
    if holding.local:
        return format_value(holding.local.variable.type, data, None, _WIDEST_VALUE, written)
    if holding.size == scene.arch.word:
        return word_text(scene, int.from_bytes(data, "little"))
    return data.hex(" ") if len(data) <= 4 else "…"
