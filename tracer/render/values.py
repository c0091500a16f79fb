"""Values at one point of a run, where a pointer can be shown as what it points to."""

from collections.abc import Callable
from functools import lru_cache

from tracer.analysis.addresses import Addresses, CallStack, Description, Owner
from tracer.analysis.layout.layouts import Layouts
from tracer.analysis.layout.model import Label
from tracer.analysis.objects.model import Object
from tracer.analysis.objects.table import Objects
from tracer.binary.dwarf.types import VOID, Type, UnionChoice
from tracer.code.inlining import inlined_name
from tracer.render.objects import pointer_text
from tracer.render.spelling import field_text, format_value, is_text, plain_pointer, quoted
from tracer.trace.state import OpenFrame, State

_LONGEST_STRING = 40
_MOST_BYTES = 4096

Read = Callable[[int, int], bytes]


class Values:
    """`stack` gives the one that runs, since listing a state's frames takes time."""

    def __init__(
        self,
        layouts: Layouts,
        state: State,
        stack: Callable[[], CallStack],
        limit: int = 60,
        objects: Objects | None = None,
    ) -> None:
        self._program, self._state, self._stack, self._limit = layouts.program, state, stack, limit
        self.objects = known = objects or Objects(layouts.program)
        self.addresses = Addresses(layouts, state, lambda address: known.at(address, state.step))
        self._code_name = lru_cache(4096)(self._program.name_at)

    def describe(self, address: int, size: int = 1, unions: UnionChoice = "whole") -> Description:
        return self.addresses.describe(self._stack(), address, size, unions)

    def text(
        self, type: Type | None, data: bytes, written: bytes | None = None, limit: int | None = None
    ) -> str:
        return format_value(type, data, self.pointer, limit or self._limit, written, self.read)

    def read(self, address: int, size: int) -> bytes | None:
        """Bytes that a value refers to, if the trace has them."""
        step, held = self._state.step, self.recorded_at(address)
        is_held = held and step < held.freed and address + size <= held.address + held.size_at(step)
        is_known = is_held or self.addresses.is_on_a_stack(address)
        return self._state.read(address, size) if is_known else None

    def recorded_at(self, address: int) -> Object | None:
        """The object at an address, if the trace has its bytes."""
        return self.objects.recorded_at(address, self._state.step)

    def of_object(self, held: Object, label: Label, size: int, read: Read | None = None) -> str:
        """A part of a heap block or a global. `size` counts if the part has no type."""
        read, start = read or self._state.read, held.address + label.start
        if label.fields:
            return _fields_text(label, start, read)
        size = label.type.size if label.type else size
        return self.text(label.type, read(start, min(size, _MOST_BYTES)))

    def held(
        self,
        frame: OpenFrame,
        label: Label,
        address: int,
        size: int,
        written: bytes | None = None,
        read: Read | None = None,
    ) -> str:
        """Some bytes of a frame, read as their label suggests. Bit-fields are read whole."""
        read, start = read or self._state.read, frame.cfa + label.start
        data = read(address, size)
        number = int.from_bytes(data, "little")
        if label.out_of_scope or (start != address and not label.fields):
            return self.text(None, data, written)
        if label.fields:
            return _fields_text(label, start, read)
        if label.role == "return_address":
            return self.return_address(frame, number)
        if label.role == "canary":
            return f"{number:#x}"
        if label.role == "saved_register" and (name := self.frame_pointed_at(number)):
            return name
        type = label.type
        typed = type and type.size and (type.aggregate or size >= min(type.size, 10))
        return self.text(type if typed else None, data, written)

    def stored(self, owner: Owner | None, address: int, size: int) -> str:
        """What has just been written."""
        if owner and owner.label.role not in ("saved_register", "va_save"):
            return self.held(owner.frame, owner.label, address, size)
        data = self._state.read(address, size)
        if owner is None:
            return self.text(None, data)
        # A register that is only being kept has no type, so a name for it would mislead.
        return self.frame_pointed_at(int.from_bytes(data, "little")) or format_value(None, data)

    def return_address(self, frame: OpenFrame, address: int) -> str:
        """After a call that ends its function, it lies in the next; but it is the caller's."""
        call = self._program.instruction_at(frame.caller_pc)
        within = call.address if call and call.end == address else address
        return self._code_name(address, within) or f"{address:#x}"

    def pointer(self, address: int, type: Type | None = None) -> str:
        """`&x in main`, `&node#2`, a function, a string, `NULL` or a number, for a target type."""
        target = (type or VOID).plain
        kind: UnionChoice = "float" if target.encoding == "float" else "integer"
        is_scalar = target.size and not target.aggregate
        found = self.describe(address, target.size or 1, kind if is_scalar else "whole")
        if found.owner:
            return _into_frame(found.owner, address, target)
        if target.character or target.kind == "void":
            data = self._constant_bytes(address)
            if is_text(data) or (data and target.name == "char"):
                return quoted(data, _LONGEST_STRING)
        if found.held:
            return pointer_text(found.held, address, target, self._state.step)
        if name := self._program.name_at(address):
            return name if self._is_code(address) else f"&{name}"
        dangles = found.region == "below_sp" and target.kind != "void"
        return plain_pointer(address) + " (below the stack pointer)" * dangles

    def frame_pointed_at(self, address: int) -> str:
        """`main's frame`, if an address is the frame pointer of an open frame."""
        owner = self.describe(address).owner
        if owner and owner.activation.fitted.layout.fp_offset == address - owner.frame.cfa:
            return f"{owner.frame.function.name}'s frame"
        return ""

    def _constant_bytes(self, address: int) -> bytes:
        """A trace has the stacks, and the user's files as they were before the run."""
        size = 4 * _LONGEST_STRING + 4
        if self.addresses.is_on_a_stack(address):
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


def _fields_text(label: Label, start: int, read: Read) -> str:
    texts = [field_text(each, read(start + each.offset, each.size)) for each in label.fields]
    return texts[0] if len(texts) == 1 else "{" + ", ".join(texts) + "}"


def _into_frame(owner: Owner, address: int, target: Type) -> str:
    label, offset, variable = owner.label, address - owner.frame.cfa, owner.label.variable
    inlined = variable and variable.inlined
    function = inlined_name(inlined) if inlined else owner.frame.function.name
    if label.role == "dynamic" and variable is None:
        return f"alloca{_past(offset - label.base)} in {function}"
    if variable is None or not label.name:
        return f"{address:#x} in {function}"
    if label.out_of_scope:
        return f"{address:#x} in {function} ({variable.name} is out of scope)"
    if offset == label.base and (target.kind == "void" or target is variable.type.plain):
        return f"&{variable.name} in {function}"
    return f"&{label.name}{_past(offset - label.start)} in {function}"


def _past(distance: int) -> str:
    return f"+{distance}" if distance else ""
