"""Words for a write: which bytes, whose they are, and what they hold now."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from tracer.analysis.addresses import Owner
from tracer.analysis.layout.writes import merged
from tracer.analysis.objects.model import Object
from tracer.analysis.selection import Pick
from tracer.binary.names import is_standard_template, spellings
from tracer.record.events import Store
from tracer.render.listing.cursor import Cursor
from tracer.render.listing.entries import Acted
from tracer.render.listing.reasons import Reason
from tracer.render.names import label_text, slot_text
from tracer.render.spelling import format_value
from tracer.render.stores import Stores
from tracer.text import counted

_MOST_PIECES = 12


@dataclass
class WriteGroup:
    """The writes of one instruction, or those that a folded call makes in one go."""

    pick: Pick
    step: int
    by_kernel: bool
    old: int
    """What its first write replaced."""
    spans: list[tuple[int, int]] = field(default_factory=list)

    def takes(self, anchor: int, step: int, store: int) -> bool:
        same = anchor == self.pick.anchor and (store == Store.KERNEL) == self.by_kernel
        return same and (step == self.step or not self.pick.shown)

    @property
    def size(self) -> int:
        return sum(high - low for low, high in merged(self.spans))


class WriteEntries:
    def __init__(self, cursor: Cursor) -> None:
        self._cursor, self._stores = cursor, Stores(cursor.layouts, cursor.values, cursor.state)

    def tell(self, group: WriteGroup) -> Iterator[Acted]:
        cursor, pc = self._cursor, self._cursor.state.pc
        if group.by_kernel or not group.pick.shown:
            writer = "the kernel" if group.by_kernel else cursor.frame.function.name
            writer = spellings(writer)[-1] if is_standard_template(writer) else writer
            for low, high in merged(group.spans):
                for effect, reason in self._pieces(low, high):
                    yield Acted(group.pick.depth + 1, f"by {writer}", effect, reason)
            return
        instruction = cursor.program.instruction_at(pc)
        if instruction and instruction.is_call:
            # The return address is listed with the frame that it begins.
            return
        for low, high in merged(group.spans):
            if held := self._held(low):
                effect, reason = self._to_object(held, low, high, group.old)
            elif instruction and instruction.repeated and instruction.memory:
                effect, reason = self._filled(low, high, instruction.memory.size)
            else:
                effect, reason = self._stored(low, high, group.old)
            yield Acted(
                group.pick.depth + 1, cursor.instruction(pc), effect, reason, cursor.line_at(pc)
            )

    def _stored(self, low: int, high: int, old: int) -> tuple[str, Reason]:
        cursor, frame, size = self._cursor, self._cursor.frame, high - low
        owner = cursor.values.addresses.describe_write(cursor.stack(), low, size, old).owner
        effect = f"{self._place(owner, low)} ← {cursor.values.stored(owner, low, size)}"
        if cursor.selection.old_values and size <= 8:
            effect += replaced(old, size)
        if owner and owner.frame is not frame:
            return effect, _by_another(owner)
        return effect, cursor.reasons.write(frame.function, cursor.state.pc, owner and owner.label)

    def _to_object(self, held: Object, low: int, high: int, old: int) -> tuple[str, Reason]:
        cursor, size = self._cursor, high - low
        store = self._stores.by_instruction(cursor.frame, held, low, size, old)
        was = replaced(old, size) if cursor.selection.old_values and size <= 8 else ""
        return f"{store.target} ← {store.value}{was}", Reason("", store.reason)

    def _held(self, address: int) -> Object | None:
        values = self._cursor.values
        if values.addresses.is_on_a_stack(address):
            return None
        # A wide store may begin just before its object.
        return next(filter(None, map(values.recorded_at, range(address, address + 8))), None)

    def _filled(self, low: int, high: int, unit: int) -> tuple[str, Reason]:
        """A `rep` is one line, whatever it covers."""
        size, owner = high - low, self._owner(low, high - low)
        data = self._cursor.state.read(low, size)
        if data == data[:unit] * (size // unit):
            value = f"{size // unit:,} × {int.from_bytes(data[:unit], 'little'):#x}"
        else:
            value = self._cursor.values.stored(owner, low, size)
        text = f"fills {counted(size, 'byte')}"
        if owner and (slot := owner.label.slot) and high <= owner.frame.cfa + slot.end:
            text += f" of {slot_text(slot)}"
        return f"{self._place(owner, low)} ← {value}", Reason("", text)

    def _pieces(self, low: int, high: int) -> Iterator[tuple[str, Reason]]:
        """A line for each object, or slot of a user frame, that a long write covers."""
        for _ in range(_MOST_PIECES):
            if low < high and (held := self._held(low)):
                end = min(high, held.address + held.size_at(self._cursor.state.step))
                end = end if low < end else high
                store = self._stores.to_part(held, low, end - low)
                yield f"{store.target} ← {store.value}", Reason("", store.reason)
                low = end
                continue
            owner = self._owner(low, 1) if low < high else None
            if owner is None or owner.label.slot is None:
                return
            end = min(high, owner.frame.cfa + owner.label.slot.end)
            owner = self._owner(low, end - low) or owner
            value = self._cursor.values.stored(owner, low, end - low)
            yield f"{self._place(owner, low)} ← {value}", _by_another(owner)
            low = end
        if low < high:
            yield f"and {counted(high - low, 'byte')} more", Reason()

    def _owner(self, address: int, size: int) -> Owner | None:
        return self._cursor.values.describe(address, size).owner

    def _place(self, owner: Owner | None, address: int) -> str:
        if owner is None or owner.frame is self._cursor.frame:
            return self._cursor.place(address)
        return f"{owner.frame.function.name}'s {owner.activation.place(address)}"


def replaced(old: int, size: int) -> str:
    return f" (was {format_value(None, old.to_bytes(size, 'little'))})"


def _by_another(owner: Owner) -> Reason:
    label = owner.label
    return Reason("", "overwrites the " * label.is_linkage + label_text(label))
