"""One file of a program: its functions' summaries, and who mentions an address."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, cached_property, lru_cache
from typing import TYPE_CHECKING, NamedTuple

from tracer.binary.elf import Image
from tracer.binary.symbols import Symbol, Symbols
from tracer.binary.usercode import UserCode
from tracer.code.graph.data import Data
from tracer.code.graph.summary import Summary, summarise
from tracer.code.graph.values import Values
from tracer.code.graph.walk import SharedCode, Walk
from tracer.targets.effects import Constant, Memory

if TYPE_CHECKING:
    from tracer.binary.dwarf.info import DebugInfo
    from tracer.targets.interrupts import VectorTable

_WALKS_KEPT = 16
_RESERVED = re.compile(r"__|_[A-Y]|_[a-z]")
_NESTED = re.compile(r"[^.]+\.\d")


class Mentions(NamedTuple):
    """The addresses that some code may form, and those that it may call or jump to."""

    addresses: set[int]
    targets: set[int]


class Module:
    """Addresses are link-time ones. A system library is `foreign`: none of it is the user's."""

    def __init__(self, image: Image, foreign: bool = False) -> None:
        self.image, self.arch, self.foreign = image, image.arch, foreign
        self.symbols = Symbols(image)
        self.data = Data(self.symbols)
        self.code = SharedCode(image.arch, image.read, self.symbols, lambda: self.debug_info)
        self.walk = lru_cache(_WALKS_KEPT)(self._walk)
        self.summary = cache(self._summary)
        self.values = cache(self._values)
        self.mentions = cache(self._mentions)
        self.is_library = cache(self._is_library)

    @cached_property
    def debug_info(self) -> "DebugInfo":
        from tracer.binary.dwarf.info import DebugInfo

        return DebugInfo(self.image)

    @property
    def damage(self) -> list[str]:
        """Why some of the debug information that was asked for could not be read."""
        return self.debug_info.damage if "debug_info" in vars(self) else []

    @cached_property
    def user_functions(self) -> list[Symbol]:
        functions = () if self.foreign else self.symbols.functions()
        own = (each for each in functions if not self.is_library(each.start))
        return [each for each in own if not self.code.target.is_part_of_callers(each.name)]

    @cached_property
    def vectors(self) -> "VectorTable | None":
        return self.code.target.vector_table(self.symbols)

    def is_entry(self, address: int) -> bool:
        symbol = self.symbols.locate(address)
        if symbol is None:
            return self.symbols.in_plt(address)
        return symbol.start == address and not self.code.target.is_part_of_callers(symbol.name)

    def mentioning(self, start: int, end: int) -> set[int]:
        """The user's functions that may form an address in a range."""
        addresses, by_address = self._mentioned
        found = addresses[bisect_left(addresses, start) : bisect_left(addresses, end)]
        return {function for address in found for function in by_address[address]}

    @cached_property
    def taken(self) -> set[int]:
        """The functions and PLT stubs whose addresses the user's code or data may hold."""
        table, word = self.vectors, self.arch.word
        vectors = {table.address + word * each.number for each in table.handlers} if table else ()
        unread = {*vectors, *self._start_up_slots()}
        held = (a for a, slots in self.data.pointers.items() if not unread.issuperset(slots))
        own = {each.start for each in self.user_functions}
        found = {*own.intersection(self._code_among(held))}
        shared = self._code_among(self.within_reach)
        return found | set(filter(self.is_entry, shared)) | self._behind_trampolines()

    def _start_up_slots(self) -> list[int]:
        """The entry of the GOT in which `_start` finds `main`, unless the user's code does too."""
        main, table = self.symbols.find("main"), self.image.section(".got")
        if not (main and table and self.arch.runs):
            return []
        slots = filter(table.holds, self.data.pointers.get(main.start, ()))
        return [slot for slot in slots if not self.mentioning(slot, slot + 1)]

    def _behind_trampolines(self) -> set[int]:
        """gcc's nested functions, named like `inner.0`, which code on the stack may jump to.

        On i386 that jump is relative, so nothing need hold the function's address.
        """
        functions = self.user_functions if self.image.executable_stack else ()
        return {each.start for each in functions if not each.named or _NESTED.match(each.name)}

    @cached_property
    def within_reach(self) -> set[int]:
        """The addresses that the user's code mentions, and those in the variables they lead to."""
        by_slot = sorted((s, a) for a, slots in self.data.pointers.items() for s in slots)
        by_slot = sorted([*by_slot, *((slot, slot) for slot in self.data.imports)])
        pending, seen = list(self._mentioned[0]), set[int]()
        found = set(pending)
        for address in pending if self.arch.runs else ():
            variable = self.symbols.object_at(address)
            # The C library's own variables lead to all of its functions.
            if variable and variable.start not in seen and not _RESERVED.match(variable.name):
                seen.add(variable.start)
                edges = (bisect_left(by_slot, (edge, 0)) for edge in (variable.start, variable.end))
                inner = {value for _, value in by_slot[slice(*edges)]} - found
                found |= inner
                pending += inner
        return found

    def _code_among(self, addresses: Iterable[int]) -> Iterator[int]:
        tag = self.arch.code_tag
        return (address & ~tag for address in addresses if address & tag == tag and address)

    @cached_property
    def callers(self) -> dict[int, list[int]]:
        """The user's functions that may call or jump to each address."""
        found = defaultdict(list)
        for function in self.user_functions:
            for target in self.mentions(function.start).targets:
                found[target].append(function.start)
        return dict(found)

    @cached_property
    def _mentioned(self) -> tuple[list[int], dict[int, list[int]]]:
        found = defaultdict(list)
        for function in self.user_functions:
            for address in self.mentions(function.start).addresses:
                found[address].append(function.start)
        return sorted(found), found

    def _walk(self, start: int) -> Walk:
        return Walk(self.code, range(start, self.code.extent(start).stop), self.data)

    def _summary(self, start: int) -> Summary:
        return summarise(self.walk(start))

    def _values(self, start: int) -> Values:
        return self.walk(start).values

    def _is_library(self, start: int) -> bool:
        """All of a firmware image is its author's to answer for."""
        if self.foreign or not self.arch.runs:
            return self.foreign
        symbol = self.symbols.locate(start)
        return symbol is None or not self.user_code.owns(symbol)

    @cached_property
    def user_code(self) -> UserCode:
        return UserCode(self.symbols)

    def _mentions(self, start: int) -> Mentions:
        found, is_fixed = Mentions(set(), set()), not self.image.relocatable
        for span in (self.code.extent(start), *self._cold_parts.get(start, ())):
            code = self.image.read(span.start, len(span))
            quick = self.code.target.scan(code, span.start, self._table_base, is_fixed)
            addresses, targets = quick or self._lifted_mentions(span)
            found.addresses.update(addresses)
            found.targets.update(targets)
        return found

    def _lifted_mentions(self, span: range) -> tuple[set[int], set[int]]:
        instructions = list(self.code.instructions(span))
        numbers = self.code.target.numbers_in(instructions)
        for instruction in instructions:
            for _, target, sources in instruction.effects:
                for operand in (target, *sources):
                    if type(operand) is Constant:
                        numbers.add(operand.value)
                    elif type(operand) is Memory and not operand.base:
                        numbers.add(operand.offset)
        targets = {each.destination for each in instructions}
        addresses = {number & self.arch.mask for number in numbers}
        return addresses, {each.value for each in targets if type(each) is Constant}

    @cached_property
    def _table_base(self) -> int | None:
        """What position-independent code adds its offsets to."""
        table = self.image.section(".got.plt") or self.image.section(".got")
        return self.symbols.table.value("_GLOBAL_OFFSET_TABLE_") or (table and table.address)

    @cached_property
    def _cold_parts(self) -> dict[int, list[range]]:
        found = defaultdict(list)
        for part in self.symbols.cold_parts():
            found[self.code.extent(part.start).start].append(range(part.start, part.end))
        return found
