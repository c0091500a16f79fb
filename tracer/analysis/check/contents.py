"""What a frame holds when a bug is seen, kept so that it can be drawn afterwards."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tracer.analysis.addresses import Activation, Addresses, CallStack
from tracer.analysis.check._machine import Shadow
from tracer.analysis.check.model import Access, Bug, Contents, FrameState, Held, Reason, Writer
from tracer.analysis.layout.layouts import Layouts
from tracer.analysis.layout.model import Label, Slot
from tracer.record.events import Via
from tracer.trace.state import OpenFrame, State

_MOST_BYTES = 256
_NEAR = 24
"""A picture has a few rows, so only this many slots on each side of a mark are kept."""


class Inspector:
    """Adds to a bug what its addresses are, while the replay still stands there."""

    def __init__(self, layouts: Layouts, state: State, shadow: Shadow) -> None:
        self._state, self._shadow, self._word = state, shadow, state.arch.word
        self._addresses = Addresses(layouts, state)

    def inspect(self, bug: Bug) -> Bug:
        referent, stack = bug.referent, CallStack.of(self._state)
        if bug.frames and bug.frames[0].function.user and bug.frames[0].pc:
            stack = stack._replace(sp=bug.frames[0].sp, pc=bug.frames[0].pc)
        size = max(bug.access.end - bug.address, 1)
        victim = self._addresses.describe(stack, bug.address, size) if stack.frames else None
        owned = victim and victim.owner and bug.reason in (Reason.ABOVE_FRAME, Reason.DEAD)
        frame = referent.frame if referent else None
        if frame and referent and referent.end and not referent.variable:
            fitted, offset = self._activation(frame).fitted, referent.start - frame.cfa
            label = fitted.label(offset, max(referent.end - referent.start, 1), frame.pc)
            bug = replace(bug, block=label if label.role == "dynamic" else None)
        if owned and victim and victim.owner:
            frame = next((f for f in bug.frames if f.id == victim.owner.frame.id), None)
        frame = frame or next(iter(bug.users), None)
        contents = frame and Contents(frame, tuple(self._held(frame, bug)))
        return replace(bug, victim=victim, contents=contents)

    def completed(self, bug: Bug, contents: Contents) -> Contents:
        """With what the same instruction or library function has gone on to write."""
        held = []
        for each in contents.held:
            data = bytearray(each.data)
            for offset, byte in enumerate(self._state.read(each.start, len(data))):
                writer = self._shadow.writer(each.start + offset, 0)
                if writer and _is_by(bug, writer):
                    data[offset] = byte
            # What the other slots held at that step may itself be half written.
            is_hit = each is contents.at(_marked(bug, contents.frame))
            held.append(
                each._replace(data=bytes(data), before=each.before if is_hit else bytes(data))
            )
        return contents._replace(held=tuple(held))

    def _activation(self, frame: FrameState) -> Activation:
        opened = OpenFrame(
            frame.id, frame.function, frame.cfa, Via(frame.via), 0, 0, slot=frame.slot
        )
        return self._addresses.activation(opened, frame.sp, frame.pc or frame.function.start)

    def _held(self, frame: FrameState, bug: Bug) -> Iterator[Held]:
        at, places = self._activation(frame), dict[range, Label | None]()
        for slot in _slots_around(at.fitted.layout.slots, bug, frame):
            label = at.fitted.label(slot.offset, slot.size, at.pc)
            if label.role != "padding" and not label.out_of_scope:
                places[range(frame.cfa + slot.offset, frame.cfa + slot.end)] = label
        address = _marked(bug, frame)
        if address and not any(address in place for place in places):
            end = min((p.start for p in places if p.start > address), default=address + self._word)
            places[range(address, min(end, address + self._word))] = None
        for place in sorted(places, key=lambda each: -each.start):
            yield self._read(frame, place, places[place], bug.access)

    def _read(self, frame: FrameState, place: range, label: Label | None, access: Access) -> Held:
        data = self._state.read(place.start, min(len(place), _MOST_BYTES))
        before = access.laid_over(data, place.start, access.old) if access.writes else data
        written = bytes(
            at >= frame.cfa or bool(self._shadow.writer(at, frame.birth))
            for at in place[: len(data)]
        )
        return Held(place.start, len(place), label, before, data, written)


def _is_by(bug: Bug, writer: Writer) -> bool:
    if bug.library and writer.function and not writer.pc:
        return writer.function.start == bug.library.start
    return writer.pc == bug.pc


def _slots_around(slots: Sequence[Slot], bug: Bug, frame: FrameState) -> list[Slot]:
    """`slots` run from high addresses down."""
    starts = (bug.referent.base, bug.referent.start) if bug.referent else ()
    near: set[int] = set()
    for address in (_marked(bug, frame), frame.cfa, *starts):
        number = bisect_left(slots, frame.cfa - address, key=lambda slot: -slot.offset)
        near.update(range(max(number - _NEAR, 0), min(number + _NEAR, len(slots))))
    return [slots[number] for number in sorted(near)]


def _marked(bug: Bug, frame: FrameState) -> int:
    """The address that a picture needs a row for, even if the frame keeps nothing there."""
    if bug.reason <= Reason.CANARY:
        return bug.detail
    return frame.sp if Reason.UNBALANCED <= bug.reason <= Reason.MISALIGNED else bug.address
