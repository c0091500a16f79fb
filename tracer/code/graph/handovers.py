"""The functions that a program hands to a library or a kernel, to be called later."""

from collections.abc import Iterator
from typing import NamedTuple

from tracer.code.graph.candidates import Candidates
from tracer.code.graph.linking import Pointer
from tracer.code.graph.module import Module
from tracer.code.graph.pointers import Pointers, Scope, Tracker
from tracer.code.graph.summary import Exit
from tracer.code.graph.terms import NOTHING, Place

# Each function that takes one, with the position of that argument.
THREADS = {"pthread_create": 2, "thrd_create": 1, "clone": 0, "makecontext": 1}
THREADS |= dict.fromkeys(("xTaskCreate", "xTaskCreateStatic", "osThreadNew"), 0)
AT_EXIT = dict.fromkeys(("atexit", "at_quick_exit", "on_exit", "__cxa_atexit"), 0)
AT_EXIT |= {"pthread_key_create": 1}
SIGNALS = dict.fromkeys(("signal", "__sysv_signal", "sysv_signal", "bsd_signal", "sigset"), 1)
SIGNALS |= {"sigaction": 1}
CALLBACKS = {"qsort": 3, "qsort_r": 3, "bsearch": 4, "pthread_once": 1, "call_once": 1}
CALLBACKS |= {"tsearch": 2, "tfind": 2, "twalk": 1, "ftw": 1, "nftw": 1, "dl_iterate_phdr": 0}


class Handover(NamedTuple):
    """One call that passes a function on."""

    caller: Pointer
    pc: int
    functions: tuple[Pointer, ...] | None
    """None if nothing tells which."""


class Handovers:
    def __init__(self, tracker: Tracker, candidates: Candidates) -> None:
        self._tracker, self._candidates = tracker, candidates

    def to(self, takers: dict[str, int]) -> list[Handover]:
        return [
            Handover(Pointer(*scope[:2]), call.pc, self.passed(scope, call.pc, name, position))
            for module in self._tracker.linked.own
            for name, position in takers.items()
            for scope, call in self._calls(module, name)
        ]

    def passed(self, scope: Scope, pc: int, name: str, position: int) -> tuple[Pointer, ...] | None:
        module, place = scope.module, place_of(scope.module, position)
        if name == "sigaction":
            pointers = self._handler(scope, pc, place)
        else:
            pointers = self._tracker.argument(scope, pc, place)
        if pointers is not None and not any(each.stride for each in pointers):
            # Small numbers, such as SIG_IGN, stand for no function.
            return tuple(sorted(filter(None, map(as_function, pointers)), key=order))
        terms = module.values(scope.start).arguments.get(pc, {}).get(place, NOTHING)
        if self._tracker.has_clients or not self._candidates.every:
            return None
        return self._candidates.guess(module, scope.start, pc, terms).functions

    def _handler(self, scope: Scope, pc: int, place: Place) -> Pointers:
        """The first word of a `struct sigaction`: whatever the function stores there."""
        values, found = scope.module.values(scope.start), set[Pointer]()
        for term in values.arguments.get(pc, {}).get(place) or [None]:
            if term and term.is_constant and not term.offset:
                continue
            stored = [value for at, value, _ in values.stores.values() if term in at and value]
            parts = [self._tracker.follow(scope, value) for value in stored]
            if term and term.is_constant:
                parts.append(
                    frozenset({Pointer(scope.module, scope.module.data.word_at(term.offset))})
                )
            if None in parts or not any(each.address for part in parts for each in part or ()):
                return None
            found.update(*filter(None, parts))
        return frozenset(found)

    def _calls(self, module: Module, name: str) -> Iterator[tuple[Scope, Exit]]:
        slots = {slot for slot, entry in module.data.imports.items() if entry.name == name}
        defined = module.symbols.find(name)
        if not slots and not defined:
            return
        stubs = (a for a in module.callers if slots and module.symbols.plt_slot(a) in slots)
        for target in (*stubs, *([defined.start] if defined else [])):
            yield from self._tracker.calls_to(module, target)
        for slot in slots:
            for start in {*module.callers.get(slot, ()), *module.mentioning(slot, slot + 1)}:
                for each in module.summary(start).exits:
                    if any(term.address and term.address.offset == slot for term in each.pointer):
                        yield Scope(module, start), each


def place_of(module: Module, position: int) -> Place:
    """Where a word that is passed at this position travels, under the system's own convention."""
    registers = module.code.target.conventions()[0].integers
    if position < len(registers):
        return registers[position]
    return (position - len(registers)) * module.arch.word


def as_function(pointer: Pointer) -> Pointer | None:
    if pointer.module is None:
        return pointer if pointer.name else None
    start = pointer.module.arch.code_address(pointer.address)
    is_code = pointer.address and not pointer.stride and pointer.module.is_entry(start)
    return pointer._replace(address=start) if is_code else None


def order(pointer: Pointer) -> tuple[str, int, str]:
    """The same in every process, unlike that of a set."""
    return pointer.module.image.name if pointer.module else "", pointer.address, pointer.name
