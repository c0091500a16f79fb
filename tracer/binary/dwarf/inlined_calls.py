"""Finds where some functions are inlined, without reading the rest of a unit.

pyelftools takes seconds to read every entry of an optimised library. An inlined call's entry
begins with its abbreviation's code and a reference to its function, which a search finds at once.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from itertools import count
from typing import Any

from tracer.binary.dwarf.entries import Die, name_of, text_of, tolerating_damage
from tracer.binary.names import demangle

_CALL = "DW_TAG_inlined_subroutine"


def inlined_calls(unit: Any, is_wanted: Callable[[str], bool]) -> Iterator[tuple[str, Die]]:
    """The calls in a unit of the functions whose names, demangled, are wanted."""
    abbreviations = _abbreviations(unit)
    calls = {code: each for code, each in abbreviations.items() if each["tag"] == _CALL}
    first = {next(each.iter_attr_specs(), None) for each in calls.values()}
    if first - {("DW_AT_abstract_origin", "DW_FORM_ref4")}:
        named = ((_name(die), die) for die in unit.iter_DIEs() if die.tag == _CALL)
        yield from (call for call in named if is_wanted(call[0]))
        return
    functions = tuple(c for c, each in abbreviations.items() if each["tag"] == "DW_TAG_subprogram")
    start = unit.cu_offset
    data = unit.dwarfinfo.sections["info"][start : start + unit.size]

    @cache
    def wanted_name(reference: bytes) -> str | None:
        offset = int.from_bytes(reference, "little")
        # Other bytes may look like a call by chance.
        with tolerating_damage():
            if data.startswith(functions, offset):
                name = _name(unit.get_DIE_from_refaddr(start + offset))
                return name if is_wanted(name) else None
        return None

    for code in calls:
        for match in re.finditer(re.escape(code) + rb"(?=(....))", data, re.DOTALL):
            if name := wanted_name(match[1]):
                with tolerating_damage():
                    yield name, unit.get_DIE_from_refaddr(start + match.start())


def _abbreviations(unit: Any) -> dict[bytes, Any]:
    """By their codes in LEB128. Compilers number them from 1, and need no more than two bytes."""
    table, found = unit.get_abbrev_table(), {}
    with suppress(KeyError):
        for code in count(1):
            encoded = [code] if code < 128 else [code & 127 | 128, code >> 7]
            found[bytes(encoded)] = table.get_abbrev(code)
    return found


def _name(die: Die) -> str:
    linkage = text_of(die, "linkage_name")
    return demangle(linkage) if linkage.startswith("_Z") else name_of(die)
