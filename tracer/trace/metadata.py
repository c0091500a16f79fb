"""Everything in a trace but its events, as the JSON that stores it."""

import binascii
import zlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from typing import Any, TypeVar

from tracer.arch import ARCHES, Arch
from tracer.binary.names import plain_name
from tracer.errors import TracerError
from tracer.linux.entry.returned import CallResult
from tracer.linux.world import Outcome
from tracer.notices import Notice, Topic
from tracer.record.events import Detail
from tracer.record.executions import Execution
from tracer.record.extents import KINDS, Extent, Overflow, StackTable
from tracer.record.recording import Catalog, Function, Module, Recording
from tracer.trace.schema import FORMAT
from tracer.version import __version__

Record = dict[str, Any]

_LARGEST_FILE = 1 << 30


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


Plain = TypeVar("Plain", Header, Outcome, Function, Module, Notice, Extent, Overflow, Execution)


def header_record(header: Header) -> Record:
    known = {item.name: getattr(header, item.name) for item in fields(header)}
    del known["sources"], known["other_sources"]
    known |= {"arch": header.arch.name, "detail": str(header.detail)}
    return {"kind": "header", "format": FORMAT, "tracer": __version__, **known}


def program_record(header: Header, catalog: Catalog) -> Record:
    """What makes a trace self-contained."""
    return {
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


def ending_record(recording: Recording) -> Record:
    where = {"step": recording.steps, "thread": recording.thread}
    registers = {name: hex(value) for name, value in recording.registers.items()}
    state: Record = {"pc": recording.pc, "heaps": recording.heaps, "registers": registers}
    if returned := recording.outcome.returned:
        state["returned"] = returned.to_json()
    return where | {k: v for k, v in vars(recording.outcome).items() if k != "returned"} | state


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


def read_header(head: Record, program: Record) -> Header:
    return replace(
        _plain(Header, head),
        arch=ARCHES[head["arch"]],
        detail=Detail[head["detail"].upper()],
        arguments=_texts(head["arguments"]),
        flags=_texts(head["flags"]),
        sources={name: _unpack(text) for name, text in program["sources"].items()},
        other_sources={name: str(digest) for name, digest in program["other_sources"].items()},
    )


def read_catalog(program: Record) -> Catalog:
    code, blocks, offset = _unpack(program["code"]), {}, 0
    for address, size in program["blocks"]:
        blocks[_number(address)] = code[offset : offset + size]
        offset += size
    catalog = Catalog(
        functions=list(map(_function, program["functions"])),
        modules=list(map(_module, program["modules"])),
        code=blocks,
        stacks=_stacks(program),
        ran=sorted(map(_number, program["ran"])),
    )
    held = range(len(catalog.modules))
    if not held or any(f.module not in (None, *held) for f in catalog.functions):
        raise DamagedTrace("a module is missing")
    return catalog


def read_execution(record: Record, header: Header, catalog: Catalog) -> Execution:
    if record["via"] not in ("start", "fork", "exec"):
        raise ValueError(record["via"])
    return replace(
        _plain(Execution, record | {"arch": header.arch, "catalog": catalog, "path": None}),
        arguments=_texts(record["arguments"]),
        inherited={_number(copy): _number(original) for copy, original in record["inherited"]},
        ending=read_ending(record["exit"]),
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


def read_notices(head: Record, end: Record, catalog: Catalog) -> tuple[Notice, ...]:
    if head["format"] == 1:
        from tracer.trace.old_notes import notices_in

        return tuple(notices_in(_texts(end["notes"]), catalog))
    return tuple(replace(_plain(Notice, n), kind=Topic(n["kind"])) for n in end["notices"])


def read_ending(end: Record, notices: tuple[Notice, ...] = ()) -> Recording:
    returned = CallResult.from_json(end["returned"]) if "returned" in end else None
    return Recording(
        outcome=_plain(Outcome, end | {"returned": returned}),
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
