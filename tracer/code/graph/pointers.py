"""Works out which addresses a word may hold, across functions, tables and variables."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from tracer.binary.symbols import Symbol
from tracer.binary.tables import LOCAL
from tracer.code.graph.data import LEAST_SURE_ADDRESS
from tracer.code.graph.linking import Linked, Pointer
from tracer.code.graph.module import Module
from tracer.code.graph.summary import Exit
from tracer.code.graph.terms import NOTHING, Place, Term, Terms

Pointers = frozenset[Pointer] | None
"""None if the word may hold others too."""
Bindings = tuple[tuple[Place, frozenset[Pointer]], ...]

_MOST_NESTED = 32
_MOST_POINTERS = 4096
# Firmware reaches a variable from the address of one that lies this far before it.
_ANCHOR_REACH = 4096


class Scope(NamedTuple):
    """A function, with what one of its callers is known to pass."""

    module: Module
    start: int
    bindings: Bindings = ()


class Tracker:
    """`has_clients` says that code outside the program may call it and reach its variables."""

    def __init__(self, linked: Linked, has_clients: bool) -> None:
        self.linked, self.has_clients = linked, has_clients
        self.asked: dict[tuple[Module, int], set[Place]] = defaultdict(set)
        """The arguments of each function that a pointer was traced to."""
        self._known: dict[Hashable, Pointers] = {}
        self._depth = 0

    def follow(self, scope: Scope, terms: Terms) -> Pointers:
        if not scope.module.summary(scope.start).is_traceable:
            fixed = (term.address and term.address.is_constant for term in terms)
            terms = terms if all(fixed) else NOTHING
        return _union(self._term(scope, term) for term in terms) if terms else None

    def argument(self, scope: Scope, pc: int, place: Place) -> Pointers:
        passed = scope.module.values(scope.start).arguments.get(pc, {})
        return self.follow(scope, passed.get(place, NOTHING))

    def read(self, pointer: Pointer, is_users: bool = True) -> Pointers:
        """The word at an address."""
        module, address, stride, *_ = pointer
        if module is None or not module.data.section_at(address):
            # Firmware may jump to what a ROM or another image holds.
            return None if stride or not address else frozenset({Pointer(None, address)})
        slots = self._slots(module, address, stride)
        if slots is None:
            return None
        initial = frozenset(self._initial(module, slot) for slot in slots)
        if module.data.is_constant(address):
            return initial
        variable = module.symbols.object_at(address)
        if not is_users or module.foreign or not variable:
            return None
        stored = self._once((module, slots), lambda: self._stored(module, variable, slots))
        return _union([initial, stored])

    def calls_to(self, module: Module, start: int) -> Iterator[tuple[Scope, Exit]]:
        for caller in module.callers.get(start, ()):
            exits = (each for each in module.summary(caller).exits if each.target == start)
            yield from ((Scope(module, caller), each) for each in exits)

    def _term(self, scope: Scope, term: Term) -> Pointers:
        module, bases = scope.module, None
        if term.base == "number":
            return frozenset({Pointer(module, term.offset, term.stride)})
        if term.base == "argument":
            self.asked[scope[:2]].add(term.place)
            bases = dict(scope.bindings).get(term.place) or self._once(
                (*scope[:2], term.place), lambda: self._passed(module, scope.start, term.place)
            )
        elif term.base == "result":
            bases = self._result(scope, term.pc)
        elif term.address and term.size == module.arch.word:
            bases = self._loaded(scope, term.address)
        if bases is None or not (term.offset or term.stride):
            return bases
        if any(each.stride for each in bases) and term.stride:
            return None
        return frozenset(
            Pointer(each.module, each.address + term.offset, each.stride or term.stride)
            for each in bases
        )

    def _loaded(self, scope: Scope, address: Term) -> Pointers:
        pointers = self._term(scope, address) or frozenset()
        if address.base != "number":
            # A null pointer is not read through.
            pointers = frozenset(each for each in pointers if each.address != address.offset)
        is_users = not scope.module.is_library(scope.start)
        return _union(self.read(each, is_users) for each in pointers) if pointers else None

    def _once(self, key: Hashable, find: Callable[[], Pointers]) -> Pointers:
        """A question that leads back to itself has no answer."""
        if key not in self._known and self._depth < _MOST_NESTED:
            self._known[key] = None
            self._depth += 1
            self._known[key] = find()
            self._depth -= 1
        return self._known.get(key)

    def _passed(self, module: Module, start: int, place: Place) -> Pointers:
        """What every caller passes."""
        if module.is_library(start) or start in module.taken or self._is_public(module, start):
            return None
        calls = list(self.calls_to(module, start))
        # A tail call's stack arguments lie where its caller's did.
        is_moved = isinstance(place, int) and any(not e.is_call and e.depth for _, e in calls)
        passed = (self.argument(scope, each.pc, place) for scope, each in calls)
        return _union(passed) if calls and not is_moved else None

    def _result(self, scope: Scope, pc: int) -> Pointers:
        call = scope.module.code.instruction_at(pc)
        if call is None or call.target is None:
            return None
        callee, _ = self.linked.entered(scope.module, call.target)
        return None if callee.is_resolver else self.returned(callee)

    def returned(self, function: Pointer) -> Pointers:
        module, start = function[:2]

        def find() -> Pointers:
            assert module
            if not all(each.is_call for each in module.summary(start).exits):
                return None
            results = module.values(start).results.values()
            return _union(self.follow(Scope(module, start), each) for each in results) or None

        if module is None or (module.is_library(start) and not function.is_resolver):
            return None
        return self._once((module, start), find) if module.code.extent(start) else None

    def _slots(self, module: Module, address: int, stride: int) -> range | None:
        """An index is taken to stay within the table that it starts from."""
        if not stride:
            return range(address, address + 1)
        table, word = module.symbols.object_at(address), module.arch.word
        if table is None or (stride < word and address < LEAST_SURE_ADDRESS):
            return None
        if stride >= word and address - table.start >= stride:
            stride = _element_size(module, table)
        # A compiler may fold `table[i - 1]` into an address within the table before it.
        if stride != 1 and not address - table.start < stride < table.end - table.start:
            return None
        stride = max(stride, word)
        slots = range(table.start + (address - table.start) % stride, table.end, stride)
        return slots if len(slots) <= _MOST_POINTERS else None

    def _initial(self, module: Module, slot: int) -> Pointer:
        return self.linked.imported(module, slot) or Pointer(module, module.data.word_at(slot))

    def _stored(self, module: Module, variable: Symbol, slots: range) -> Pointers:
        """What the code stores in some words of a variable, if it does so in plain sight."""
        held = self._held[module]
        following = held[bisect_left(held, variable.start) :][:1]
        if self._is_public(module, variable.start) or (following and following[0] < variable.end):
            return None
        reach, word = 64 if module.arch.runs else _ANCHOR_REACH, module.arch.word
        found: list[Pointers] = []
        for start in sorted(module.mentioning(variable.start - reach, variable.end)):
            values = module.values(start)
            if not module.summary(start).is_traceable:
                return None
            if any(variable.start <= each < variable.end for each in values.escaped):
                return None
            for addresses, terms, size in values.stores.values():
                for address in addresses:
                    if address.base != "number":
                        # The address of a neighbour may have been lost sight of.
                        is_near = _is_lost(address) and 0 < address.offset < reach
                        if is_near and any(s - address.offset in values.escaped for s in slots):
                            return None
                    elif _overlaps(address, size, variable, slots, word):
                        is_whole = size == word and (address.stride or address.offset in slots)
                        found.append(self.follow(Scope(module, start), terms) if is_whole else None)
        return _union(found)

    def _is_public(self, module: Module, address: int) -> bool:
        if module.data.dynamic_symbols.at(address):
            return True
        entries = module.symbols.table.at(address) if self.has_clients else ()
        return any(each.binding != LOCAL and not each.hidden for each in entries)

    @cached_property
    def _held(self) -> Mapping[Module, list[int]]:
        """The addresses that data holds. A literal pool is seen through the code that loads it."""
        return {
            module: sorted(
                address
                for address, slots in module.data.pointers.items()
                if not all(map(module.code.extent, slots))
            )
            for module in self.linked.own
        }


def _element_size(module: Module, table: Symbol) -> int:
    """The code may show only a factor of it."""
    described = None if module.foreign else module.debug_info.static_variable(table.start)
    is_array = described and described[1].plain.kind == "array"
    return described[1].plain.inner.size if described and is_array else 0


def _is_lost(address: Term) -> bool:
    return address.base == "unknown" or bool(address.address and address.address.base == "stack")


def _overlaps(address: Term, size: int, variable: Symbol, slots: range, word: int) -> bool:
    if address.stride:
        return variable.start - address.stride <= address.offset < variable.end
    position = bisect_left(slots, address.offset - word + 1)
    return position < len(slots) and slots[position] < address.offset + size


def _union(parts: Iterable[Pointers]) -> Pointers:
    found: set[Pointer] = set()
    for part in parts:
        if part is None or len(found) > _MOST_POINTERS:
            return None
        found |= part
    return frozenset(found)
