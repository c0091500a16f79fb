"""Events one at a time, for scripts."""

from collections.abc import Iterator
from typing import NamedTuple

import pyarrow as pa

from tracer.arch import Arch
from tracer.record.events import changed_slots
from tracer.trace.schema import slot_names


class Event(NamedTuple):
    """A row of the trace: see docs/trace-format.md. A field that its kind lacks is None."""

    kind: str
    step: int
    thread: int
    frame: int
    parent: int | None
    function: str | None
    function_id: int | None
    user: bool | None
    cfa: int | None
    via: str | None
    pc: int
    addr: int | None
    size: int | None
    length: int | None
    value: int | None
    old: int | None
    by: str | None
    push: bool | None
    sp: int | None
    fd: int | None
    data: bytes | None
    registers: dict[str, int] | None
    process: int = 0
    inherited: bool | None = None
    flags: int | None = None
    block: int | None = None

    def __repr__(self) -> str:
        hexadecimal = ("cfa", "pc", "addr", "value", "old", "sp")
        shown = (
            f"{name}={hex(value) if name in hexadecimal else repr(value)}"
            for name, value in self._asdict().items()
            if value is not None
        )
        return f"Event({', '.join(shown)})"


def events_of(table: pa.Table, arch: Arch) -> Iterator[Event]:
    names = slot_names(arch)
    columns = {name: table[name].to_pylist() for name in Event._fields}
    columns["registers"] = [
        {names[slot]: value for slot, value in changed_slots(memoryview(data))} if data else None
        for data in columns["registers"]
    ]
    return map(Event._make, zip(*columns.values(), strict=True))
