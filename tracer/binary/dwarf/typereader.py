"""Builds `Type`s from debugging information entries."""

from dataclasses import replace
from typing import Any

from tracer.arch import Arch
from tracer.binary.dwarf.entries import Die, name_of, own, referenced
from tracer.binary.dwarf.locations import EVERYWHERE, Location, LocationReader, Piece
from tracer.binary.dwarf.types import VOID, Bound, Encoding, Member, Type, TypeKind

# DW_ATE values (DWARF 5, 7.8); 0x80 is gcc's complex integer.
_ENCODINGS: dict[int, Encoding] = {
    2: "bool", 3: "complex", 4: "float", 5: "signed", 6: "signed", 7: "unsigned", 8: "unsigned",
    15: "decimal", 16: "unsigned", 0x80: "complex",
}  # fmt: skip
_CHARACTERS = (6, 8)
_POINTERS = {"pointer": "*", "reference": "&", "rvalue_reference": "&&", "ptr_to_member": "::*"}
_QUALIFIERS = {
    "const": "const",
    "volatile": "volatile",
    "restrict": "restrict",
    "atomic": "_Atomic",
}
_RECORDS = {"structure": "struct", "class": "class", "union": "union"}
# gcc's word order, which nobody types.
_USUAL_NAMES = {
    "short int": "short",
    "long int": "long",
    "long long int": "long long",
    "short unsigned int": "unsigned short",
    "long unsigned int": "unsigned long",
    "long long unsigned int": "unsigned long long",
    "__int128 unsigned": "unsigned __int128",
}
_CXX_LANGUAGES = (0x04, 0x19, 0x1A, 0x21, 0x2A, 0x2B)
_PASS_BY_REFERENCE = 4
_BIG_ENDIAN = 1


class TypeReader:
    """Reads each type of an image once."""

    def __init__(self, arch: Arch) -> None:
        self._arch = arch
        self._known: dict[tuple[int, int], Type] = {}
        self._opened: list[Type] = []

    def type_of(self, die: Die, locations: LocationReader) -> Type:
        """The type of a variable or member, or the return type of a function."""
        target = referenced(die, "type")
        if target is None:
            return VOID
        key = id(target.cu), target.offset
        if key not in self._known:
            self._known[key] = self._read(target, locations)
        return self._known[key]

    def _read(self, die: Die, locations: LocationReader) -> Type:
        tag = die.tag.removeprefix("DW_TAG_").removesuffix("_type")
        name, size = name_of(die), own(die, "byte_size", 0)
        size = size if isinstance(size, int) else 0
        if tag == "base":
            code = own(die, "encoding")
            name, encoding = _USUAL_NAMES.get(name, name), _ENCODINGS.get(code, "unsigned")
            character, big = code in _CHARACTERS, own(die, "endianity") == _BIG_ENDIAN
            return Type("base", name, size, encoding=encoding, character=character, big_endian=big)
        if tag in _RECORDS:
            return self._record(die, _RECORDS[tag], size, locations)
        target = self.type_of(die, locations)
        if tag in _POINTERS:
            words = 2 if tag == "ptr_to_member" and target.kind == "function" else 1
            return Type("pointer", _POINTERS[tag], words * self._arch.word, target)
        if tag in _QUALIFIERS:
            return Type("qualified", _QUALIFIERS[tag], target.size, target)
        if tag == "typedef":
            alignment = own(die, "alignment", 0)
            return Type("typedef", name, target.size, target, declared_alignment=alignment)
        if tag == "enumeration":
            return _enumeration(die, _tagged("enum", die, locations), size or target.size, target)
        if tag == "array":
            return self._array(die, target, locations)
        if tag == "subroutine":
            return self.function_type(die, locations)
        return Type("base", name or "?", size or self._arch.word, encoding="unsigned")

    def function_type(self, die: Die, locations: LocationReader) -> Type:
        """That of a subroutine type, or of a function's declaration."""
        children = list(die.iter_children())
        formal = [c for c in children if c.tag == "DW_TAG_formal_parameter"]
        return Type(
            "function",
            target=self.type_of(die, locations),
            parameters=tuple(self.type_of(child, locations) for child in formal),
            variadic=0 < len(formal) < len(children),
            prototyped=bool(own(die, "prototyped")) or _is_cxx(die, locations),
        )

    def _record(self, die: Die, keyword: str, size: int, locations: LocationReader) -> Type:
        def read_members() -> tuple[Member, ...]:
            with die.dwarfinfo.noting_damage():
                members = [self._member(c, locations) for c in die.iter_children() if _is_field(c)]
                members = self._without_cycles(record, members)
                if any(member.type.plain.big_endian for member in members):
                    members = list(map(_with_big_endian_enum, members))
                return tuple(member for member in members if not _is_empty_base(member))
            return ()

        kind: TypeKind = "union" if keyword == "union" else "struct"
        record = Type(
            kind,
            _tagged(keyword, die, locations),
            size,
            declared_alignment=own(die, "alignment", 0),
            by_reference=_is_cxx(die, locations) and _is_nontrivial(die),
            read_members=read_members,
        )
        return record

    def _without_cycles(self, record: Type, members: list[Member]) -> list[Member]:
        """Damage can make a struct hold itself, also through arrays and other structs."""
        self._opened.append(record)
        try:
            return [member for member in members if self._is_finite(member.type.plain)]
        finally:
            self._opened.pop()

    def _is_finite(self, type: Type) -> bool:
        if type.kind == "array":
            return self._is_finite(type.inner.plain)
        # Reading its members now cuts any cycle that passes through them.
        return type not in self._opened and type.members is not None

    def _member(self, die: Die, locations: LocationReader) -> Member:
        type, place = self.type_of(die, locations), own(die, "data_member_location", 0)
        if isinstance(place, list):
            place = next(locations.operations(place))[1][0]
        bit_size = int(own(die, "bit_size", 0))
        bits = int(own(die, "data_bit_offset", 8 * place))
        if (from_top := own(die, "bit_offset")) is not None:
            # Before DWARF 4, bits count from the top of the storage unit. clang wraps negatives.
            from_top -= from_top >> 63 << 64 if from_top > 0 else 0
            bits += 8 * own(die, "byte_size", type.size) - from_top - bit_size
        return Member(name_of(die), type, bits // 8, bits % 8, bit_size)

    def _array(self, die: Die, element: Type, locations: LocationReader) -> Type:
        ranges = [child for child in die.iter_children() if child.tag == "DW_TAG_subrange_type"]
        for subrange in reversed(ranges):
            count, bound = self._length(subrange, locations)
            element = Type(
                "array", "", (count or 0) * element.size, element, count=count, bound=bound
            )
        return replace(element, vector=True) if own(die, "GNU_vector") else element

    def _length(self, die: Die, locations: LocationReader) -> tuple[int | None, Bound | None]:
        name, bias = ("count", 0) if "DW_AT_count" in die.attributes else ("upper_bound", 1)
        attribute = die.attributes.get(f"DW_AT_{name}")
        if attribute is None:
            return None, None
        if isinstance(attribute.value, list):
            piece = Piece("computed", expression=tuple(locations.operations(attribute.value)))
            return None, Bound((Location(0, EVERYWHERE, (piece,)),), self._arch.word, bias)
        if attribute.form.startswith("DW_FORM_ref"):
            variable = referenced(die, name)
            size = self.type_of(variable, locations).size
            return None, Bound(locations.read(variable), size, bias)
        return (attribute.value + bias) & self._arch.mask, None


def _enumeration(die: Die, name: str, size: int, underlying: Type) -> Type:
    values = tuple((name_of(c), own(c, "const_value", 0)) for c in die.iter_children())
    values = tuple((label, value) for label, value in values if isinstance(value, int))
    guess: Encoding = "signed" if any(value < 0 for _, value in values) else "unsigned"
    encoding = underlying.plain.encoding or guess
    return Type("enum", name, size, encoding=encoding, enumerators=values)


def _with_big_endian_enum(member: Member) -> Member:
    """gcc 12 marks every scalar of a big-endian struct but its enums."""
    plain = member.type.plain
    return replace(member, type=replace(plain, big_endian=True)) if plain.kind == "enum" else member


def _is_cxx(die: Die, locations: LocationReader) -> bool:
    """The units in which `dwz` keeps shared types have no language of their own."""
    user = own(locations.unit.get_top_DIE(), "language")
    return own(die.cu.get_top_DIE(), "language", user) in _CXX_LANGUAGES


def _tagged(keyword: str, die: Die, locations: LocationReader) -> str:
    name = name_of(die)
    return name if name and _is_cxx(die, locations) else f"{keyword} {name or '{...}'}"


def _is_empty_base(member: Member) -> bool:
    """It has a size of 1, and yet takes no room."""
    plain = member.type.plain
    return not member.name and plain.kind == "struct" and plain.size == 1 and not plain.members


def _is_field(die: Die) -> bool:
    if die.tag == "DW_TAG_inheritance":
        return not own(die, "virtuality")
    return bool(die.tag == "DW_TAG_member" and not own(die, "declaration"))


def _is_nontrivial(record: Die) -> bool:
    """Itanium C++ ABI 3.1.2.3. clang states it; for gcc, the declared members tell."""
    if (stated := own(record, "calling_convention")) is not None:
        return bool(stated == _PASS_BY_REFERENCE)
    name = name_of(record).partition("<")[0]
    for child in record.iter_children():
        if own(child, "virtuality"):
            return True
        if child.tag == "DW_TAG_subprogram" and own(child, "defaulted") != 1:
            if name_of(child) == f"~{name}" or (name_of(child) == name and _copies(child, record)):
                return True
        elif _is_field(child):
            held = _beneath(child, ("typedef", "const_type", "volatile_type", "array_type"))
            if held is not None and held.has_children and _is_nontrivial(held):
                return True
    return False


def _copies(constructor: Die, record: Die) -> bool:
    formal = [c for c in constructor.iter_children() if c.tag == "DW_TAG_formal_parameter"]
    through = ("reference_type", "rvalue_reference_type", "const_type")
    return len(formal) == 2 and _beneath(formal[1], through) is record


def _beneath(die: Die, tags: tuple[str, ...]) -> Any:
    """The type of `die`, under any wrappers with these tags."""
    type = referenced(die, "type")
    wrapped = type is not None and type.tag.removeprefix("DW_TAG_") in tags
    return _beneath(type, tags) if wrapped else type
