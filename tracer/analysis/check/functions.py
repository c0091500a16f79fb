"""What the shadow machine is told of each function that runs."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING

from tracer.analysis.check.model import FrameState, Style
from tracer.binary.dwarf.locations import EVERYWHERE
from tracer.binary.dwarf.types import Type
from tracer.binary.tables import LOCAL
from tracer.build.flags import ASSEMBLY_SUFFIXES
from tracer.record.recording import Function
from tracer.targets.effects import Instruction
from tracer.trace.program import Program

if TYPE_CHECKING:
    from tracer.binary.dwarf.functions import Subprogram
    from tracer.binary.dwarf.lines import LineRow
    from tracer.code.function import FunctionModel
    from tracer.code.variables import Placement

_OUTSIDE_THE_ABI = re.compile(
    r"get_pc_thunk|__x86_\w*thunk|mcount|__fentry__|tls_get_addr|__morestack|__stack_chk_fail"
)
_LEVEL = re.compile(r"(?<!\S)-O(\S*)")


class FunctionFacts:
    """The code model follows all of a function's code, so it is asked only if there are locals."""

    def __init__(self, program: Program, function: Function) -> None:
        self.program, self.function, self._arch = program, function, program.arch
        self.subprogram = program.subprogram(function) if function.user else None

    @property
    def model(self) -> "FunctionModel":
        return self.program.model(self.function)

    @cached_property
    def flags(self) -> str:
        """The compiler's, as far as they are known. clang keeps none in the debug information."""
        producer = self.subprogram.producer if self.subprogram else ""
        return producer if " -" in producer else " ".join(self.program.header.flags)

    @cached_property
    def style(self) -> Style:
        if not self.function.user:
            return Style.OPTIMIZED
        line = self.program.line_at(self.function.start)
        if line and line.file.endswith(ASSEMBLY_SUFFIXES):
            return Style.ASSEMBLY
        if self.subprogram is None:
            # Compilers describe every function for the unwinder.
            described = self.model.unwind_rows or "asynchronous-unwind" in self.flags
            is_nameless = self.function.name.startswith("sub_")
            return Style.OPTIMIZED if described or is_nameless else Style.ASSEMBLY
        return Style.UNOPTIMIZED if self._is_unoptimized(self.subprogram) else Style.OPTIMIZED

    @cached_property
    def locals(self) -> "list[Placement]":
        """The variables that lie whole in one place."""
        placements = self.model.placements if self.subprogram else []
        return [p for p in placements if p.is_fixed and 0 < p.size == p.variable.type.size]

    @cached_property
    def entries(self) -> list[dict[str, int]]:
        """`Variable` of _model.pxd, for each range of each scope."""
        extents = {n: range(p.offset, p.offset + p.size) for n, p in enumerate(self.locals)}
        if self.style != Style.UNOPTIMIZED:
            extents = dict(_merged(extents))
        return [
            {
                "number": number,
                "offset": extents[number].start,
                "realigned": bool((at := self.model.realignment) and local.offset < at.top),
                "size": len(extents[number]),
                "first_pc": start + self.model.bias,
                "end_pc": end + self.model.bias,
                "unit": scalar_size(local.variable.type),
                "scalar": is_scalar(local.variable.type),
                "parameter": local.variable.parameter,
            }
            for number, local in enumerate(self.locals)
            for start, end in local.variable.scope
        ]

    @cached_property
    def structs(self) -> "dict[int, Placement]":
        """By their offsets, the structs and pointers to structs that share no place."""
        counts = Counter(local.offset for local in self.locals)
        alone = (local for local in self.locals if counts[local.offset] == 1)
        return {local.offset: local for local in alone if holder_of(local).plain.members}

    @cached_property
    def has_structs(self) -> bool:
        return any(holder_of(local).plain.members for local in self.locals)

    @property
    def is_from_gcc(self) -> bool:
        return self.subprogram is not None and self.subprogram.producer.startswith("GNU")

    @property
    def has_references(self) -> bool:
        return self.subprogram is not None and "C++" in self.subprogram.producer

    def gap_around(self, place: range) -> "tuple[Placement, range] | None":
        """If no variable has some bytes in any scope: the one below, and the gap above that."""
        starts, highest = self._by_place
        position = bisect_left(starts, place.stop)
        if not position:
            return None
        local, canary = highest[position - 1], self.model.canary
        top = min([self.model.locals_end, *starts[position : position + 1]])
        if canary and canary.offset >= place.stop:
            top = min(top, canary.offset)
        gap = range(local.offset + local.size, top)
        return (local, gap) if gap.start <= place.start and place.stop <= gap.stop else None

    @property
    def folds_constants(self) -> bool:
        """clang folds the 1 of `a[i - 1]` into the address even at -O0."""
        return not self.is_from_gcc or self.style != Style.UNOPTIMIZED

    def in_scope(self, pc: int) -> "list[Placement]":
        """Of variables with one name, the innermost comes last."""
        return [each for each in self.locals if each.variable.in_scope(pc - self.model.bias)]

    def keeps(self, frame: FrameState, address: int) -> bool:
        """Whether a call has a variable, a saved register or its return address at an address."""
        words = frame.cfa - self._arch.word, *frame.saved
        places = [(self.model.actual(p.offset, frame.cfa), p.size) for p in self.in_scope(frame.pc)]
        places += [(start, self._arch.word) for start in words]
        return any(start <= address < start + size for start, size in places)

    def row_at(self, pc: int) -> "LineRow | None":
        info = self.model.code.debug_info()
        return info.row_at(pc - self.model.bias) if info else None

    @cached_property
    def by_line(self) -> dict[tuple[str, int], list[tuple[int, Instruction]]]:
        """Each source line's instructions, with their columns."""
        lines: dict[tuple[str, int], list[tuple[int, Instruction]]] = {}
        for instruction in self.model.instructions:
            if (row := self.row_at(instruction.address)) and row.line:
                lines.setdefault(row.line, []).append((row.column, instruction))
        return lines

    def entry_of(self, local: "Placement", pc: int) -> int:
        """The position in `entries` of a variable that is in scope."""
        scope, linked = local.variable.scope, pc - self.model.bias
        number = next(n for n, (start, end) in enumerate(scope) if start <= linked < end)
        return self._first_entries[local] + number

    def traits(self, places: dict[str, int], nowhere: int) -> dict[str, int]:
        """`Traits` of _model.pxd."""
        user, realignment = self.function.user, self.model.realignment if self.locals else None
        return {
            "user": user,
            "any_alignment": bool(_OUTSIDE_THE_ABI.search(self.function.name)),
            "aborts": self.function.name == "__fortify_fail",
            "folds_constants": self.folds_constants,
            "conventional": self._is_conventional(),
            "style": self.style,
            "result": places.get(self._result(), nowhere),
            "saves": sum(1 << places[name] for name in self._saves()) if user else 0,
            "body": self.model.body if self.subprogram else self.function.end,
            "alignment": realignment.alignment if realignment else 1,
            "aligned_from": realignment.start if realignment else 0,
        }

    def argument_bytes(self) -> int | None:
        """No fewer than its stack arguments take; None if nothing tells."""
        subprogram, word = self.subprogram, self._arch.word
        if subprogram is None or subprogram.variadic or self.style == Style.ASSEMBLY:
            return None
        sizes = (max(parameter.type.size, 8) for parameter in subprogram.parameters)
        # Each may need aligning; there may be a hidden pointer, and Microsoft's four home words.
        return sum(2 * size if size > 8 else size for size in sizes) + (32 if word == 8 else word)

    @cached_property
    def _first_entries(self) -> "dict[Placement, int]":
        firsts = accumulate((len(local.variable.scope) for local in self.locals), initial=0)
        return dict(zip(self.locals, firsts, strict=False))

    @cached_property
    def _by_place(self) -> "tuple[list[int], list[Placement]]":
        """Each variable's offset in order, and of those up to it the one that ends highest.

        Nested functions and arrays of run-time size store what they never read, so they get none.
        """
        model = self.model
        if self.folds_constants or model.dynamic_arrays:
            return [], []
        if not self.subprogram or self.subprogram.has_nested or self.subprogram.variadic:
            return [], []
        placed = sorted(model.placements, key=lambda each: each.offset)
        return [each.offset for each in placed], list(accumulate(placed, _higher))

    def _is_conventional(self) -> bool:
        """A helper that assembly keeps to itself may hand back results in any register."""
        if _OUTSIDE_THE_ABI.search(self.function.name):
            return False
        symbols = self.model.code.symbols if self.style == Style.ASSEMBLY else None
        if symbols is None:
            return not self.function.user or not self.function.name.startswith("sub_")
        names = symbols.table.at(self.function.start - self.model.bias)
        return any(name.binding != LOCAL for name in names)

    def _is_unoptimized(self, subprogram: "Subprogram") -> bool:
        if _LEVEL.findall(self.flags)[-1:] not in ([], ["0"]):
            return False
        moves = any(at.end != EVERYWHERE for v in subprogram.variables for at in v.locations)
        rows = self.model.unwind_rows
        # `optimize` attributes and pragmas leave no flag, but they drop the frame pointer.
        framed = not rows or any(not row.cfa or row.cfa[0] == self._arch.fp for row in rows)
        return not moves and (framed or "-fomit-frame-pointer" in self.flags)

    def _result(self) -> str:
        """The register of a scalar result."""
        integer, floating = self.program.target.result_registers
        if self.style == Style.ASSEMBLY:
            return integer
        if not self.subprogram or not is_scalar(self.subprogram.returns):
            return ""
        return floating if self.subprogram.returns.plain.encoding == "float" else integer

    def _saves(self) -> set[str]:
        """The optimiser also pushes registers just to make room, but does not describe those."""
        names, rows = set(self._arch.callee_saved), self.model.unwind_rows
        # A naked function has a single row, whatever its assembly does.
        if self.style == Style.OPTIMIZED and len(rows) > 1:
            names &= {name for row in rows for name in row.saved}
        return names


def holder_of(local: "Placement") -> Type:
    """The type whose members follow a variable's name: its own, or the one that it points to."""
    type = local.variable.type
    return type.plain.inner if type.plain.kind == "pointer" else type


def is_scalar(type: Type) -> bool:
    plain = type.plain
    return plain.kind in ("base", "pointer", "enum") and plain.encoding != "complex"


def scalar_size(type: Type) -> int:
    """That of a scalar, or of the scalars in an array; otherwise 0."""
    plain = type.plain
    if plain.kind == "array":
        return scalar_size(plain.inner)
    return plain.size if is_scalar(plain) else 0


def _merged(extents: dict[int, range]) -> Iterator[tuple[int, range]]:
    """Optimised scopes are vague, so variables that overlap are all given their whole extent."""
    groups: list[tuple[list[int], range]] = []
    for number, extent in sorted(extents.items(), key=lambda item: item[1].start):
        numbers = [number]
        if groups and extent.start < groups[-1][1].stop:
            others, last = groups.pop()
            numbers, extent = [*others, number], range(last.start, max(last.stop, extent.stop))
        groups.append((numbers, extent))
    return ((number, extent) for numbers, extent in groups for number in numbers)


def _higher(first: "Placement", second: "Placement") -> "Placement":
    return first if first.offset + first.size > second.offset + second.size else second
