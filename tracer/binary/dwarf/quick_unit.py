"""pyelftools' units, with entries that are read several times as fast.

It parses each value through a general layer, keeps a unit's entries in a sorted list, and builds
every entry of a subtree just to step over it. Entries with a rare form are still left to it.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from elftools.dwarf.compileunit import CompileUnit
from elftools.dwarf.die import DIE, AttributeValue

from tracer.binary.dwarf import forms

_INDIRECT = ("strp", "line_strp", "flag", "strx", "strx1", "strx2", "addrx", "addrx1", "addrx2")
_TRANSLATED = {f"DW_FORM_{form}" for form in (*_INDIRECT, "loclistx", "rnglistx")}


class _Abbreviation(NamedTuple):
    tag: str
    has_children: bool
    fields: tuple[tuple[str, str, forms.Reader], ...]
    """Each attribute's name, form and reader."""


class QuickUnit(CompileUnit):
    def __init__(self, unit: Any, section: bytes) -> None:
        super().__init__(
            unit.header, unit.dwarfinfo, unit.structs, unit.cu_offset, unit.cu_die_offset
        )
        self.section = section
        self._offsets = range(self.cu_die_offset, self.cu_offset + self.size)
        self._entries: dict[int, DIE] = {}
        self._abbreviations: dict[int, _Abbreviation | None] = {}

    def abbreviation(self, code: int) -> _Abbreviation | None:
        """None if it has a form that only pyelftools reads."""
        if code not in self._abbreviations:
            declared = self.get_abbrev_table().get_abbrev(code)
            known = forms.readers(self["address_size"], self.dwarf_format() // 8)
            fields = []
            for spec in declared["attr_spec"]:
                is_implied = spec.form == "DW_FORM_implicit_const"
                read = forms.constant(spec.value) if is_implied else known.get(spec.form)
                fields += [(spec.name, spec.form, read)] if read else []
            found = _Abbreviation(declared["tag"], declared.has_children(), tuple(fields))
            self._abbreviations[code] = found if len(fields) == len(declared["attr_spec"]) else None
        return self._abbreviations[code]

    def get_DIE_from_refaddr(self, refaddr: int) -> DIE:
        if (entry := self._entries.get(refaddr)) is None:
            if refaddr not in self._offsets:
                raise ValueError(refaddr)
            entry = top = self.get_top_DIE()
            if refaddr != top.offset:
                entry = _Entry(self, top.stream, refaddr)
            self._entries[refaddr] = entry
        return entry

    def iter_DIE_children(self, die: DIE) -> Iterator[DIE]:
        offset = die.offset + die.size
        while die.has_children and self.section[offset]:
            yield (child := self.get_DIE_from_refaddr(offset))
            offset += child.size
            sibling = child.attributes.get("DW_AT_sibling")
            if sibling and sibling.form == "DW_FORM_ref4":
                if self.cu_offset + sibling.value < offset:
                    raise ValueError(offset)
                offset = self.cu_offset + sibling.value
            elif child.has_children:
                offset = self._after_children(offset)

    def _after_children(self, offset: int) -> int:
        section, depth = self.section, 1
        while depth:
            code, at = forms.unsigned(section, offset)
            if not code:
                depth -= 1
            elif abbreviation := self.abbreviation(code):
                depth += abbreviation.has_children
                for _, _, read in abbreviation.fields:
                    at = read(section, at)[1]
            else:
                entry = self.get_DIE_from_refaddr(offset)
                depth, at = depth + bool(entry.has_children), offset + entry.size
            offset = at
        return offset


class _Entry(DIE):
    cu: QuickUnit

    def _parse_DIE(self) -> None:
        section, attributes = self.cu.section, self.attributes
        self.abbrev_code, at = forms.unsigned(section, self.offset)
        abbreviation = self.abbrev_code and self.cu.abbreviation(self.abbrev_code)
        if not abbreviation:
            super()._parse_DIE()
            return
        self.tag, self.has_children, fields = abbreviation
        for name, form, read in fields:
            raw, end = read(section, at)
            value = self._translate_attr_value(form, raw) if form in _TRANSLATED else raw
            attributes[name] = tuple.__new__(AttributeValue, (name, form, value, raw, at, 0))
            at = end
        self.size = at - self.offset
