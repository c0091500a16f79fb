"""Opens DWARF with pyelftools, and adds the forms of it that pyelftools does not read."""

import struct
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from io import BytesIO
from typing import Any

from elftools.dwarf.die import DIE, AttributeValue
from elftools.dwarf.dwarfinfo import DebugSectionDescriptor, DwarfConfig, DWARFInfo
from elftools.dwarf.locationlists import BaseAddressEntry, LocationEntry
from elftools.dwarf.structs import DWARFStructs

from tracer.binary.dwarf import forms
from tracer.binary.dwarf.entries import own
from tracer.binary.dwarf.quick_unit import QuickUnit
from tracer.binary.dwarf.units import offset_size_at
from tracer.binary.elf import ElfFile, Image
from tracer.errors import TracerError

_SECTIONS = (
    *("info", "abbrev", "frame", "str", "loc", "ranges", "line", "addr"),
    *("str_offsets", "line_str", "loclists", "rnglists", "types"),
)
_UNUSED = ("debug_aranges", "debug_pubtypes", "debug_pubnames", "debug_sup", "gnu_debugaltlink")
# The columns of a package's index, by its version (DWARF 5, 7.3.5.3; 2 is GNU's for DWARF 4).
_COLUMNS = {
    2: {1: "info", 2: "types", 3: "abbrev", 5: "loc", 6: "str_offsets"},
    5: {1: "info", 3: "abbrev", 5: "loclists", 6: "str_offsets", 8: "rnglists"},
}
_STANDARD_FORMS = {
    "DW_FORM_GNU_addr_index": "DW_FORM_addrx",
    "DW_FORM_GNU_str_index": "DW_FORM_strx",
}
_END_OF_LIST, _BASE_ADDRESS, _START_END, _START_LENGTH = range(4)


class Dwarf(DWARFInfo):
    """Finds DWARF 5's type units, and keeps a list of what could not be read."""

    def __init__(self, word: int, sections: Mapping[str, bytes], damage: list[str]) -> None:
        self.sections, self.damage = sections, damage
        described: dict[str, Any] = {f"{name}_sec": None for name in ("eh_frame", *_UNUSED)}
        for name in _SECTIONS:
            described[f"debug_{name}_sec"] = _descriptor(name, sections.get(name, b""))
        super().__init__(DwarfConfig(True, "x64" if word == 8 else "x86", word), **described)

    @contextmanager
    def noting_damage(self) -> Iterator[None]:
        """pyelftools meets damaged input with errors of every class, assertions among them."""
        try:
            yield
        except TracerError as error:
            self.damage.append(error.cause)
        except Exception:
            self.damage.append("its DWARF is damaged")

    def get_DIE_by_sig8(self, sig8: int) -> Any:
        if unit := self._type_units.get(sig8):
            return unit.get_DIE_from_refaddr(unit.cu_offset + unit["type_offset"])
        return super().get_DIE_by_sig8(sig8)

    def get_string_from_table(self, offset: int) -> bytes:
        return forms.string(self.sections["str"], offset)[0]

    def _parse_CU_at_offset(self, offset: int) -> Any:
        return QuickUnit(super()._parse_CU_at_offset(offset), self.sections["info"])

    def line_program_for_CU(self, CU: Any) -> Any:
        """The assembler writes the line table, and may use 32 bits where the compiler uses 64."""
        offset = own(CU.get_top_DIE(), "stmt_list")
        if offset is None:
            return None
        bits = 8 * offset_size_at(self.sections["line"], offset)
        structs = DWARFStructs(True, bits, CU["address_size"], CU["version"])
        return self._parse_line_program_at_offset(offset, structs)

    @cached_property
    def _type_units(self) -> dict[int, Any]:
        units = (unit for unit in self.iter_CUs() if "type_signature" in unit.header)
        return {unit["type_signature"]: unit for unit in units}


def open_dwarf(image: Image) -> Dwarf:
    damage: list[str] = []
    dwarf = Dwarf(image.arch.word, _sections_of(image.described, damage), damage)
    if frames := image.section(".eh_frame"):
        dwarf.eh_frame_sec = _descriptor("eh_frame", image.contents(frames), frames.address)
    with dwarf.noting_damage():
        for shared in image.companions("supplement"):
            sections = _sections_of(shared, damage)
            dwarf.supplementary_dwarfinfo = Dwarf(image.arch.word, sections, damage)
    return dwarf


def split_id(unit: Any) -> int | None:
    """What a skeleton unit shares with its split unit; None for any other."""
    number: int | None = unit.header.get("dwo_id") or own(unit.get_top_DIE(), "GNU_dwo_id")
    return number


class SplitFile:
    """A `.dwo` file, or a `.dwp` package of many (DWARF 5, 7.3.2 and 7.3.5)."""

    def __init__(self, file: ElfFile) -> None:
        self._file = file

    def unit_for(self, skeleton: Any) -> Any:
        """The unit that has a skeleton's entries, if it is in this file."""
        wanted = split_id(skeleton)
        dwarf = self.part("cu_index", wanted or 0, skeleton)
        return next((u for u in dwarf.iter_CUs() if split_id(u) == wanted), None) if dwarf else None

    def part(self, index: str, key: int, skeleton: Any) -> "_SplitDwarf | None":
        """A package's sections for one unit, or all those of a `.dwo` file."""
        sections = {name: self._file.debug_section(f"{name}.dwo") for name in _SECTIONS}
        if self.is_package:
            if key not in self._indexes[index]:
                return None
            cuts = {name: sections[name][cut] for name, cut in self._indexes[index][key].items()}
            sections = cuts | {"str": sections["str"]}
        return _SplitDwarf(sections, skeleton, self)

    @property
    def is_package(self) -> bool:
        return bool(self._indexes["cu_index"])

    @cached_property
    def _indexes(self) -> dict[str, dict[int, dict[str, slice]]]:
        return {name: _index(self._file.debug_section(name)) for name in ("cu_index", "tu_index")}


class _SplitDwarf(Dwarf):
    """Its addresses, and before DWARF 5 its ranges, stay with the skeleton in the program."""

    def __init__(self, sections: dict[str, bytes], skeleton: Any, file: SplitFile) -> None:
        self._skeleton, self._file = skeleton, file
        self._top, self._outer = skeleton.get_top_DIE(), skeleton.dwarfinfo
        self._types: dict[int, Any] = {}
        if skeleton["version"] < 5:
            ranges = self._outer.sections.get("ranges", b"")
            sections["ranges"] = ranges[own(self._top, "GNU_ranges_base", 0) :]
        super().__init__(skeleton["address_size"], sections, self._outer.damage)

    def get_addr(self, cu: Any, addr_index: int) -> int:
        word = self.config.default_address_size
        start = own(self._top, "addr_base", own(self._top, "GNU_addr_base", 0)) + addr_index * word
        return int.from_bytes(self._outer.sections["addr"][start : start + word], "little")

    def get_DIE_by_sig8(self, sig8: int) -> Any:
        if sig8 not in self._types:
            part = self._file.is_package and self._file.part("tu_index", sig8, self._skeleton)
            self._types[sig8] = Dwarf.get_DIE_by_sig8(part or self, sig8)
        return self._types[sig8]

    def get_abbrev_table(self, offset: int) -> Any:
        table = super().get_abbrev_table(offset)
        for declaration in table._abbrev_map.values():
            for attribute in declaration["attr_spec"]:
                attribute.form = _STANDARD_FORMS.get(attribute.form, attribute.form)
        return table

    def location_lists(self) -> Any:
        return self if self._skeleton["version"] < 5 else super().location_lists()

    def get_location_list_at_offset(self, offset: int, die: Any) -> list[Any]:
        """GNU's form for DWARF 4, which gives addresses by their indices."""
        stream, entries = BytesIO(self.sections["loc"]), list[Any]()
        stream.seek(offset)
        index, fixed = self.structs.the_Dwarf_uleb128, self.structs.the_Dwarf_uint32
        while (kind := stream.read(1)[0]) != _END_OF_LIST:
            start = self.get_addr(die.cu, index.parse_stream(stream))
            if kind == _BASE_ADDRESS:
                entries.append(BaseAddressEntry(0, 0, start))
                continue
            if kind == _START_END:
                end = self.get_addr(die.cu, index.parse_stream(stream))
            elif kind == _START_LENGTH:
                end = start + fixed.parse_stream(stream)
            else:
                raise ValueError(kind)
            code = stream.read(int.from_bytes(stream.read(2), "little"))
            entries.append(LocationEntry(0, 0, start, end, list(code), True))
        return entries

    def _parse_CU_at_offset(self, offset: int) -> Any:
        return self._with_bases(super()._parse_CU_at_offset(offset), self.debug_info_sec)

    def _parse_TU_at_offset(self, offset: int) -> Any:
        return self._with_bases(super()._parse_TU_at_offset(offset), self.debug_types_sec)

    def _with_bases(self, unit: Any, section: Any) -> Any:
        """pyelftools looks in a unit's first entry for what a split unit leaves implied."""
        length = unit.structs.initial_length_field_size()
        implied = {
            "DW_AT_low_pc": own(self._top, "low_pc", 0),
            "DW_AT_str_offsets_base": length + 4 if unit["version"] >= 5 else 0,
            "DW_AT_loclists_base": length + 8,
            "DW_AT_rnglists_base": length + 8,
        }
        top = DIE(unit, section.stream, unit.cu_die_offset)
        for name, value in implied.items():
            top.attributes[name] = AttributeValue(name, "DW_FORM_data8", value, value, 0, 0)
        unit._dielist, unit._diemap = [top], [top.offset]
        top._translate_indirect_attributes()
        return unit


def _index(table: bytes) -> dict[int, dict[str, slice]]:
    """What each unit of a package takes of each section, by the unit's signature."""
    if not table:
        return {}
    version, columns, units, slots = struct.unpack_from("<H2x3I", table)
    keys = struct.unpack_from(f"<{slots}Q", table, 16)
    words = struct.unpack_from(f"<{slots + columns * (2 * units + 1)}I", table, 16 + 8 * slots)
    offsets, sizes = words[slots:], words[slots + columns * units :]
    names = [_COLUMNS[version].get(number) for number in offsets[:columns]]
    return {
        key: {
            name: slice(offsets[cell], offsets[cell] + sizes[cell])
            for cell, name in enumerate(names, row * columns)
            if name
        }
        for key, row in zip(keys, words, strict=False)
        if row
    }


def _sections_of(file: ElfFile, damage: list[str]) -> dict[str, bytes]:
    try:
        return {name: file.debug_section(name) for name in _SECTIONS}
    except TracerError as error:
        damage.append(error.cause)
        return {}


def _descriptor(name: str, data: bytes, address: int = 0) -> DebugSectionDescriptor | None:
    return DebugSectionDescriptor(BytesIO(data), name, 0, len(data), address) if data else None
