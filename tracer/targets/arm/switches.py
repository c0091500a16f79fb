"""The jump tables that lie in Thumb code, each just after its jump. Mapping symbols end them."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

from tracer.arch import CORTEX_M
from tracer.binary.symbols import Symbols
from tracer.targets.effects import Constant, Effect, Flow, Instruction, Op
from tracer.targets.firmware import WORD

# libgcc's, for Thumb-1 at -Os. Each returns to the case, and saves one or two registers meanwhile.
_HELPER = re.compile(r"(?P<far>__)?__gnu_thumb1_case_(?P<sign>[su]?)(?P<size>[qhs])i(_veneer)?")
_SIZES = {"q": 1, "h": 2, "s": WORD}
_LOOK_BACK = 4


class _Table(NamedTuple):
    start: int
    entry_size: int
    base: int = 0
    scale: int = 1
    signed: bool = False


class Switches:
    def __init__(self, symbols: Symbols, listed: list[Instruction]) -> None:
        self._symbols, self._listed = symbols, listed

    def connect(self) -> None:
        """Gives each jump through such a table its cases."""
        for position, instruction in enumerate(self._listed):
            if instruction.flow is Flow.JUMP and instruction.target is None:
                self._listed[position] = instruction._replace(cases=self._cases_of(position))
            elif instruction.is_call and instruction.target is not None:
                self._listed[position] = self._through_helper(instruction, instruction.target)

    def _through_helper(self, call: Instruction, callee: int) -> Instruction:
        aligned = _aligned(call.end)
        is_before_data = self._symbols.data_at(call.end) or self._symbols.data_at(aligned)
        helper = is_before_data and _HELPER.fullmatch(self._symbols.label(callee) or "")
        if not helper:
            return call
        size = _SIZES[helper["size"]]
        table = _Table(call.end, size, call.end, 2, helper["sign"] == "s")
        cases = self._read(_Table(aligned, size, aligned, 1, True) if size == WORD else table)
        scratch = WORD if size == 1 and not helper["far"] else 2 * WORD
        return call._replace(flow=Flow.JUMP, destination=None, cases=cases, scratch=scratch)

    def _cases_of(self, position: int) -> tuple[int, ...]:
        jump = self._listed[position]
        end, aligned = jump.end, _aligned(jump.end)
        if jump.mnemonic in ("tbb", "tbh"):
            table = _Table(end, 1 if jump.mnemonic == "tbb" else 2, end, 2)
            return self._read(table) if jump.memory and not jump.memory.base else ()
        if jump.mnemonic == "add":
            # clang's Thumb-1 form of those: it loads an entry, doubles it and adds it to pc.
            earlier = reversed(self._listed[max(position - _LOOK_BACK, 0) : position])
            entry = next((each.memory for each in earlier if each.load), None)
            return self._read(_Table(aligned, entry.size, jump.address + 4, 2)) if entry else ()
        if aligned not in self._addresses_taken:
            return ()
        if self._symbols.data_at(aligned):
            relative = _Table(aligned, WORD, aligned, signed=True)
            return self._read(_Table(aligned, WORD)) or self._read(relative)
        # clang's Thumb-2 table of last resort is a row of wide jumps.
        later = (each for each in self._listed[position + 1 :] if each.address >= aligned)
        row = takewhile(lambda each: each.mnemonic == "b" and each.size == 4, later)
        return tuple(each.address for each in row)

    def _read(self, table: _Table) -> tuple[int, ...]:
        return tuple(dict.fromkeys(takewhile(self._starts.__contains__, self._entries(table))))

    def _entries(self, table: _Table) -> Iterator[int]:
        """Padding or a literal pool may follow them."""
        for address in self._symbols.data_at(table.start)[:: table.entry_size]:
            entry = self._symbols.image.integer(address, table.entry_size, signed=table.signed)
            yield CORTEX_M.code_address(table.base + table.scale * entry)

    @cached_property
    def _starts(self) -> set[int]:
        return {instruction.address for instruction in self._listed}

    @cached_property
    def _addresses_taken(self) -> set[int]:
        taken = set()
        for instruction in self._listed:
            match instruction.effects:
                case (Effect(Op.COPY, _, (Constant(value),)),) if instruction.mnemonic != "ldr":
                    taken.add(value & CORTEX_M.mask)
        return taken


def _aligned(address: int) -> int:
    return address + -address % WORD
