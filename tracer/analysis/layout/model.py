"""What a frame looks like. Offsets count from the CFA, so a frame's own are negative."""

from bisect import bisect_left
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple

from tracer.arch import Arch
from tracer.record.recording import Function

if TYPE_CHECKING:
    from tracer.binary.dwarf.functions import Variable
    from tracer.binary.dwarf.types import Member, Type

Role = Literal[
    "return_address", "saved_register", "argument", "parameter", "local", "temporary", "outgoing",
    "canary", "va_save", "dynamic", "padding",
]  # fmt: skip

Purpose = Literal[
    "argument", "result_address", "address", "home", "from_register", "caller_saved", "cfa",
    "return_address", "argc", "alignment", "unused", "probe",
]  # fmt: skip


class Use(NamedTuple):
    """What a role leaves unsaid about some bytes.

    argument        argument `name`, or its member `path`, of `callee`
    result_address  where this function, or `callee`, is to put its result
    address         that of the variable `name`, which lies elsewhere
    home            room for the register arguments of this function, or of `callee`
    from_register   a parameter that arrived in the register `name`
    caller_saved    a register that is kept across a call
    cfa             the register that held the CFA while the stack was realigned
    return_address  a copy of it, in a realigned frame
    argc            what `_start` has in place of a return address
    alignment       the gap left by aligning the stack to `size`
    unused          the part of a register save area that is never filled
    probe           below the frame: the prologue goes this deep only to touch the page there
    """

    purpose: Purpose
    name: str = ""
    path: str = ""
    callee: str = ""
    size: int = 0


@dataclass(frozen=True)
class Slot:
    """Bytes with one role."""

    offset: int
    size: int
    role: Role
    name: str | None = None
    """A variable, a piece of one such as `p.y`, or a saved register."""
    aliases: tuple[str, ...] = ()
    """Other variables that use these bytes at other times."""
    use: Use | None = None
    variable: "Variable | None" = field(default=None, repr=False, compare=False)
    declared: "Type | None" = field(default=None, repr=False, compare=False)
    """The type of what `name` names."""

    @property
    def end(self) -> int:
        return self.offset + self.size

    @property
    def type(self) -> str | None:
        return str(self.declared) if self.declared else None


@dataclass(frozen=True)
class Layout:
    """The frame of a function's largest call."""

    name: str
    calls: int
    size: int
    red_zone: int
    convention: str
    candidates: tuple[str, ...]
    """The conventions that fit, if several do."""
    slots: tuple[Slot, ...]
    """From the highest offset down, with no gap or overlap."""
    fp_offset: int | None
    """Where the frame pointer points, if there is one."""
    sp_offset: int
    """Where the stack pointer points after the prologue."""
    sp_based: range
    """Offsets that the code reaches from the stack pointer, even if it has a frame pointer."""
    writes: int
    """Stack writes by all its calls, their return addresses included."""
    function: Function = field(repr=False)
    arch: Arch = field(repr=False)
    predicted: bool = False
    """It comes from the code alone, and covers every path. No call is counted."""
    grows: bool = False
    """It is predicted, and takes more than `size` at run time, as with `alloca`."""

    @property
    def frame_pointer(self) -> bool:
        return self.fp_offset is not None

    @property
    def saved_registers(self) -> tuple[str, ...]:
        names = (slot.name for slot in self.slots if slot.role == "saved_register")
        return tuple(dict.fromkeys(filter(None, names)))

    def slot_at(self, offset: int) -> Slot | None:
        position = bisect_left(self.slots, -offset, key=lambda slot: -slot.offset)
        found = position < len(self.slots) and offset < self.slots[position].end
        return self.slots[position] if found else None

    def counts_from_sp(self, offset: int) -> bool:
        return self.fp_offset is None or offset in self.sp_based

    @property
    def has_moving_places(self) -> bool:
        """Whether places count from a stack pointer that moves on after the prologue."""
        return self.sp_offset > -self.size and any(
            self.counts_from_sp(s.offset) for s in self.slots
        )

    def place(self, offset: int, sp: int | None = None) -> str:
        """An offset as the disassembly spells it: `[ebp-4]`, `[rsp+16]`.

        `sp` is where the stack pointer is; by default, where the prologue leaves it.
        """
        if self.counts_from_sp(offset):
            return spell(self.arch.sp, offset - (self.sp_offset if sp is None else sp))
        return spell(self.arch.fp, offset - (self.fp_offset or 0))


@dataclass(frozen=True)
class Label:
    """What some bytes of a frame hold at one instruction."""

    role: Role
    name: str | None
    """Down to the member or element: `p.y`, `cells[3]`."""
    type: "Type | None"
    """Of that member or element."""
    variable: "Variable | None"
    start: int
    """The offset at which the member or element begins."""
    base: int = 0
    """The offset at which the whole variable or block begins."""
    use: Use | None = None
    slot: Slot | None = None
    fields: "tuple[Member, ...]" = ()
    """The bit-fields of `type`, a struct, that lie in the bytes."""
    hole: bool = False
    """The bytes are padding within the variable."""
    out_of_scope: bool = False
    """The bytes are the variable's only at other instructions, and may now hold anything."""

    @property
    def is_linkage(self) -> bool:
        """Whether the function needs these bytes intact in order to return."""
        by_caller = self.use is not None and self.use.purpose == "caller_saved"
        return self.role in ("return_address", "saved_register", "canary") and not by_caller


def spell(register: str, displacement: int) -> str:
    return f"[{register}{displacement:+}]" if displacement else f"[{register}]"


# The words for a slot or a label are for people alone: decide by roles and uses.
