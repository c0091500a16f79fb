"""Reads the attributes of pyelftools' entries, in whatever form they take."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from tracer.text import decode

Die = Any
"""A debugging information entry of pyelftools."""
Ranges = tuple[tuple[int, int], ...]

_MOST_ORIGINS = 8


def tolerating_damage() -> suppress:
    """pyelftools meets damaged input with errors of every class, assertions among them."""
    return suppress(Exception)


def origins(die: Die) -> Iterator[Die]:
    """`die`, then the abstract instances and declarations that complete it (DWARF 5, 3.3.8)."""
    for _ in range(_MOST_ORIGINS):
        yield die
        links = [n for n in ("DW_AT_abstract_origin", "DW_AT_specification") if n in die.attributes]
        if not links:
            return
        die = die.get_DIE_from_attribute(links[0])


def own(die: Die, name: str, default: Any = None) -> Any:
    """The value of `DW_AT_<name>`."""
    attribute = die.attributes.get(f"DW_AT_{name}")
    return default if attribute is None else attribute.value


def inherited(die: Die, name: str, default: Any = None) -> Any:
    values = (own(origin, name) for origin in origins(die))
    return next((value for value in values if value is not None), default)


def referenced(die: Die, name: str) -> Die | None:
    """The entry that an attribute, own or inherited, points to."""
    for origin in origins(die):
        if f"DW_AT_{name}" in origin.attributes:
            target = origin.get_DIE_from_attribute(f"DW_AT_{name}")
            # A type that is in a unit of its own leaves a stub behind.
            if "DW_AT_signature" in target.attributes:
                return target.get_DIE_from_attribute("DW_AT_signature")
            return target
    return None


def name_of(die: Die) -> str:
    return text_of(die, "name")


def text_of(die: Die, attribute: str) -> str:
    text = inherited(die, attribute)
    return decode(text) if isinstance(text, bytes) else ""


def code_ranges(die: Die) -> Ranges:
    """The addresses that a unit, function or block covers, its entry's range first."""
    low, high = own(die, "low_pc"), die.attributes.get("DW_AT_high_pc")
    if low is not None and high is not None:
        absolute = high.form.startswith("DW_FORM_addr")
        return ((int(low), int(high.value if absolute else low + high.value)),)
    if own(die, "ranges") is None:
        return ()
    entries = die.dwarfinfo.range_lists().get_range_list_at_offset(own(die, "ranges"), die.cu)
    return tuple((start, end) for start, end, _ in rebased(entries, die) if start < end)


def rebased(entries: list[Any], die: Die) -> Iterator[tuple[int, int, Any]]:
    """The start and end of each entry of a range list or location list (DWARF 5, 2.17.3)."""
    base = own(die.cu.get_top_DIE(), "low_pc", 0)
    for entry in entries:
        if hasattr(entry, "base_address"):
            base = entry.base_address
        else:
            bias = 0 if entry.is_absolute else base
            yield bias + entry.begin_offset, bias + entry.end_offset, entry


def covers(ranges: Ranges, address: int) -> bool:
    return any(start <= address < end for start, end in ranges)
