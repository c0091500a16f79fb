"""The model of a function, carried on through its jump tables and into code that it shares."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import count
from typing import TYPE_CHECKING

from tracer.code.body import Body
from tracer.code.dataflow import Dataflow, Drift, Value
from tracer.code.graph.data import Data
from tracer.code.graph.terms import Term
from tracer.code.graph.values import Values
from tracer.code.instructions import Instructions
from tracer.targets.effects import Flow, Instruction

if TYPE_CHECKING:
    from tracer.binary.dwarf.unwind import UnwindRow


class SharedCode(Instructions):
    """Code in which a function also owns what it jumps to, unless that is another's entry."""

    def belongs(self, pc: int, function: range) -> bool:
        if pc in function:
            return True
        whole = self.extent(pc)
        if not whole and self.symbols and not self.arch.runs:
            # Assembly may put a way out just before its entry, as newlib's `strcmp` does.
            return self.symbols.next_start(pc, self.arch.mask) == function.start
        is_inner = pc != whole.start or whole.start == function.start
        return bool(whole) and (is_inner or self.is_cold_part(pc))

    def is_cold_part(self, start: int) -> bool:
        """In a stripped file, only its unwind table tells: it begins with a frame in place."""
        if not self.symbols or not self.symbols.stripped or self.symbols.label(start):
            return False
        info = self.debug_info()
        row = info.unwind.at(start) if info else None
        return row is not None and row.cfa != (self.arch.sp, -self.target.entry_sp)


class Walk(Body):
    def __init__(self, code: SharedCode, span: range, data: Data) -> None:
        super().__init__(code, span)
        self._shared, self._data = code, data

    @cached_property
    def flow(self) -> "TableFlow":
        """The unwind tables only settle doubts: they are slow to read, and assembly's may lie."""
        flow = TableFlow(self._shared, self.span, (), self._data)
        if not self.target.has_exact_unwind_tables or flow.is_consistent():
            return flow
        return TableFlow(self._shared, self.span, self.unwind_rows, self._data)

    @cached_property
    def values(self) -> Values:
        return self.flow.values()


class TableFlow(Dataflow):
    """Enters the cases of a table in the data with the state at the jump."""

    def __init__(
        self, code: SharedCode, span: range, rows: "Sequence[UnwindRow]", data: Data
    ) -> None:
        self.cases: dict[int, Sequence[int]] = {}
        """By the jump, for each table that could be read."""
        self.has_unreached = False
        """Whether some code is entered in another way, as a landing pad is."""
        self._shared, self._data = code, data
        super().__init__(code, span, rows)

    def values(self) -> Values:
        return Values(self._code, self, self.cases, self._data.region)

    def is_consistent(self) -> bool:
        """Whether each instruction has one depth, and each return comes back to the first."""
        pointers = {state.registers[self._sp] for state in self.states.values()}
        if all(sp.is_steady for sp in pointers):
            return True
        returns = (self.states[pc] for pc, each in self.instructions.items() if each.is_return)
        is_balanced = all(s.registers[self._sp].offset == self._target.entry_sp for s in returns)
        return (
            is_balanced
            and not self.has_unreached
            and all(sp.drift < Drift.VARIES for sp in pointers)
        )

    def _step(self, pc: int) -> None:
        instruction, extent = self.instructions[pc], self._code.extent
        # What follows a call at the end of a cold part is another function's.
        is_last = instruction.flow is Flow.CALL and instruction.end not in self._span
        if not is_last or extent(instruction.end) == extent(pc):
            super()._step(pc)

    def _follow_the_unreached(self, listed: list[Instruction]) -> None:
        tried: set[int] = set()
        while True:
            if jumps := [each for each in self._indirect_jumps() if each.address not in tried]:
                tried.update(jump.address for jump in jumps)
                self._follow_tables(jumps, listed)
            elif any(not each.is_idle and each.address not in self.states for each in listed):
                if self.has_unreached or self._is_rest_dead():
                    return
                self.has_unreached = True
                super()._follow_the_unreached(listed)
            else:
                return

    def _is_rest_dead(self) -> bool:
        """Firmware has no signals, so only a call or an unknown jump can lead anywhere else."""
        has_calls = any(each.is_call for each in self.instructions.values())
        is_open = any(jump.address not in self.cases for jump in self._indirect_jumps())
        return not (self._arch.runs or has_calls or is_open)

    def _indirect_jumps(self) -> Iterator[Instruction]:
        for each in self.instructions.values():
            if each.is_jump and each.target is None:
                if each.cases:
                    self.cases[each.address] = each.cases
                elif not self.is_call(each):
                    yield each

    def _follow_tables(self, jumps: list[Instruction], listed: list[Instruction]) -> None:
        destinations, starts = self.values().destinations, {each.address for each in listed}
        tables = {t.address.offset for each in destinations.values() for t in each if t.address}
        for jump in jumps:
            sp = self.after(jump).registers[self._sp]
            found = [self._labels_of(t, sp, starts, tables) for t in destinations[jump.address]]
            if found and all(found):
                self.cases[jump.address] = sorted(set[int]().union(*found))
                self._labels.update(self.cases[jump.address])
        for jump in jumps:
            state = self.after(jump)
            for label in self.cases.get(jump.address, ()):
                known = self.states.get(label)
                sp = known.registers[self._sp] if known else state.registers[self._sp]
                # A case that cannot occur is given any label.
                if sp.offset == state.registers[self._sp].offset or sp.drift > Drift.GAP:
                    self._reach(label, state)
        self._settle()

    def _labels_of(self, term: Term, sp: Value, starts: set[int], tables: set[int]) -> set[int]:
        """A table has no stated length: it ends where its entries no longer lead here."""
        arch, table = self._arch, term.address
        if term.is_constant:
            return {arch.code_address(term.offset)} & starts - {self._span.start}
        if not table or table.base != "number" or not table.stride or term.stride:
            return set()
        labels = set[int]()
        for slot in count(table.offset, term.size):
            if not self._data.section_at(slot) or (labels and slot in tables):
                break
            entry = int.from_bytes(self._code.read(slot, term.size), "little", signed=True)
            entry = self._data.word_at(slot) if term.size == arch.word else entry
            label = arch.code_address(entry + term.offset)
            # A case that cannot occur may lead to the function's end.
            if label == self._span.stop:
                continue
            if not self._is_label(label, starts):
                break
            # A case that is taken for another depth cannot occur, or is no entry of this table.
            if (self._stated_sp(label) or sp).offset == sp.offset or not sp.is_exact:
                labels.add(label)
        return labels

    def _is_label(self, pc: int, starts: set[int]) -> bool:
        if pc in self._span:
            return pc in starts and pc != self._span.start
        whole = self._code.extent(pc)
        is_own = bool(whole) and self._span.start in whole
        return is_own or (bool(whole) and self._shared.is_cold_part(whole.start))
