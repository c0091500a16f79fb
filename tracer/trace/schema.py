"""The public fields of events. Every format is driven by this one table."""

from enum import Enum, auto
from typing import NamedTuple

from tracer.arch import X86_64, Arch
from tracer.record.events import FIRST_X87_SLOT, FIRST_XMM_SLOT, Kind, Via

FORMAT = 2


class Style(Enum):
    """How a field shows the cell that it comes from."""

    NUMBER = auto()
    HEX = auto()
    """A number that JSON spells as a string, since it may not fit a double."""
    OPTIONAL = auto()
    """A number, or null for 0."""
    CHOICE = auto()
    """One of the field's `choices`."""
    BYTES = auto()
    REGISTERS = auto()


class Field(NamedTuple):
    name: str
    type: str
    """Its Arrow type."""
    column: str
    """The `Batch` column that it shows, if any does."""
    kinds: tuple[Kind, ...]
    style: Style = Style.NUMBER
    choices: tuple[str, ...] | tuple[bool, ...] = ()
    """For a CHOICE, by the cell's value. Without any, that value is a function's index."""


_ALL = tuple(Kind)
_FRAME = (Kind.ENTER, Kind.LEAVE)
_ENTER, _WRITE = (Kind.ENTER,), (Kind.WRITE,)
_CHANGE, _BLOCK = (Kind.WRITE, Kind.STORE), (Kind.ALLOC, Kind.FREE)
ACCESSES = (*_CHANGE, Kind.READ)
RANGES = (Kind.STACK, Kind.GLOBAL, Kind.ALLOC)
"""These come with their bytes."""
_VIAS = tuple(via.name.lower() for via in Via)

FIELDS = (
    Field("kind", "string", "kind", _ALL, Style.CHOICE, tuple(k.name.lower() for k in Kind)),
    Field("step", "int64", "step", _ALL),
    Field("process", "int32", "", _ALL),
    Field("thread", "int32", "thread", _ALL),
    Field("frame", "int64", "frame", _ALL),
    Field("parent", "int64", "value", _ENTER, Style.OPTIONAL),
    Field("function", "string", "old", _ENTER, Style.CHOICE),
    Field("function_id", "int64", "old", _ENTER),
    Field("user", "bool", "old", _ENTER, Style.CHOICE),
    Field("cfa", "uint64", "addr", _FRAME),
    Field("via", "string", "flag", (*_FRAME, Kind.ALLOC), Style.CHOICE, _VIAS),
    Field("inherited", "bool", "size", _ENTER, Style.CHOICE, (False, True)),
    Field("pc", "uint64", "pc", _ALL),
    Field("addr", "uint64", "addr", (*ACCESSES, *RANGES, Kind.FREE)),
    Field("size", "uint8", "size", ACCESSES),
    Field("length", "uint64", "value", (Kind.LEAVE, *RANGES, Kind.FREE)),
    Field("value", "uint64", "value", ACCESSES, Style.HEX),
    Field("old", "uint64", "old", _CHANGE, Style.HEX),
    Field("by", "string", "flag", _CHANGE, Style.CHOICE, ("cpu", "kernel", "cpu")),
    Field("push", "bool", "flag", _WRITE, Style.CHOICE, (False, False, True)),
    Field("sp", "uint64", "addr", (Kind.SP, Kind.SWITCH)),
    Field("fd", "uint8", "flag", (Kind.OUTPUT,)),
    Field("flags", "uint64", "value", (Kind.STEP,), Style.OPTIONAL),
    Field("block", "int64", "old", _BLOCK),
    Field("data", "binary", "payloads", (*RANGES, Kind.OUTPUT), Style.BYTES),
    Field("registers", "binary", "payloads", (*_FRAME, Kind.STEP), Style.REGISTERS),
)

ADDED_IN_FORMAT_2 = ("process", "inherited", "flags", "block")


def slot_names(arch: Arch) -> tuple[str, ...]:
    """The name of each register slot; empty for those that the architecture lacks."""
    wide = [f"xmm{n}" for n in range((FIRST_X87_SLOT - FIRST_XMM_SLOT) // 2)] + ["st0", "st1"]
    unused = ("",) * (FIRST_XMM_SLOT - len(arch.registers))
    return (*arch.registers, *unused, *(name + half for name in wide for half in ("", "_high")))


REGISTER_COLUMNS = {name: slot for slot, name in enumerate(slot_names(X86_64)) if name != X86_64.sp}
"""What a Parquet file has in place of `registers`, with each one's slot."""
ARGUMENT_COLUMNS, RESULT_COLUMN = ("rdi", "rsi", "rdx", "rcx", "r8", "r9"), "rax"
"""These are given at calls and at returns, also where they have not changed."""
