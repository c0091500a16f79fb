"""Decides what to show of a layout, and of a picture of the stack."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import takewhile
from operator import itemgetter
from typing import NamedTuple

from tracer.analysis.layout.model import Layout, Slot
from tracer.render.cells import Cell
from tracer.render.diagram.model import Arrow, Box, Diagram, Rule
from tracer.render.diagram.objects import ObjectPicture
from tracer.render.diagram.picture import FramePicture, Picture
from tracer.render.names import label_text, slot_text
from tracer.targets import target_of
from tracer.text import counted

_NAMED_ROLES = ("argument", "parameter", "local", "dynamic", "va_save")
_MOST_OBJECTS, _IN_A_ROW = 16, 4
"""So many of a region's objects are drawn before the rest fold, and so many of each stretch."""
_STANDINGS = {"live": "", "freed": "freed, ", "lost": "lost, "}


class _Span(NamedTuple):
    """The bytes of a box, and the address that they hold."""

    address: int
    size: int
    points_to: int | None
    is_saved_register: bool = False


def layout_diagram(layout: Layout) -> Diagram:
    facts = [counted(layout.size, "byte")]
    if layout.red_zone:
        facts[0] += f" + {layout.red_zone:,} in the red zone"
    if layout.grows:
        facts[0] += " + what it allocates at run time"
    facts.append(" or ".join(layout.candidates) or layout.convention)
    facts.append(f"frame pointer {layout.arch.fp}" if layout.frame_pointer else "no frame pointer")
    link = target_of(layout.arch).link_register
    if link and not any(slot.role == "return_address" for slot in layout.slots):
        facts.append(f"return address in {link}")
    facts.append("not run" if layout.predicted else counted(layout.calls, "call"))
    if layout.has_moving_places:
        facts.append(f"{layout.arch.sp} as the prologue leaves it")
    return Diagram(layout.name, ", ".join(facts), tuple(_layout_entries(layout)), sizes=True)


def _layout_entries(layout: Layout) -> Iterator[Box | Rule]:
    pointers = {layout.arch.fp: layout.fp_offset, layout.arch.sp: layout.sp_offset}
    in_red_zone = False
    at_cfa = ", ".join(name for name, offset in pointers.items() if offset == 0)
    cfa = Rule(remark=f"CFA ← {at_cfa}" if at_cfa else "CFA")
    for slot in layout.slots:
        if slot.end == 0:
            yield cfa
        if not in_red_zone and slot.end <= -layout.size:
            yield Rule("red zone", dashed=True, quiet=True)
            in_red_zone = True
        yield Box(
            margin=(layout.place(slot.offset),),
            label=slot_text(slot),
            value=f"{slot.size:,}",
            remark=_slot_remark(slot),
            role=slot.role,
            faint=slot.role == "padding",
            registers=_registers(pointers, slot.offset, slot.size),
            red_zone=in_red_zone,
        )
    if not layout.size + layout.red_zone:
        yield from (cfa, Box(("",), "no frame", "0", faint=True))


def _registers(pointers: dict[str, int | None], start: int, size: int) -> tuple[str, ...]:
    """Those that point into a box: `rsp`, or `rsp-8` if the box begins 8 bytes lower."""
    inside = {name: at for name, at in pointers.items() if at and start <= at < start + size}
    return tuple(name if at == start else f"{name}{start - at}" for name, at in inside.items())


def _slot_remark(slot: Slot) -> str:
    role = [slot.role.replace("_", " ")] * (slot.role in _NAMED_ROLES and slot.name is not None)
    return ", ".join([*role, *(f"also {alias}" for alias in slot.aliases)])


def picture_diagram(picture: Picture) -> Diagram:
    entries: list[Box | Rule] = []
    spans: dict[int, _Span] = {}
    for number, frame in enumerate(picture.frames):
        if frame.inlined:
            continue
        where = ", ".join(filter(None, (str(frame.line or ""), counted(frame.size, "byte"))))
        if frame.cells:
            entries.append(Rule(frame.name, where))
            within = takewhile(lambda each: each.inlined, picture.frames[number + 1 :])
            for call in within:
                label, line = f"↳ {call.name} (inlined)", str(call.line or "")
                entries.append(Rule(label, line, dashed=True, quiet=True))
        else:
            owner = "" if frame.user else "library" if frame.count else "kernel"
            entries.append(Rule(owner, quiet=True))
            entries.append(_folded_box(picture, frame))
        in_red_zone = False
        for cell in frame.cells:
            if not in_red_zone and cell.row.offset + cell.row.size <= -frame.size:
                entries.append(Rule("red zone", dashed=True, quiet=True))
                in_red_zone = True
            role = cell.row.label.role
            target = None if role == "padding" else cell.points_to
            spans[len(entries)] = _Span(
                cell.address, cell.row.size, target, role == "saved_register"
            )
            entries.append(_cell_box(picture, cell, in_red_zone))
    pointed = sorted(filter(None, (span.points_to for span in spans.values())))
    for region in ("global", "heap"):
        objects = [each for each in picture.objects if each.region == region]
        for entry, span in _object_entries(objects, pointed):
            if span:
                spans[len(entries)] = span
            entries.append(entry)
    title = " ".join(filter(None, ("The stack", picture.description)))
    subtitle = f"step {picture.step:,}" + (f", thread {picture.thread}" if picture.thread else "")
    return Diagram(title, subtitle, tuple(entries), tuple(_arrows(spans)))


def _object_entries(
    objects: Sequence[ObjectPicture], pointed: list[int]
) -> Iterator[tuple[Box | Rule, _Span | None]]:
    """Of very many, those that a frame points to and the few that follow each are drawn."""
    folded: list[ObjectPicture] = []
    since = 0
    for number, each in enumerate(objects):
        is_pointed = bisect_left(pointed, each.address) < bisect_left(
            pointed, each.address + each.size
        )
        since = 0 if is_pointed or each.standing != objects[number - 1].standing else since
        since += 1
        if len(objects) > _MOST_OBJECTS and since > _IN_A_ROW and number + 1 < len(objects):
            folded.append(each)
            continue
        if folded:
            yield from ((entry, None) for entry in _folded_objects(folded))
            folded = []
        if each.region == "heap":
            facts = filter(None, (str(each.allocated_at or ""), counted(each.size, "byte")))
            label, remark = each.name, _STANDINGS[each.standing] + ", ".join(facts)
            yield (
                Rule(label if number else f"heap: {label}", remark, each.freed, apart=not number),
                None,
            )
        elif not number:
            yield Rule("globals", quiet=True, apart=True), None
        for row in each.rows():
            faint, margin = row.unwritten or each.freed, (f"{row.address:x}", "")
            box = Box(margin, row.label, row.value, faint=faint, standing=each.standing)
            yield box, _Span(row.address, row.size, None if each.freed else row.points_to)


def _folded_objects(objects: Sequence[ObjectPicture]) -> Iterator[Box | Rule]:
    if objects[0].region == "heap":
        yield Rule()
    noun = "more block" if objects[0].region == "heap" else "more global"
    size = counted(sum(each.size for each in objects), "byte")
    yield Box(
        ("", ""),
        f"⋮ {counted(len(objects), noun)}" + ", lost" * (objects[0].standing == "lost"),
        size,
    )


def _folded_box(picture: Picture, frame: FramePicture) -> Box:
    size = counted(frame.size, "byte") if frame.size else ""
    if frame.user:
        label = f"⋮ {counted(frame.count, 'frame')} of {frame.name}"
    else:
        label = frame.name + (f" and {frame.count - 1:,} more" if frame.count > 1 else "")
    if frame is not picture.frames[-1]:
        return Box(("", ""), label, size)
    return Box((f"{picture.sp:x}", ""), label, size, registers=(picture.arch.sp,))


def _cell_box(picture: Picture, cell: Cell, red_zone: bool) -> Box:
    label, arch = cell.row.label, picture.arch
    description, value, remark = label_text(label), cell.value, ""
    if label.hole or (label.role == "padding" and cell.stale):
        value = counted(cell.row.size, "byte")
    elif label.role == "padding":
        description += ", written to"
    elif cell.stale and cell.left_by:
        value, remark = f"stale: {value}", f"left by {cell.left_by}"
    elif cell.stale:
        value = "never written"
    elif cell.row.idle and not label.out_of_scope:
        remark = "not kept here now"
    pointers = {arch.fp: picture.fp, arch.sp: picture.sp}
    return Box(
        margin=(f"{cell.address:x}", cell.row.place),
        label=description,
        value=value,
        remark=remark,
        role=label.role,
        faint=cell.stale or label.hole or cell.row.idle,
        registers=_registers(pointers, cell.address, cell.row.size),
        red_zone=red_zone,
    )


def _arrows(spans: dict[int, _Span]) -> Iterator[Arrow]:
    starts = sorted((span.address, number) for number, span in spans.items())
    for source, span in spans.items():
        if span.points_to is None:
            continue
        start, target = starts[bisect_right(starts, span.points_to, key=itemgetter(0)) - 1]
        if target != source and 0 <= span.points_to - start < spans[target].size:
            yield Arrow(source, target, span.is_saved_register and spans[target].is_saved_register)
