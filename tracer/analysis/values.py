"""Values at one point of a run, where a pointer can be shown as what it points to."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from typing import NamedTuple

from tracer.analysis.layout.layouts import Layouts
from tracer.analysis.layout.model import Label
from tracer.analysis.spelling import field_text, format_value, is_text, plain_pointer, quoted
from tracer.binary.dwarf.types import VOID, Type
from tracer.trace.state import OpenFrame, State

__all__ = ["Owner", "Values", "format_value"]

_LONGEST_STRING = 40


class Owner(NamedTuple):
    """The open user frame that holds an address, and what it keeps there."""

    frame: OpenFrame
    label: Label


class Values:
    """`frames` gives the open frames, outermost first; `state.frames` takes time to list them."""

    def __init__(
        self,
        layouts: Layouts,
        state: State,
        frames: Callable[[], Sequence[OpenFrame]] | None = None,
    ) -> None:
        self._layouts, self._program, self._state = layouts, layouts.program, state
        self._frames = frames or state.frames

    def text(self, type: Type | None, data: bytes, limit: int = 60) -> str:
        return format_value(type, data, self.pointer, limit)

    def labelled(
        self, label: Label, data: bytes, limit: int = 60, written: bytes | None = None
    ) -> str:
        """The bytes from `label.start` on, read as their role and type suggest."""
        number = int.from_bytes(data, "little")
        if label.fields:
            texts = [field_text(field, data[field.offset :]) for field in label.fields]
            return texts[0] if len(texts) == 1 else "{" + ", ".join(texts) + "}"
        if label.role == "return_address":
            return self._program.name_at(number) or f"{number:#x}"
        if label.role == "canary":
            return f"{number:#x}"
        if label.role == "saved_register" and (frame := self.frame_pointed_at(number)):
            return f"{frame.function.name}'s frame"
        whole = label.type is not None and len(data) >= min(label.type.size, 10)
        typed = whole or (label.type is not None and label.type.aggregate)
        return format_value(label.type if typed else None, data, self.pointer, limit, written)

    def pointer(self, address: int, type: Type | None = None) -> str:
        """`&x in main`, a function, a string, `NULL`, or else the number. `type` is the target."""
        target = (type or VOID).plain
        if owner := self.owner(address, target.size or 1):
            return _into_frame(owner, address, target)
        if target.character or target.kind == "void":
            data = self._constant_bytes(address)
            if is_text(data) or (data and target.name == "char"):
                return quoted(data, _LONGEST_STRING)
        if name := self._program.name_at(address):
            return name if self._is_code(address) else f"&{name}"
        return plain_pointer(address)

    def owner(self, address: int, size: int = 1) -> Owner | None:
        """A function's stack arguments count as its own."""
        frames = self._frames()
        position = self._position(frames, address)
        callee = frames[position + 1] if position + 1 < len(frames) else None
        for number in (position + 1, position) if callee else (position,):
            if number < 0 or not (frame := frames[number]).function.user:
                continue
            pc = frames[number + 1].caller_pc if number + 1 < len(frames) else self._state.pc
            label = self._layouts.label(frame.function, address - frame.cfa, size, pc, frame.cfa)
            if label.slot:
                return Owner(frame, label)
        return None

    def frame_pointed_at(self, address: int) -> OpenFrame | None:
        """The open frame whose frame pointer is `address`."""
        frames = self._frames()
        position = self._position(frames, address)
        if position < 0 or not (frame := frames[position]).function.user:
            return None
        fp_offset = self._layouts.layout(frame.function, frame.cfa).fp_offset
        return frame if fp_offset == address - frame.cfa else None

    @staticmethod
    def _position(frames: Sequence[OpenFrame], address: int) -> int:
        """That of the innermost frame whose CFA lies above an address, or -1."""
        return bisect_left(frames, -address, key=lambda frame: -frame.cfa) - 1

    def _constant_bytes(self, address: int) -> bytes:
        """A trace has the stacks, and the user's files as they were before the run."""
        size = 4 * _LONGEST_STRING + 4
        if any(start <= address < end for start, end in self._state.stacks):
            return self._state.read(address, size)
        module = self._program.module_at(address)
        symbols = module and self._program.symbols(module)
        if not module or not symbols:
            return b""
        linked = address - module.bias
        section = next((s for s in symbols.image.sections if s.holds(linked)), None)
        constant = section and section.name.startswith(".rodata")
        return symbols.image.read(linked, size) if constant else b""

    def _is_code(self, address: int) -> bool:
        module = self._program.module_at(address)
        symbols = module and self._program.symbols(module)
        return not (module and symbols and symbols.object_at(address - module.bias))


def _into_frame(owner: Owner, address: int, target: Type) -> str:
    label, function = owner.label, owner.frame.function.name
    variable, within = label.variable, address - owner.frame.cfa - label.start
    if label.role == "dynamic":
        return f"into {label.name} in {function}" if label.name else f"alloca in {function}"
    if variable is None or not label.name:
        return f"{address:#x} in {function}"
    at_start = label.slot is not None and label.slot.offset == address - owner.frame.cfa
    whole = at_start and label.slot is not None and label.slot.name == variable.name
    if whole and (target.kind == "void" or target is variable.type.plain):
        return f"&{variable.name} in {function}"
    return f"&{label.name}{f'+{within}' if within else ''} in {function}"
