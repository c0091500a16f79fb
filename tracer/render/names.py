"""The words for a slot or a label, and a layout as JSON."""

from typing import Any

from tracer.analysis.layout.model import Label, Layout, Slot
from tracer.binary.dwarf.types import Type

_ROLES = {
    "return_address": "return address",
    "outgoing": "outgoing argument",
    "canary": "stack canary",
    "va_save": "register save area",
    "dynamic": "allocated at run time",
}
_USES = {
    "argument": "argument {name}{path}",
    "result_address": "address for the result",
    "address": "address of {name}",
    "home": "home for arguments",
    "from_register": "parameter from {name}",
    "caller_saved": "saved {name}, by the caller",
    "cfa": "saved {name}, the CFA",
    "return_address": "copy of the return address",
    "argc": "argc, since nothing called it",
    "alignment": "padding, to align to {size}",
    "unused": "register save area, unused",
    "probe": "stack probe, given back",
}


def slot_text(slot: Slot) -> str:
    """`int result`, `saved ebp`, `return address`."""
    partial = slot.declared is not None and slot.size < slot.declared.size
    return "part of " * partial + _text(slot, slot.declared)


def label_text(label: Label) -> str:
    """`int cells[3]`, `saved ebp`, `argument y of add`."""
    if label.variable and label.out_of_scope:
        return f"slot of {label.variable.name}, out of scope"
    if label.name and label.hole:
        return f"padding in {label.name}"
    return label.name if label.name and label.fields else _text(label, label.type)


def layout_json(layout: Layout) -> dict[str, Any]:
    keys = "name", "calls", "size", "red_zone", "frame_pointer", "convention"
    slots = [slot_json(slot) | {"place": layout.place(slot.offset)} for slot in layout.slots]
    more = {"candidates": list(layout.candidates), "slots": slots}
    unrun = {"grows": layout.grows} if layout.predicted else {}
    return {key: getattr(layout, key) for key in keys} | unrun | more


def slot_json(slot: Slot) -> dict[str, Any]:
    keys = "offset", "size", "role", "name", "type"
    more = {"aliases": list(slot.aliases), "description": slot_text(slot)}
    return {key: getattr(slot, key) for key in keys} | more


def _text(named: Slot | Label, type: Type | None) -> str:
    name, use = named.name, named.use
    if name and type:
        inlined = named.variable and named.variable.inlined
        return type.declare(name) + (f" of inlined {inlined.name}" if inlined else "")
    if use and use.purpose == "home" and not use.callee:
        return "unused home space"
    if use:
        text = _USES[use.purpose].format(**use._asdict()).rstrip()
        return f"{text} of {use.callee}" if use.callee else text
    if name and named.role in ("saved_register", "va_save"):
        return f"saved {name}"
    return name or _ROLES.get(named.role, named.role)
