"""Everything in a trace but its events, and the three JSON records that store it."""

import binascii
import zlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from typing import Any, TypeVar

from tracer.arch import ARCHES, Arch
from tracer.binary.names import plain_name
from tracer.errors import TracerError
from tracer.linux.world import Outcome
from tracer.notices import Notice, Topic
from tracer.record.events import Detail
from tracer.record.extents import KINDS, Extent, Overflow, StackTable
from tracer.record.recording import Catalog, Function, Module, Recording
from tracer.trace.schema import FORMAT
from tracer.version import __version__

Record = dict[str, Any]

_LARGEST_FILE = 1 << 30
_EXIT_REASONS = ("exited", "signal", "limit", "error")
_FORMAT_1_DEFAULTS: dict[str, Record] = {
    "header": {},
    "program": {"other_sources": {}, "stacks": [], "overflows": [], "ran": [0, 1 << 48]},
    "exit": {"events": None},
}
"""For each record, what stands in for the fields that format 2 added."""


class DamagedTrace(TracerError):
    """A stored trace is not as tracer wrote it."""

    def __init__(self, problem: object, name: object = "the trace") -> None:
        super().__init__(f"{name} is damaged or incomplete: {problem}", "Record it again.")
        self.problem = problem


@dataclass(frozen=True)
class Header:
    """What is known before the run."""

    arch: Arch
    detail: Detail
    program: str
    arguments: tuple[str, ...] = ()
    compiler: str = ""
    """The compiler's version line, if tracer built the program."""
    flags: tuple[str, ...] = ()
    entry: str = ""
    """The function that `--entry` started at."""
    stack_size: int = 0
    sources: Mapping[str, bytes] = field(default_factory=dict)
    """The user's source files, by the names in their debug information."""
    other_sources: Mapping[str, str] = field(default_factory=dict)
    """The digests of those that a stored trace leaves out, since none of their code ran."""

    @cached_property
    def digests(self) -> dict[str, str]:
        """The SHA-256 of every source, which tells whether two runs are of the same code."""
        from hashlib import sha256

        held = {name: sha256(text).hexdigest() for name, text in self.sources.items()}
        return held | dict(self.other_sources)


Plain = TypeVar("Plain", Header, Outcome, Function, Module, Notice, Extent, Overflow)


def header_record(header: Header) -> Record:
    known = {item.name: getattr(header, item.name) for item in fields(header)}
    del known["sources"], known["other_sources"]
    known |= {"arch": header.arch.name, "detail": str(header.detail)}
    return {"kind": "header", "format": FORMAT, "tracer": __version__, **known}


def closing_records(
    header: Header, catalog: Catalog, recording: Recording, events: int
) -> tuple[Record, Record]:
    """The `program` record, which makes the trace self-contained, and the `exit` record."""
    where = {"step": recording.steps, "thread": recording.thread}
    program = {
        "kind": "program",
        **where,
        "functions": [vars(function) for function in catalog.functions],
        "modules": list(map(_module_record, catalog.modules)),
        "sources": {name: _pack(text) for name, text in header.sources.items()},
        "other_sources": header.other_sources,
        "blocks": [[address, len(code)] for address, code in catalog.code.items()],
        "code": _pack(b"".join(catalog.code.values())),
        "stacks": [vars(each) for found in catalog.stacks.by_end.values() for each in found],
        "ran": catalog.ran,
        "overflows": [asdict(overflow) for overflow in catalog.stacks.overflows],
    }
    end = {
        "kind": "exit",
        **where,
        "events": events,
        **asdict(recording.outcome),
        "pc": recording.pc,
    }
    registers = {name: hex(value) for name, value in recording.registers.items()}
    end["heaps"] = recording.heaps
    end["notices"] = [asdict(notice) for notice in recording.notices]
    return program, end | {"registers": registers, "notes": recording.notes}


def check_format(header: object, name: object) -> None:
    """Refuse what is no trace, or one of a format that this release does not know."""
    version = header.get("format") if isinstance(header, dict) else None
    if not isinstance(version, int) or version < 1:
        raise TracerError(f"{name} is not a trace", "Make one with `tracer run TARGET -o FILE`.")
    if version > FORMAT:
        raise TracerError(
            f"{name} is in trace format {version}, and tracer {__version__} reads up to {FORMAT}",
            "Upgrade tracer, or record the trace again with this release.",
        )


def from_records(head: Record, program: Record, end: Record) -> tuple[Header, Catalog, Recording]:
    try:
        if head["format"] == 1:
            records = zip(_FORMAT_1_DEFAULTS.values(), (head, program, end), strict=True)
            head, program, end = (defaults | record for defaults, record in records)
        header, catalog = _header(head, program), _catalog(program)
        recording = _recording(end, _notices(head, end, catalog))
    except (KeyError, TypeError, ValueError, AttributeError, zlib.error) as error:
        raise DamagedTrace(f"its description of the run is unreadable ({error!r})") from error
    held = range(len(catalog.modules))
    if not held or any(f.module not in (None, *held) for f in catalog.functions):
        raise DamagedTrace("a module is missing")
    if recording.outcome.reason not in _EXIT_REASONS or not 0 <= recording.outcome.status < 256:
        raise DamagedTrace("it does not say how the run ended")
    return header, catalog, recording


def _header(head: Record, program: Record) -> Header:
    return replace(
        _plain(Header, head),
        arch=ARCHES[head["arch"]],
        detail=Detail[head["detail"].upper()],
        arguments=_texts(head["arguments"]),
        flags=_texts(head["flags"]),
        sources={name: _unpack(text) for name, text in program["sources"].items()},
        other_sources={name: str(digest) for name, digest in program["other_sources"].items()},
    )


def _catalog(program: Record) -> Catalog:
    code, blocks, offset = _unpack(program["code"]), {}, 0
    for address, size in program["blocks"]:
        blocks[_number(address)] = code[offset : offset + size]
        offset += size
    return Catalog(
        functions=list(map(_function, program["functions"])),
        modules=list(map(_module, program["modules"])),
        code=blocks,
        stacks=_stacks(program),
        ran=sorted(map(_number, program["ran"])),
    )


def _stacks(program: Record) -> StackTable:
    table = StackTable()
    for entry in program["stacks"]:
        table.add(_extent(entry))
    for entry in program["overflows"]:
        table.overflows.append(_plain(Overflow, entry | {"stack": _extent(entry["stack"])}))
    return table


def _extent(entry: Record) -> Extent:
    extent = _plain(Extent, entry)
    if extent.kind not in KINDS or not 0 <= extent.start < extent.end:
        raise ValueError(extent)
    return extent


def _module_record(module: Module) -> Record:
    files = [[role, _pack(data)] for role, data in module.debug_files]
    return vars(module) | {"data": _pack(module.data), "debug_files": files}


def _module(record: Record) -> Module:
    files = tuple((role, _unpack(text)) for role, text in record.get("debug_files", ()))
    return _plain(Module, record | {"data": _unpack(record["data"]), "debug_files": files})


def _function(record: Record) -> Function:
    if "symbol" not in record:
        # Format 1 has only the symbol, as the name.
        name = record["name"]
        record = record | {"name": name if record["user"] else plain_name(name), "symbol": name}
    return _plain(Function, record)


def _notices(head: Record, end: Record, catalog: Catalog) -> tuple[Notice, ...]:
    if head["format"] == 1:
        from tracer.trace.old_notes import notices_in

        return tuple(notices_in(_texts(end["notes"]), catalog))
    return tuple(replace(_plain(Notice, n), kind=Topic(n["kind"])) for n in end["notices"])


def _recording(end: Record, notices: tuple[Notice, ...]) -> Recording:
    return Recording(
        outcome=_plain(Outcome, end),
        steps=_number(end["step"]),
        thread=_number(end["thread"]),
        pc=_number(end["pc"]),
        registers={name: _number(int(value, 16)) for name, value in end["registers"].items()},
        notices=notices,
        heaps=tuple((_number(low), _number(high)) for low, high in end.get("heaps", ())),
    )


def _plain(kind: type[Plain], record: Record) -> Plain:
    """A dataclass from a record, with the types of its simple fields checked."""
    values = {item.name: record[item.name] for item in fields(kind) if item.name in record}
    for item in fields(kind):
        simple = item.type in (int, str, bool, int | None)
        if simple and not isinstance(record[item.name], item.type):  # type: ignore[arg-type]
            raise TypeError(item.name)
        if simple and isinstance(record[item.name], int):
            _number(abs(record[item.name]))
    return kind(**values)


def _number(value: object) -> int:
    if not isinstance(value, int) or not 0 <= value < 1 << 64:
        raise ValueError(value)
    return value


def _texts(values: list[str]) -> tuple[str, ...]:
    return tuple(map(str.__str__, values))


def _pack(data: bytes) -> str:
    return binascii.b2a_base64(zlib.compress(data, 1), newline=False).decode()


def _unpack(text: str) -> bytes:
    inflater = zlib.decompressobj()
    data = inflater.decompress(binascii.a2b_base64(text), _LARGEST_FILE)
    if not inflater.eof:
        raise ValueError("an embedded file is cut short")
    return data
