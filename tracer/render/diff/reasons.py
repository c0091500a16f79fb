"""Says in words why one frame differs from another, from their layouts alone."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol


class SlotShape(Protocol):
    @property
    def size(self) -> int: ...
    @property
    def role(self) -> str: ...
    @property
    def name(self) -> str | None: ...
    @property
    def type(self) -> str | None: ...


class FrameShape(Protocol):
    @property
    def size(self) -> int: ...
    @property
    def red_zone(self) -> int: ...
    @property
    def frame_pointer(self) -> bool: ...
    @property
    def slots(self) -> Sequence[SlotShape]: ...


UNNAMED_ROLES = {
    "argument": "stack arguments",
    "return_address": "return address",
    "parameter": "unnamed parameters",
    "local": "unnamed locals",
    "temporary": "temporaries",
    "outgoing": "outgoing arguments",
    "canary": "canary",
    "va_save": "varargs save area",
    "dynamic": "alloca and VLAs",
    "padding": "padding",
}
"""What to call all the bytes of a role that no variable accounts for."""

_VARIABLE_ROLES = ("local", "parameter", "argument", "dynamic")
# A declarator's name goes before the first `[`, or the `)` that closes `(*`.
_NAME_PLACE = re.compile(r"(?=\[)|\(\*[^()\[]*|$")


class _Reason(NamedTuple):
    bytes: int
    text: str


class _Held(NamedTuple):
    """A variable on the stack."""

    name: str
    type: str
    size: int

    def __str__(self) -> str:
        return f"`{declaration(self.name, self.type)}`"


def size_change(old: FrameShape, new: FrameShape) -> str:
    """`grew from 48 to 304 bytes`."""
    if old.size == new.size:
        return f"stays at {new.size:,} bytes"
    verb = "grew" if new.size > old.size else "shrank"
    return f"{verb} from {old.size:,} to {new.size:,} bytes"


def causes(old: FrameShape, new: FrameShape) -> list[str]:
    """Of the reasons, those that moved the frame's size the way that it went."""
    growth = new.size + new.red_zone - old.size - old.red_zone
    return [reason.text for reason in _by_size(old, new) if reason.bytes * growth > 0]


def reasons(old: FrameShape, new: FrameShape) -> list[str]:
    """What came, went or changed size, the biggest first. Slots that only moved give none."""
    texts = [reason.text for reason in _by_size(old, new)]
    if old.frame_pointer != new.frame_pointer:
        texts.append("frame pointer " + ("added" if new.frame_pointer else "dropped"))
    if old.red_zone != new.red_zone:
        texts.append(f"red zone {old.red_zone} → {new.red_zone} bytes")
    return texts


def declaration(name: str, type: str) -> str:
    """`line` and `char[256]` give `char line[256]`."""
    place = _NAME_PLACE.search(type)
    before, after = (type[: place.end()], type[place.end() :]) if place else (type, "")
    return f"{before}{' ' if before and before[-1] not in '*& ' else ''}{name}{after}"


def unnamed_bytes(frame: FrameShape) -> Counter[str]:
    """By role, the bytes that are neither a variable nor a saved register."""
    totals = Counter[str]()
    for slot in frame.slots:
        if slot.role in UNNAMED_ROLES and not _is_variable(slot):
            totals[slot.role] += slot.size
    return totals


def _by_size(old: FrameShape, new: FrameShape) -> list[_Reason]:
    found = [*_variables(old, new), *_saved_registers(old, new), *_unnamed(old, new)]
    return sorted(found, key=lambda reason: -abs(reason.bytes))


def _is_variable(slot: SlotShape) -> bool:
    return slot.role in _VARIABLE_ROLES and bool(slot.name)


def _variables(old: FrameShape, new: FrameShape) -> Iterator[_Reason]:
    before, after = (
        Counter(_Held(s.name or "", s.type or "", s.size) for s in frame.slots if _is_variable(s))
        for frame in (old, new)
    )
    left: dict[str, list[_Held]] = {}
    for held in (before - after).elements():
        left.setdefault(held.name, []).append(held)
    for held in (after - before).elements():
        if not left.get(held.name):
            yield _Reason(held.size, f"new {held}")
        elif (was := left[held.name].pop()).type != held.type:
            yield _Reason(held.size - was.size, f"{was} became {held}")
        else:
            yield _Reason(held.size - was.size, f"{held} {was.size:,} → {held.size:,} bytes")
    yield from (
        _Reason(-was.size, f"{was} left the stack") for same in left.values() for was in same
    )


def _saved_registers(old: FrameShape, new: FrameShape) -> Iterator[_Reason]:
    before, after = (
        {slot.name: slot.size for slot in frame.slots if slot.role == "saved_register"}
        for frame in (old, new)
    )
    for verb, sign, has, lacks in (
        ("saves", 1, after, before),
        ("no longer saves", -1, before, after),
    ):
        if names := [name for name in has if name not in lacks]:
            listed = " ".join(f"`{name}`" for name in names)
            yield _Reason(sign * sum(has[name] for name in names), f"{verb} {listed}")


def _unnamed(old: FrameShape, new: FrameShape) -> Iterator[_Reason]:
    before, after = unnamed_bytes(old), unnamed_bytes(new)
    for role, words in UNNAMED_ROLES.items():
        if change := after[role] - before[role]:
            yield _Reason(change, f"{words} {before[role]:,} → {after[role]:,} bytes")
