"""The calls that the source has open at an address, although the machine has one frame there."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, NamedTuple

from tracer.binary.names import demangle, spellings

if TYPE_CHECKING:
    from tracer.binary.dwarf.functions import Inlined, Subprogram
    from tracer.binary.dwarf.info import DebugInfo
    from tracer.binary.dwarf.lines import Line


class SourceCall(NamedTuple):
    """One line of a debugger's backtrace."""

    name: str
    line: "Line | None"
    """How far it has got: in all but the innermost, to the call of the next."""
    inlined: "Inlined | None" = None
    """None for the host, which is the function that owns the frame."""


def source_calls(info: "DebugInfo | None", host: str, address: int) -> tuple[SourceCall, ...]:
    """The calls inlined at a link-time address, innermost first, and last their host."""
    if info is None:
        return (SourceCall(host, None),)
    line, subprogram = info.line_at(address), info.function_at(address)
    calls = []
    for inlined in reversed(subprogram.inlined_at(address) if subprogram else []):
        calls.append(SourceCall(inlined_name(inlined), line, inlined))
        line = info.call_site(inlined)
    return (*calls, SourceCall(host, line))


def inlined_name(inlined: "Inlined") -> str:
    """The name that the function would have if it had been called."""
    mangled = inlined.linkage_name.startswith("_Z")
    return demangle(inlined.linkage_name) if mangled else inlined.name


def inlined_matching(host: "Subprogram | None", patterns: Sequence[str]) -> "list[Inlined]":
    """The calls with code in a function that go by one of some names or globs."""
    calls = (call for call in (host.inlined if host else ()) if call.ranges)
    return [call for call in calls if matches(inlined_name(call), patterns)]


def matches(function: str, patterns: Sequence[str]) -> bool:
    names = spellings(function)
    return any(name == glob or fnmatchcase(name, glob) for name in names for glob in patterns)


def inlined_functions(info: "DebugInfo") -> set[str]:
    """The bare names of those whose calls may have been inlined. It reads no function's body."""
    functions = info.defined_functions.items()
    return {_bare(name) for name, inlined in functions if inlined or info.is_link_time_optimised}


def is_inlined(info: "DebugInfo", name: str) -> bool:
    return _bare(spellings(name if "(" in name else f"{name}()")[-1]) in inlined_functions(info)


def _bare(name: str) -> str:
    return name.partition("<")[0].rpartition("::")[2]
