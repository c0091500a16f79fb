"""An image's debug information, read a unit and a function at a time."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from pathlib import PurePosixPath
from typing import Generic, TypeVar

from tracer.arch import Arch
from tracer.binary.dwarf.entries import (
    Die,
    Ranges,
    code_ranges,
    name_of,
    origins,
    own,
    text_of,
    tolerating_damage,
)
from tracer.binary.dwarf.functions import (
    Heading,
    Inlined,
    Subprogram,
    SubprogramReader,
    describes_types,
)
from tracer.binary.dwarf.inlined_calls import inlined_calls
from tracer.binary.dwarf.lines import Line, LineRow, LineTable
from tracer.binary.dwarf.locations import LocationReader
from tracer.binary.dwarf.places import Place, Places
from tracer.binary.dwarf.reader import Dwarf, SplitFile, open_dwarf, split_id
from tracer.binary.dwarf.typereader import TypeReader
from tracer.binary.dwarf.types import Type
from tracer.binary.dwarf.units import address_ranges
from tracer.binary.dwarf.unwind import UnwindTable
from tracer.binary.elf import Image
from tracer.errors import TracerError

T = TypeVar("T")


class DebugInfo:
    """Addresses are link-time. What is missing or damaged reads as None or empty: see `damage`."""

    def __init__(self, image: Image) -> None:
        self.image = image
        self._dwarf = open_dwarf(image)
        self._types = TypeReader(image.arch)
        self._places = Places(self._dwarf)
        self._units: dict[int, _Unit] = {}
        self._functions: dict[Die, Subprogram | None] = {}
        self.damage = self._dwarf.damage
        """Why some of what was asked for so far could not be read."""
        self.unwind = UnwindTable(image, self._dwarf)

    @property
    def present(self) -> bool:
        return bool(self._dwarf.has_debug_info)

    def line_at(self, address: int) -> Line | None:
        row = self.row_at(address)
        return row.line if row else None

    def row_at(self, address: int) -> LineRow | None:
        unit = self._unit_at(address)
        return unit.lines.at(address) if unit else None

    def call_site(self, call: Inlined) -> Line | None:
        """The line that makes an inlined call."""
        unit = self._unit_at(call.ranges[0][0]) if call.ranges else None
        file = unit.lines.files.get(call.call_file) if unit else None
        return Line(file, call.call_line) if file and call.call_line else None

    def line_rows(self, start: int, end: int) -> list[LineRow]:
        """The rows of the line table within one function."""
        unit = self._unit_at(start)
        return unit.lines.between(start, end) if unit else []

    def addresses_of(self, file: str, line: int) -> list[int]:
        """Where each statement of a line begins. Either name may lack leading directories."""
        return sorted(
            {
                row.address
                for row in self.all_line_rows()
                if row.statement and row.line and row.line.line == line
                if _same_file(row.line.file, file)
            }
        )

    def all_line_rows(self) -> Iterator[LineRow]:
        for offset in sorted(set(self._unit_offsets.values)):
            yield from self._unit(offset).lines.rows

    def function_at(self, address: int) -> Subprogram | None:
        """The function whose code, cold parts included, holds `address`."""
        unit = self._unit_at(address)
        die = unit.subprogram_at(address) if unit else None
        if die is None:
            return None
        if die not in self._functions:
            self._functions[die] = None
            with self._dwarf.noting_damage():
                reader = SubprogramReader(die, self.image.arch, self._types)
                self._functions[die] = reader.read()
        return self._functions[die]

    def heading_at(self, address: int) -> Heading | None:
        unit = self._unit_at(address)
        die = unit.subprogram_at(address) if unit else None
        with self._dwarf.noting_damage():
            return None if die is None else Heading.of(die)
        return None

    def source_of_unit(self, address: int) -> str:
        """The path of the file that was compiled to the code at an address."""
        unit = self._unit_at(address)
        with self._dwarf.noting_damage():
            return f"{text_of(unit.top, 'comp_dir')}/{name_of(unit.top)}" if unit else ""
        return ""

    def prototype_at(self, address: int) -> Type | None:
        """The type of the function that holds `address`. None for assembly."""
        unit = self._unit_at(address)
        die = unit.subprogram_at(address) if unit else None
        with self._dwarf.noting_damage():
            if unit and die is not None and describes_types(text_of(unit.top, "producer")):
                own_die = next(
                    d for d in origins(die) if "DW_AT_abstract_origin" not in d.attributes
                )
                return self._types.function_type(own_die, LocationReader(self.image.arch, die))
        return None

    def definition_at(self, address: int) -> Place | None:
        """Where the function that holds `address` is defined."""
        offset = self._unit_offsets.at(address)
        if offset is not None and (die := self._unit(offset).subprogram_at(address)) is not None:
            with self._dwarf.noting_damage():
                return self._places.of(die, offset)
        return None

    def declaration(self, name: str, address: int) -> Type | None:
        """The prototype of a function, as the unit that holds `address` declares it."""
        unit = self._unit_at(address)
        die = unit.declarations.get(name) if unit else None
        with self._dwarf.noting_damage():
            if die is not None and (own(die, "prototyped") or own(die, "linkage_name")):
                return self._types.function_type(die, LocationReader(self.image.arch, die))
        return None

    @cached_property
    def defined_functions(self) -> dict[str, bool]:
        """The functions that the sources define, with code or not, and whether each was inlined."""
        inlined: dict[str, bool] = {}
        with self._dwarf.noting_damage():
            for unit in self._dwarf.iter_CUs():
                for die in self._unit(unit.cu_offset).functions:
                    if not own(die, "declaration") and not inlined.get(name_of(die)):
                        # DW_INL_inlined and DW_INL_declared_inlined are the odd values.
                        inlined[name_of(die)] = own(die, "inline") in (1, 3)
        return inlined

    @cached_property
    def is_link_time_optimised(self) -> bool:
        """gcc then describes the functions before it knows which of them it will inline."""
        with self._dwarf.noting_damage():
            return any(name_of(u.get_top_DIE()) == "<artificial>" for u in self._dwarf.iter_CUs())
        return False

    def inlined_code(self, is_wanted: Callable[[str], bool]) -> list[tuple[str, Ranges, Place]]:
        """Each inlined call of some functions: its name, its code, and where it is defined."""
        found = []
        for offset in sorted(set(self._unit_offsets.values)):
            with self._dwarf.noting_damage():
                for name, die in inlined_calls(self._unit(offset).top.cu, is_wanted):
                    with tolerating_damage():
                        found.append((name, code_ranges(die), self._places.of(die, offset)))
        return found

    def static_variable(self, address: int) -> tuple[str, Type] | None:
        """The name and type of the global or static variable that starts at an address."""
        for nested in (False, True):
            for unit in self._all_units:
                if die := unit.statics(self.image.arch, nested).get(address):
                    with self._dwarf.noting_damage():
                        locations = LocationReader(self.image.arch, die)
                        return name_of(die), self._types.type_of(die, locations)
        return None

    def static_addresses(self) -> set[int]:
        """Where such variables start, but for those of gcc's runtime."""
        found = set[int]()
        for unit in self._all_units:
            with self._dwarf.noting_damage():
                if "-fbuilding-libgcc" not in text_of(unit.top, "producer"):
                    found.update(unit.statics(self.image.arch, nested=True))
        return found

    @cached_property
    def _all_units(self) -> "list[_Unit]":
        """Also those that have only data."""
        with self._dwarf.noting_damage():
            return [self._unit(unit.cu_offset) for unit in self._dwarf.iter_CUs()]
        return []

    @cached_property
    def global_registers(self) -> set[str]:
        """The registers that GNU C's global register variables take."""
        units = map(self._unit, set(self._unit_offsets.values))
        return {name for unit in units for name in unit.global_registers(self.image.arch)}

    def _unit_at(self, address: int) -> "_Unit | None":
        offset = self._unit_offsets.at(address)
        return None if offset is None else self._unit(offset)

    def _unit(self, offset: int) -> "_Unit":
        if offset not in self._units:
            self._units[offset] = _Unit(self._dwarf, offset, self._split_files)
        return self._units[offset]

    @cached_property
    def _split_files(self) -> list[SplitFile]:
        with self._dwarf.noting_damage():
            return list(map(SplitFile, self.image.companions("split")))
        return []

    @cached_property
    def _unit_offsets(self) -> "_Spans[int]":
        spans: list[tuple[int, int, int]] = []
        with tolerating_damage():
            spans += address_ranges(self.image.described)
        indexed = {offset for _, _, offset in spans}
        with self._dwarf.noting_damage():
            # clang writes no .debug_aranges.
            for unit in self._dwarf.iter_CUs():
                if unit.cu_offset not in indexed:
                    spans += [(*span, unit.cu_offset) for span in code_ranges(unit.get_top_DIE())]
        return _Spans(spans)


def _same_file(first: str, second: str) -> bool:
    parts = (reversed(PurePosixPath(name).parts) for name in (first, second))
    return all(one == other for one, other in zip(*parts, strict=False))


class _Spans(Generic[T]):
    """Values by address range. Ranges at 0 are code that the linker discarded."""

    def __init__(self, spans: Iterable[tuple[int, int, T]]) -> None:
        self._spans = sorted((s for s in spans if 0 < s[0] < s[1]), key=lambda span: span[:2])
        self._starts = [start for start, _, _ in self._spans]
        self.values = [value for _, _, value in self._spans]

    def at(self, address: int) -> T | None:
        position = bisect_right(self._starts, address) - 1
        held = position >= 0 and address < self._spans[position][1]
        return self.values[position] if held else None


class _Unit:
    def __init__(self, dwarf: Dwarf, offset: int, split_files: list[SplitFile]) -> None:
        self._split_files = split_files
        self._dwarf = dwarf
        self._offset = offset
        self._statics: dict[bool, dict[int, Die]] = {}

    @cached_property
    def lines(self) -> LineTable:
        with self._dwarf.noting_damage():
            return LineTable(self._dwarf.line_program_for_CU(self._dwarf.get_CU_at(self._offset)))
        return LineTable(None)

    def global_registers(self, arch: Arch) -> list[str]:
        with self._dwarf.noting_damage():
            dies = (die for die in _entries(self.top, False, set()) if die.tag == "DW_TAG_variable")
            places = (place for die in dies for place in LocationReader(arch, die).read(die))
            return [p.register for place in places for p in place.pieces if p.kind == "register"]
        return []

    def statics(self, arch: Arch, nested: bool) -> dict[int, Die]:
        """The variables at fixed addresses. Those in functions take a walk of the whole unit."""
        if nested not in self._statics:
            found = self._statics[nested] = {}
            with self._dwarf.noting_damage():
                reader = LocationReader(arch, self.top)
                for die in _entries(self.top, nested, set()):
                    where = own(die, "location") if die.tag == "DW_TAG_variable" else None
                    pieces = reader.pieces(where) if isinstance(where, list) else ()
                    if len(pieces) == 1 and pieces[0].kind == "static":
                        found[pieces[0].offset] = die
        return self._statics[nested]

    def subprogram_at(self, address: int) -> Die | None:
        return self._outer.at(address) or self._nested.at(address)

    @cached_property
    def functions(self) -> list[Die]:
        """The definitions and declarations at the top level."""
        return self._subprograms(nested=False)

    @cached_property
    def declarations(self) -> dict[str, Die]:
        """By the name that the linker knows."""
        declared = (die for die in self.functions if own(die, "declaration"))
        return {text_of(die, "linkage_name") or name_of(die): die for die in declared}

    @cached_property
    def _outer(self) -> _Spans[Die]:
        return _by_address(self.functions)

    @cached_property
    def _nested(self) -> _Spans[Die]:
        """Nested functions and lambdas, which only a walk of the whole unit finds."""
        return _by_address(self._subprograms(nested=True))

    def _subprograms(self, nested: bool) -> list[Die]:
        found: list[Die] = []
        with self._dwarf.noting_damage():
            entries = _entries(self.top, nested, set())
            found.extend(die for die in entries if die.tag == "DW_TAG_subprogram")
        return found

    @cached_property
    def top(self) -> Die:
        unit = self._dwarf.get_CU_at(self._offset)
        if not str(unit.get_top_DIE().tag).endswith("_unit"):
            raise ValueError(self._offset)
        if split_id(unit) is None:
            return unit.get_top_DIE()
        for file in self._split_files:
            if split := file.unit_for(unit):
                return split.get_top_DIE()
        raise TracerError("a .dwo file is missing")


def _entries(parent: Die, nested: bool, imported: set[Die]) -> Iterator[Die]:
    """The children of a unit, with those that `dwz` moved to units that it imports."""
    previous = -1
    for die in parent.iter_children():
        # A damaged DW_AT_sibling may lead backwards, for ever.
        if die.offset <= previous:
            raise ValueError(die.offset)
        previous = die.offset
        yield die
        if nested:
            yield from _entries(die, nested, imported)
        elif die.tag == "DW_TAG_imported_unit":
            unit = die.get_DIE_from_attribute("DW_AT_import")
            if unit.tag == "DW_TAG_partial_unit" and unit not in imported:
                imported.add(unit)
                yield from _entries(unit, nested, imported)


def _by_address(functions: list[Die]) -> _Spans[Die]:
    spans: list[tuple[int, int, Die]] = []
    for die in functions:
        with die.dwarfinfo.noting_damage():
            spans += [(start, end, die) for start, end in code_ranges(die)]
    return _Spans(spans)
