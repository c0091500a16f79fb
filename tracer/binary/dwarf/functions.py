"""A function as the compiler describes it: its signature, variables and inlined calls."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from tracer.arch import Arch
from tracer.binary.dwarf.entries import (
    Die,
    Ranges,
    code_ranges,
    covers,
    inherited,
    name_of,
    origins,
    own,
    text_of,
)
from tracer.binary.dwarf.locations import CFA, Location, LocationReader, Piece, pieces_at
from tracer.binary.dwarf.typereader import TypeReader
from tracer.binary.dwarf.types import Type

_PARAMETER, _VARIABLE = "DW_TAG_formal_parameter", "DW_TAG_variable"
_PACK = "DW_TAG_GNU_formal_parameter_pack"


@dataclass(frozen=True)
class Inlined:
    """A call whose callee was compiled into the caller."""

    name: str
    ranges: Ranges
    call_file: int
    """A number in its unit's line table: see `DebugInfo.call_site`."""
    call_line: int
    parent: "Inlined | None"
    line: int
    """Where the callee is declared."""
    linkage_name: str
    """Its mangled name, in C++."""
    entry_pc: int = 0
    """As the compiler states it, which may be where none of its code is left."""

    @property
    def entry(self) -> int:
        """The instruction with which it begins."""
        starts = [max(start, self.entry_pc) for start, end in self.ranges if self.entry_pc < end]
        return min(starts, default=self.ranges[0][0]) if self.entry_pc else self.ranges[0][0]


@dataclass(frozen=True, eq=False)
class Variable:
    """A parameter or automatic variable. Statics and externs are not listed."""

    name: str
    type: Type
    parameter: bool
    line: int
    scope: Ranges
    """The code of its block; empty if the optimiser left none."""
    locations: tuple[Location, ...]
    inlined: Inlined | None = None
    """The inlined call that it belongs to."""
    artificial: bool = False
    """Made by the compiler, as `this` is."""

    @property
    def declaration(self) -> str:
        return self.type.declare(self.name)

    def in_scope(self, pc: int) -> bool:
        return covers(self.scope, pc)

    def pieces_at(self, pc: int) -> tuple[Piece, ...]:
        return pieces_at(self.locations, pc)


class Heading(NamedTuple):
    """The fields of a `Subprogram` that can be read without its variables."""

    name: str
    line: int
    external: bool
    producer: str
    unit: str

    @classmethod
    def of(cls, die: Die) -> "Heading":
        unit, line = die.cu.get_top_DIE(), int(inherited(die, "decl_line", 0))
        external = bool(inherited(die, "external"))
        return cls(name_of(die), line, external, text_of(unit, "producer"), name_of(unit))


@dataclass(frozen=True, eq=False)
class Subprogram:
    """One compiled copy of a function."""

    name: str
    ranges: Ranges
    line: int
    returns: Type
    parameters: tuple[Variable, ...]
    """In the order of the source. A clone such as `f.isra.0` may not receive them all."""
    variadic: bool
    prototyped: bool
    """If not, callers promote `float` to `double` and small integers to `int`."""
    external: bool
    variables: tuple[Variable, ...]
    """The parameters, then the variables of every block and inlined call."""
    inlined: tuple[Inlined, ...]
    has_nested: bool
    """Whether functions are defined inside it, as GNU C allows."""
    producer: str
    """The compiler, its version and, for gcc, its flags."""
    unit: str
    """The file that was compiled."""

    @property
    def entry(self) -> int:
        return self.ranges[0][0]

    @property
    def lists_variables(self) -> bool:
        return bool(self.variables) or describes_types(self.producer)

    def deepest_variable(self, floor: int) -> int:
        """How far below the CFA its variables begin, of those that lie no deeper than `floor`."""
        locations = (place for variable in self.variables for place in variable.locations)
        pieces = (piece for location in locations for piece in location.pieces)
        depths = (-p.offset for p in pieces if p.kind == "memory" and p.register == CFA)
        return max((depth for depth in depths if depth <= floor), default=0)

    def inlined_at(self, pc: int) -> list[Inlined]:
        """The inlined calls that `pc` is in, outermost first."""
        # A compiler may leave out of a call's ranges some code of the calls within it.
        call = next((call for call in reversed(self.inlined) if covers(call.ranges, pc)), None)
        calls = []
        while call:
            calls.append(call)
            call = call.parent
        return calls[::-1]


def describes_types(producer: str) -> bool:
    """An assembler and `-g1` give only a function's name and extent."""
    return not producer.startswith(("GNU AS", "NASM")) and " -g1" not in producer


class SubprogramReader:
    """Reads one DW_TAG_subprogram that has code."""

    def __init__(self, die: Die, arch: Arch, types: TypeReader) -> None:
        self._die = die
        self._types = types
        self._locations = LocationReader(arch, die)
        self._variables: list[Variable] = []
        self._inlined: list[Inlined] = []
        self._has_nested = False

    def read(self) -> Subprogram:
        die, ranges = self._die, code_ranges(self._die)
        self._block(die, ranges, None)
        parameters = [v for v in self._variables if v.parameter and v.inlined is None]
        others = [v for v in self._variables if v not in parameters]
        tags = {child.tag for origin in origins(die) for child in origin.iter_children()}
        return Subprogram(
            **Heading.of(die)._asdict(),
            ranges=ranges,
            returns=self._types.type_of(die, self._locations),
            parameters=tuple(parameters),
            variadic="DW_TAG_unspecified_parameters" in tags,
            prototyped=bool(inherited(die, "prototyped") or inherited(die, "linkage_name")),
            variables=(*parameters, *others),
            inlined=tuple(self._inlined),
            has_nested=self._has_nested,
        )

    def _block(self, die: Die, scope: Ranges, inlined: Inlined | None) -> None:
        for child, concrete in _completed_children(die):
            if child.tag in (_PARAMETER, _VARIABLE):
                self._variable(child, scope, inlined)
            elif child.tag == "DW_TAG_subprogram":
                self._has_nested |= not own(child, "declaration")
            elif child.tag == _PACK:
                self._block(child, scope, inlined)
            elif child.tag == "DW_TAG_lexical_block":
                self._block(child, code_ranges(child), inlined)
            elif child.tag == "DW_TAG_inlined_subroutine" and concrete:
                site = int(own(child, "call_file", 0)), int(own(child, "call_line", 0))
                declared = int(inherited(child, "decl_line", 0)), text_of(child, "linkage_name")
                entry = int(own(child, "entry_pc", 0))
                call = Inlined(name_of(child), code_ranges(child), *site, inlined, *declared, entry)
                self._inlined.append(call)
                self._block(child, call.ranges, call)

    def _variable(self, die: Die, scope: Ranges, inlined: Inlined | None) -> None:
        name, parameter = name_of(die), die.tag == _PARAMETER
        if not parameter and (not name or inherited(die, "declaration")):
            return
        variable = Variable(
            name=name,
            type=self._types.type_of(die, self._locations),
            parameter=parameter,
            line=int(inherited(die, "decl_line", 0)),
            scope=scope,
            locations=(),
            inlined=inlined,
            artificial=bool(inherited(die, "artificial")),
        )
        with die.dwarfinfo.noting_damage():
            variable = replace(variable, locations=self._locations.read(die))
            if not parameter and self._is_static(die):
                return
        self._variables.append(variable)

    def _is_static(self, die: Die) -> bool:
        code = inherited(die, "location")
        pieces = self._locations.pieces(code) if isinstance(code, list) else ()
        return bool(pieces) and all(piece.kind == "static" for piece in pieces)


def _completed_children(die: Die) -> list[tuple[Die, bool]]:
    """The children of a scope, each with whether it is its own.

    A concrete copy of an inlined or cloned function may reorder its abstract instance's variables,
    and leave out those that were optimised away (DWARF 5, 3.3.8.2).
    """
    children = list(die.iter_children())
    if "DW_AT_abstract_origin" not in die.attributes:
        return [(child, True) for child in children]
    copies = {origin: child for child in children for origin in origins(child)}
    nested = {origin for inner in _descendants(die) for origin in origins(inner)}
    ordered = []
    for abstract in die.get_DIE_from_attribute("DW_AT_abstract_origin").iter_children():
        if abstract in copies:
            ordered.append((copies[abstract], True))
        elif abstract.tag in (_PARAMETER, _VARIABLE) and abstract not in nested:
            ordered.append((abstract, False))
    placed = {child for child, _ in ordered}
    return ordered + [(child, True) for child in children if child not in placed]


def _descendants(die: Die) -> list[Die]:
    found = []
    for child in die.iter_children():
        found.append(child)
        if child.tag == "DW_TAG_lexical_block":
            found += _descendants(child)
    return found
