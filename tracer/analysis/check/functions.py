"""What the shadow machine is told of each function that runs."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING

from tracer.analysis.check.model import CONSTANT, RAX, RBP, RSP, XMM0, FrameState, Style
from tracer.binary.dwarf.locations import CFA, EVERYWHERE
from tracer.binary.dwarf.types import Type
from tracer.record.recording import Function
from tracer.trace.program import Program

if TYPE_CHECKING:
    from tracer.binary.dwarf.functions import Subprogram, Variable

_OUTSIDE_THE_ABI = re.compile(
    r"get_pc_thunk|__x86_\w*thunk|mcount|__fentry__|tls_get_addr|__morestack|__stack_chk_fail"
)
_LEVEL = re.compile(r"(?<!\S)-O(\S*)")


@dataclass(frozen=True)
class Local:
    """A variable with one place in its frame."""

    variable: "Variable"
    base: int
    """RSP, RBP, or CONSTANT for the CFA."""
    offset: int
    size: int

    def start(self, frame: FrameState) -> int:
        return {CONSTANT: frame.cfa, RBP: frame.bp, RSP: frame.sp}[self.base] + self.offset


class FunctionFacts:
    def __init__(self, program: Program, function: Function) -> None:
        self.function, self.name = function, function.name
        self._program, self._arch = program, program.arch
        self.bias = program.bias(function)
        self.subprogram = program.subprogram(function) if function.user else None

    @cached_property
    def flags(self) -> str:
        """The compiler's, as far as they are known. clang keeps none in the debug information."""
        producer = self.subprogram.producer if self.subprogram else ""
        return producer if " -" in producer else " ".join(self._program.header.flags)

    @cached_property
    def style(self) -> Style:
        line = self._program.line_at(self.function.start)
        if line and line.file.endswith((".s", ".S", ".sx", ".asm")):
            return Style.ASSEMBLY
        if self.subprogram is None:
            # Compilers describe every function for the unwinder.
            described = self._program.unwind_rows(self.function)
            bare = described or "asynchronous-unwind" in self.flags or not self._is_named()
            return Style.OPTIMIZED if bare else Style.ASSEMBLY
        return Style.UNOPTIMIZED if self._is_unoptimized(self.subprogram) else Style.OPTIMIZED

    @cached_property
    def variables(self) -> list[Local]:
        bases = {CFA: (CONSTANT, 0), self._arch.fp: (RBP, 0), self._arch.sp: (RSP, 0)}
        if self.subprogram and not (model := self._program.model(self.function)).realignment:
            bases[self._arch.sp] = CONSTANT, model.resting_sp
        found = []
        for variable in self.subprogram.variables if self.subprogram else ():
            match variable.locations:
                case [only] if only.end == EVERYWHERE and len(only.pieces) == 1:
                    piece, size = only.pieces[0], variable.type.size
                    if piece.kind == "memory" and piece.register in bases and size:
                        base, offset = bases[piece.register]
                        found.append(Local(variable, base, offset + piece.offset, size))
        if any(local.base == RSP for local in found) and self._pushes_arguments():
            return [local for local in found if local.base != RSP]
        return found

    @cached_property
    def entries(self) -> list[dict[str, int]]:
        """`Variable` of _model.pxd, for each range of each scope."""
        optimized = self.style != Style.UNOPTIMIZED
        extents = dict(_shared_extents(self.variables)) if optimized else {}
        return [
            {
                "number": number,
                "base": local.base,
                "offset": extents.get(number, local).offset,
                "size": extents.get(number, local).size,
                "first_pc": start + self.bias,
                "end_pc": end + self.bias,
                "unit": scalar_size(local.variable.type),
                "scalar": is_scalar(local.variable.type),
                "parameter": local.variable.parameter,
            }
            for number, local in enumerate(self.variables)
            for start, end in local.variable.scope
        ]

    @property
    def folds_constants(self) -> bool:
        """clang folds the 1 of `a[i - 1]` into the address even at -O0."""
        gcc = self.subprogram is not None and self.subprogram.producer.startswith("GNU")
        return not gcc or self.style != Style.UNOPTIMIZED

    @cached_property
    def has_plain_arrays(self) -> bool:
        """Whether the source's subscripts can be matched with its instructions."""
        aggregates = any(local.variable.type.aggregate for local in self.variables)
        return aggregates and self.style == Style.UNOPTIMIZED

    def entry_of(self, local: Local, pc: int) -> int | None:
        number = self.variables.index(local)
        for position, entry in enumerate(self.entries):
            if entry["number"] == number and entry["first_pc"] <= pc < entry["end_pc"]:
                return position
        return None

    def traits(self) -> dict[str, int]:
        """`Traits` of _model.pxd."""
        user = self.function.user
        return {
            "user": user,
            "any_alignment": bool(_OUTSIDE_THE_ABI.search(self.name)),
            "aborts": self.name == "__fortify_fail",
            "folds_constants": self.folds_constants,
            "style": self.style if user else Style.OPTIMIZED,
            "result": self._result() if user else CONSTANT,
            "saves": self._saves() if user else 0,
            "body": self.body if user else 0,
        }

    def argument_bytes(self) -> int | None:
        """No fewer than its stack arguments take; None if nothing tells."""
        subprogram, word = self.subprogram, self._arch.word
        if subprogram is None or subprogram.variadic or self.style == Style.ASSEMBLY:
            return None
        sizes = (max(parameter.type.size, 8) for parameter in subprogram.parameters)
        # Each may need aligning; there may be a hidden pointer, and Microsoft's four home words.
        return sum(2 * size if size > 8 else size for size in sizes) + (32 if word == 8 else word)

    def in_scope(self, pc: int) -> list[Local]:
        return [local for local in self.variables if local.variable.in_scope(pc - self.bias)]

    def _pushes_arguments(self) -> bool:
        """That moves the stack pointer away from where variables are described from."""
        model = self._program.model(self.function)
        return model.lowest_sp < model.resting_sp

    def _is_named(self) -> bool:
        return not self.name.startswith("sub_")

    def _is_unoptimized(self, subprogram: "Subprogram") -> bool:
        if _LEVEL.findall(self.flags)[-1:] not in ([], ["0"]):
            return False
        moves = any(at.end != EVERYWHERE for v in subprogram.variables for at in v.locations)
        rows = self._program.unwind_rows(self.function)
        # `optimize` attributes and pragmas leave no flag, but they drop the frame pointer.
        framed = not rows or any(not row.cfa or row.cfa[0] == self._arch.fp for row in rows)
        return not moves and (framed or "-fomit-frame-pointer" in self.flags)

    def _result(self) -> int:
        if self.style == Style.ASSEMBLY:
            return RAX
        if not self.subprogram or not is_scalar(self.subprogram.returns):
            return CONSTANT
        return XMM0 if self.subprogram.returns.plain.encoding == "float" else RAX

    def _saves(self) -> int:
        """The optimiser also pushes registers just to make room, but does not describe those."""
        names = set(self._arch.callee_saved)
        rows = self._program.unwind_rows(self.function)
        # A naked function has a single row, whatever its assembly does.
        if self.style == Style.OPTIMIZED and len(rows) > 1:
            names &= {name for row in rows for name in row.saved}
        return sum(1 << self._arch.registers.index(name) for name in names)

    @cached_property
    def body(self) -> int:
        """Where its prologue ends."""
        start, end = self.function.start - self.bias, self.function.end - self.bias
        info = self._program.debug_info(self._program.module_at(self.function.start))
        rows = info.line_rows(start, end) if info and self.subprogram else []
        return next((row.address for row in rows if row.address > start), end) + self.bias


def is_scalar(type: Type) -> bool:
    plain = type.plain
    return plain.kind in ("base", "pointer", "enum") and plain.encoding != "complex"


def scalar_size(type: Type) -> int:
    """That of a scalar, or of the scalars in an array; otherwise 0."""
    plain = type.plain
    if plain.kind == "array":
        return scalar_size(plain.inner)
    return plain.size if is_scalar(plain) else 0


def text_end(type: Type, offset: int) -> int:
    """The end of the character array at an offset in a struct, or 0. A last member may be open."""
    plain = type.plain
    if plain.kind == "array":
        return plain.size if plain.inner.plain.character else 0
    for member in plain.members[:-1] if plain.kind == "struct" else ():
        if member.offset <= offset < member.offset + member.size:
            end = text_end(member.type, offset - member.offset)
            return end and member.offset + end
    return 0


def _shared_extents(variables: list[Local]) -> Iterator[tuple[int, Local]]:
    """Optimised scopes are vague, so variables that overlap are all given their whole extent."""
    ordered = sorted(enumerate(variables), key=lambda item: (item[1].base, item[1].offset))
    for _, same_base in groupby(ordered, key=lambda item: item[1].base):
        groups: list[tuple[list[int], Local]] = []
        for number, local in same_base:
            if groups and local.offset < (last := groups[-1][1]).offset + last.size:
                size = max(last.size, local.offset + local.size - last.offset)
                groups[-1][0].append(number)
                groups[-1] = groups[-1][0], replace(last, size=size)
            else:
                groups.append(([number], local))
        yield from ((number, extent) for numbers, extent in groups for number in numbers)
