"""Words for a write: which bytes, whose they are, and what they hold now."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from tracer.analysis.layout.writes import merged
from tracer.analysis.story.entries import Acted
from tracer.analysis.story.reasons import Reason
from tracer.analysis.story.scene import Scene
from tracer.analysis.story.selection import Pick
from tracer.analysis.values import Owner, format_value
from tracer.record.events import Store
from tracer.text import counted

_MOST_PIECES = 12


@dataclass
class Burst:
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


class WriteTeller:
    def __init__(self, scene: Scene) -> None:
        self._scene = scene

    def tell(self, burst: Burst) -> Iterator[Acted]:
        scene, pc = self._scene, self._scene.state.pc
        if burst.by_kernel or not burst.pick.shown:
            writer = "the kernel" if burst.by_kernel else scene.frame.function.name
            for low, high in merged(burst.spans):
                for effect, reason in self._pieces(low, high):
                    yield Acted(burst.pick.depth + 1, f"by {writer}", effect, reason)
            return
        instruction = scene.program.instruction_at(pc)
        if instruction and instruction.mnemonic == "call" and instruction.target != instruction.end:
            # The return address is listed with the frame that it begins.
            return
        for low, high in merged(burst.spans):
            if instruction and instruction.repeated:
                effect, reason = self._filled(low, high, instruction.operands[0].size)
            else:
                effect, reason = self._stored(low, high, burst.old)
            yield Acted(
                burst.pick.depth + 1, scene.instruction(pc), effect, reason, scene.line_at(pc)
            )

    def _stored(self, low: int, high: int, old: int) -> tuple[str, Reason]:
        scene, frame, size = self._scene, self._scene.frame, high - low
        owner = scene.values.owner(low, size)
        effect = f"{self._place(owner, low)} ← {self._value(owner, low, high)}"
        if scene.selection.old_values and size <= 8:
            effect += replaced(old, size)
        if owner and owner.frame is not frame:
            return effect, _by_another(owner)
        offset = low - frame.cfa
        return effect, scene.reasons.write(frame.function, scene.state.pc, offset, size, frame.cfa)

    def _filled(self, low: int, high: int, unit: int) -> tuple[str, Reason]:
        """A `rep` is one line, whatever it covers."""
        size, owner = high - low, self._scene.values.owner(low, high - low)
        data = self._scene.state.read(low, size)
        if data == data[:unit] * (size // unit):
            value = f"{size // unit:,} × {int.from_bytes(data[:unit], 'little'):#x}"
        else:
            value = self._value(owner, low, high)
        text = f"fills {counted(size, 'byte')}"
        if owner and (slot := owner.label.slot) and high <= owner.frame.cfa + slot.end:
            text += f" of {slot.description}"
        return f"{self._place(owner, low)} ← {value}", Reason("", text)

    def _pieces(self, low: int, high: int) -> Iterator[tuple[str, Reason]]:
        """A line for each slot of a user frame that a long write covers."""
        for _ in range(_MOST_PIECES):
            owner = self._scene.values.owner(low, 1) if low < high else None
            if owner is None or owner.label.slot is None:
                return
            end = min(high, owner.frame.cfa + owner.label.slot.end)
            owner = self._scene.values.owner(low, end - low) or owner
            yield f"{self._place(owner, low)} ← {self._value(owner, low, end)}", _by_another(owner)
            low = end
        if low < high:
            yield f"and {counted(high - low, 'byte')} more", Reason()

    def _place(self, owner: Owner | None, address: int) -> str:
        scene = self._scene
        if owner is None or owner.frame is scene.frame:
            return scene.place(scene.frame, address)
        return f"{owner.frame.function.name}'s {scene.place(owner.frame, address)}"

    def _value(self, owner: Owner | None, low: int, high: int) -> str:
        values, data = self._scene.values, self._scene.state.read(low, high - low)
        if owner and owner.label.role in ("saved_register", "va_save"):
            # A register that is only being kept has no type, so a name for it would mislead.
            frame = values.frame_pointed_at(int.from_bytes(data, "little"))
            return f"{frame.function.name}'s frame" if frame else format_value(None, data)
        if owner and owner.frame.cfa + owner.label.start == low:
            return values.labelled(owner.label, data)
        return values.text(None, data)


def replaced(old: int, size: int) -> str:
    return f" (was {format_value(None, old.to_bytes(size, 'little'))})"


def _by_another(owner: Owner) -> Reason:
    label = owner.label
    return Reason("", "overwrites the " * label.is_linkage + label.description)
