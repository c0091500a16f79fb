"""Where a variable is: DWARF's location expressions, sorted into the few shapes that matter."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import Any, Literal

from elftools.dwarf.dwarf_expr import DWARFExprParser

from tracer.arch import Arch
from tracer.binary.dwarf.entries import Die, inherited, own, rebased

CFA = "cfa"
"""Stands where a register's name would, for the frame's base."""
EVERYWHERE = 1 << 64
_DW_OP_CONSTX, _DW_OP_GNU_CONST_INDEX = 0xA2, 0xFC

Operation = tuple[str, tuple[Any, ...]]
"""A DW_OP without its prefix, and its operands. `base` is `(register or CFA, offset)`, and `const`
stands for every literal."""
PieceKind = Literal["memory", "indirect", "static", "register", "constant", "computed"]


@dataclass(frozen=True)
class Piece:
    """A variable, or some bytes of it.

    memory     at `register` + `offset`, where `register` may be CFA
    indirect   at the address that `expression` gives, as a variable-length array is
    static     at the link-time address `offset`, or in thread-local storage
    register   in `register`
    constant   nowhere, and equal to `value`
    computed   nowhere, and equal to what `expression` gives
    """

    kind: PieceKind
    register: str = ""
    offset: int = 0
    value: int | bytes = 0
    expression: tuple[Operation, ...] = ()
    start: int = 0
    """The first byte of the variable that this piece holds."""
    size: int | None = None
    """None for the whole variable."""


@dataclass(frozen=True)
class Location:
    """Where a variable is while `start <= pc < end`. Bytes that no piece holds are gone."""

    start: int
    end: int
    pieces: tuple[Piece, ...]


def pieces_at(locations: tuple[Location, ...], pc: int) -> tuple[Piece, ...]:
    return next((each.pieces for each in locations if each.start <= pc < each.end), ())


class LocationReader:
    """Reads the locations within one function, whose frame base it folds into them."""

    def __init__(self, arch: Arch, function: Die) -> None:
        self._arch = arch
        self.unit = function.cu
        self._frame_base: tuple[str, int] | None = None
        base = own(function, "frame_base")
        bases = () if base is None else self._listed(function, base)
        first = bases[0].pieces[0] if bases else Piece("computed")
        if first.register and bases[0].end == EVERYWHERE:
            self._frame_base = first.register, first.offset
        elif first.register == arch.sp:
            # DWARF 2 has no name for the CFA, so gcc lists how to compute it from the entry on.
            self._frame_base = CFA, first.offset - arch.word

    def read(self, die: Die) -> tuple[Location, ...]:
        """The locations of a variable or parameter."""
        where = own(die, "location")
        if where is None:
            value = inherited(die, "const_value")
            if value is None:
                return ()
            constant = Piece("constant", value=value if isinstance(value, int) else bytes(value))
            return (Location(0, EVERYWHERE, (constant,)),)
        return self._listed(die, where)

    def _listed(self, die: Die, where: list[int] | int) -> tuple[Location, ...]:
        """`where` is an expression, or the offset of a list of them."""
        if isinstance(where, list):
            found = [Location(0, EVERYWHERE, self.pieces(where))]
        else:
            entries = die.dwarfinfo.location_lists().get_location_list_at_offset(where, die)
            found = [Location(a, b, self.pieces(e.loc_expr)) for a, b, e in rebased(entries, die)]
        return tuple(location for location in found if location.pieces)

    def pieces(self, code: list[int]) -> tuple[Piece, ...]:
        pieces, pending, bits = [], list[Operation](), 0
        for name, operands in self.operations(code):
            if name not in ("piece", "bit_piece"):
                pending.append((name, operands))
                continue
            width = operands[0] * (8 if name == "piece" else 1)
            if pending:
                size = (bits % 8 + width + 7) // 8
                pieces.append(replace(_classify(pending), start=bits // 8, size=size))
            pending, bits = [], bits + width
        return (_classify(pending),) if pending else tuple(pieces)

    def operations(self, code: list[int]) -> Iterator[Operation]:
        if code[:1] == [_DW_OP_CONSTX]:
            # pyelftools knows only GNU's number for it. Split DWARF uses it for thread-local data.
            code = [_DW_OP_GNU_CONST_INDEX, *code[1:]]
        try:
            parsed = _parsed(self.unit.structs, bytes(code))
        except KeyError:
            # An operation that pyelftools does not know leaves this one place unknown.
            return
        for operation in parsed:
            name, args = operation.op_name.removeprefix("DW_OP_"), tuple[Any, ...](operation.args)
            stem = name.rstrip("0123456789")
            if stem in ("reg", "breg", "lit"):
                name, args = f"{stem}x", (int(name[len(stem) :]), *args)
            if name == "regx":
                yield "register", (self._register(args[0]),)
            elif name == "bregx":
                yield "base", (self._register(args[0]), args[1])
            elif name == "call_frame_cfa":
                yield "base", (CFA, 0)
            elif name == "fbreg" and self._frame_base:
                yield "base", (self._frame_base[0], self._frame_base[1] + args[0])
            elif name in ("addrx", "GNU_addr_index"):
                yield "addr", (self.unit.dwarfinfo.get_addr(self.unit, args[0]),)
            elif name == "litx" or (name.startswith("const") and name[-1] in "us"):
                yield "const", args
            elif name != "GNU_uninit":
                yield name.removeprefix("GNU_"), tuple(map(_frozen, args))

    def _register(self, number: int) -> str:
        names = self._arch.dwarf_registers
        return names[number] if number < len(names) and names[number] else f"register {number}"


@lru_cache(1 << 12)
def _parsed(structs: Any, code: bytes) -> list[Any]:
    """Most expressions are the same few registers and offsets."""
    return _parser(structs).parse_expr(list(code))


@cache
def _parser(structs: Any) -> DWARFExprParser:
    return DWARFExprParser(structs)


def _frozen(operand: Any) -> Any:
    return tuple(map(_frozen, operand)) if isinstance(operand, list | tuple) else operand


def _classify(operations: list[Operation]) -> Piece:
    names = [name for name, _ in operations]
    operands, expression = operations[0][1], tuple(operations)
    if names == ["register"]:
        return Piece("register", operands[0])
    if names == ["base"]:
        return Piece("memory", operands[0], operands[1])
    if names == ["base", "plus_uconst"]:
        return Piece("memory", operands[0], operands[1] + operations[1][1][0])
    if names == ["addr"]:
        return Piece("static", offset=operands[0])
    if names[-1] in ("push_tls_address", "form_tls_address"):
        return Piece("static")
    if names == ["implicit_value"]:
        return Piece("constant", value=bytes(operands[0]))
    if names == ["const", "stack_value"]:
        return Piece("constant", value=operands[0])
    if names[-1] == "stack_value":
        return Piece("computed", expression=expression[:-1])
    return Piece("computed" if "implicit_pointer" in names else "indirect", expression=expression)


_BINARY: dict[str, Callable[[int, int], int]] = {
    "plus": operator.add,
    "minus": operator.sub,
    "mul": operator.mul,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "shl": lambda value, count: value << min(count, 64),
    "shr": operator.rshift,
}


def evaluate(
    expression: tuple[Operation, ...],
    arch: Arch,
    register: Callable[[str], int | None],
    read: Callable[[int, int], bytes],
) -> int | None:
    """An expression's value; None if it needs an unknown register or more than arithmetic."""
    stack: list[int] = []
    for name, operands in expression:
        if name == "const":
            value = operands[0]
        elif name == "base" and (base := register(operands[0])) is not None:
            value = base + operands[1]
        elif name == "plus_uconst" and stack:
            value = stack.pop() + operands[0]
        elif name in ("deref", "deref_size") and stack:
            size = operands[0] if operands else arch.word
            value = int.from_bytes(read(stack.pop(), size), "little")
        elif name in _BINARY and len(stack) > 1:
            value = _BINARY[name](stack.pop(-2), stack.pop())
        elif name == "shra" and len(stack) > 1:
            sign = 1 << arch.bits - 1
            value = (stack.pop(-2) ^ sign) - sign >> stack.pop()
        else:
            return None
        stack.append(value & arch.mask)
    return stack[-1] if stack else None
