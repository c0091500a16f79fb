"""Builds the call graph below some roots.

A function that calls through one of its arguments has a node for each set of pointers that it is
given, so that one caller is not charged with another's callback.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from tracer.code.graph.assumptions import Assumption, Assumptions, is_meant
from tracer.code.graph.candidates import Candidates
from tracer.code.graph.data import LEAST_SURE_ADDRESS
from tracer.code.graph.handovers import (
    AT_EXIT,
    CALLBACKS,
    SIGNALS,
    THREADS,
    Handover,
    Handovers,
    as_function,
    order,
    place_of,
)
from tracer.code.graph.linking import Linked, Pointer
from tracer.code.graph.pointers import Bindings, Scope, Tracker
from tracer.code.graph.summary import Exit, Summary
from tracer.errors import UsageError

LAZY_RESOLVER = Pointer(None, 0, name="_dl_runtime_resolve")
LAZY_RESOLVER_BYTES = 4096
"""It saves the vector registers, which take 2.7 KB with AVX-512, and then looks a symbol up."""
# What the C library calls when it finds its own state, or the stack, destroyed.
_FATAL = frozenset(
    {"__stack_chk_fail", "__stack_chk_fail_local", "__fortify_fail", "__chk_fail", "__libc_fatal"}
)
_MOST_CONTEXTS = 64
_MOST_ARGUMENTS = 6


class Premise(Enum):
    """What tracer itself took for granted."""

    ADDRESS_TAKEN = auto()
    TYPES = auto()
    LAZY_RESOLVER = auto()
    NO_CORRUPTION = auto()
    SIGNAL_FRAME = auto()


class Gap(NamedTuple):
    """Something in a function that has no bound. Its kind is that of the assumption it needs."""

    kind: str
    pc: int


class Edge(NamedTuple):
    depth: int
    callee: "Node"
    pc: int


@dataclass(eq=False, slots=True)
class Node:
    function: Pointer
    bindings: Bindings = ()
    is_library: bool = False
    """Whether it is outside the user's code: in a system library, or in no file at all."""
    size: int = 0
    red_zone: int = 0
    own: int = 0
    """The deepest that it goes by itself."""
    edges: list[Edge] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)


class CallGraph:
    def __init__(self, linked: Linked, assumptions: Assumptions, has_clients: bool) -> None:
        self.linked, self.assumptions = linked, assumptions
        self.premises = Counter[Premise]()
        """With the number of calls that rest on each."""
        self.nodes: dict[tuple[object, ...], Node] = {}
        self._tracker = Tracker(linked, has_clients)
        self._candidates = Candidates(linked)
        self.handovers = Handovers(self._tracker, self._candidates)
        self._contexts = Counter[tuple[object, ...]]()
        self._pending: list[Node] = []

    def grow(
        self, roots: Sequence[Pointer], unknown: Sequence[Handover] = ()
    ) -> dict[Pointer | Handover, Node]:
        """The first pass finds which arguments matter. The last tells callers apart by them."""
        while True:
            for table in self.nodes, self.premises, self._contexts, self.assumptions.used:
                table.clear()
            nodes: dict[Pointer | Handover, Node] = {each: self._stand_in(each) for each in unknown}
            nodes |= {root: self._node(self._past_stub(root)[0]) for root in roots}
            if not (changed := self._expand_pending()):
                return nodes
            while changed:
                for node in self.nodes.values():
                    if any(edge.callee.function[:2] in changed for edge in node.edges):
                        node.edges, node.gaps = [], []
                        self._pending.append(node)
                changed = self._expand_pending()

    def _expand_pending(self) -> set[tuple[object, ...]]:
        """Gives the functions of which more arguments now matter."""
        asked = self._tracker.asked
        before = {function: len(places) for function, places in asked.items()}
        while self._pending:
            self._expand(self._pending.pop())
        return {each for each, places in asked.items() if len(places) > before.get(each, 0)}

    def named(self, glob: str) -> list[Pointer]:
        """The user's functions of that name, or else a library's."""
        found = [each for each, names in self._names if is_meant(glob, names)]
        own = [each for each in found if each.module and not each.module.is_library(each.address)]
        exported = self.linked.bind(glob)
        return own or found or ([exported] if exported.module else [])

    @cached_property
    def _names(self) -> list[tuple[Pointer, set[str]]]:
        functions = (
            Pointer(module, symbol.start, is_resolver=symbol.indirect)
            for module in self.linked.own
            for symbol in module.symbols.functions()
        )
        return [(each, each.names) for each in functions]

    def _node(self, function: Pointer, bindings: Bindings = ()) -> Node:
        module, start = function[:2]
        # The user's function is the same under each of its names.
        is_library = module is None or module.is_library(start)
        function = function if is_library or not function.name else function._replace(name="")
        if (function, bindings) not in self.nodes:
            self._contexts[function] += 1
            if bindings and self._contexts[function] > _MOST_CONTEXTS and bindings[0][0] != "":
                return self._node(function)
            self.nodes[function, bindings] = node = Node(function, bindings, is_library)
            self._pending.append(node)
        return self.nodes[function, bindings]

    def _stand_in(self, handover: Handover) -> Node:
        """For a function that a call hands over, and that nothing names."""
        node, call = Node(handover.caller), Exit(handover.pc, 0, None)
        if assumed := self.assumptions.about("indirect", handover.caller):
            node.own = assumed.amount
            for target in self._assumed_targets(assumed):
                self._connect(node, call, target)
        else:
            node.gaps.append(Gap("indirect", handover.pc))
        return node

    def _expand(self, node: Node) -> None:
        function, (module, start, *_) = node.function, node.function
        if assumed := self.assumptions.about("external", function):
            node.size = node.own = assumed.amount
            callbacks = (each for _, passed in node.bindings for each in sorted(passed, key=order))
            for callback in callbacks:
                self._connect(node, Exit(start, node.own, None), callback)
        elif function == LAZY_RESOLVER:
            node.size = node.own = LAZY_RESOLVER_BYTES
            self.premises[Premise.LAZY_RESOLVER] += 1
        elif node.is_library and function.label in _FATAL:
            node.size = node.own = -self.linked.program.code.target.entry_sp
            self.premises[Premise.NO_CORRUPTION] += 1
        elif module is None or not module.code.extent(start):
            node.is_library = True
            node.gaps.append(Gap("external", start))
        elif function.is_resolver:
            chosen = self._functions(self._tracker.returned(function))
            node.gaps += [] if chosen else [Gap("external", start)]
            for each in chosen or ():
                self._connect(node, Exit(start, 0, None), each)
        else:
            self._expand_code(node, Scope(module, start, node.bindings), module.summary(start))

    def _expand_code(self, node: Node, scope: Scope, summary: Summary) -> None:
        extra = 0
        if summary.allocations:
            if assumed := self.assumptions.about("dynamic", node.function):
                # Compilers round each block up, and add room to align it.
                rounding = 2 * max(scope.module.code.target.call_alignment, 16)
                extra = assumed.amount + rounding * len(summary.allocations)
            else:
                node.gaps += (Gap("dynamic", pc) for pc in summary.allocations)
        node.gaps += (Gap("external", pc) for pc in summary.unreadable)
        node.size, node.red_zone = summary.size + extra, summary.red_zone
        node.own = node.size + summary.red_zone
        calls = [(each, self._callees(node, scope, each)) for each in summary.exits]
        # Nothing below can give an open library function a bound, and much lies below.
        for call, callees in () if node.is_library and node.gaps else calls:
            call = call._replace(depth=call.depth + extra) if extra and call.drifts else call
            for callee in callees:
                self._connect(node, call, callee, scope)

    def _callees(self, node: Node, scope: Scope, call: Exit) -> Iterable[Pointer]:
        module = scope.module
        if call.target is not None:
            # The linker sends a call of an undefined weak function to address 0.
            is_weak = node.is_library or not module.arch.runs
            is_absent = is_weak and not call.target and not module.code.extent(0)
            return () if is_absent else (Pointer(module, call.target),)
        followed = self._functions(self._tracker.follow(scope, call.pointer))
        if followed is not None and (followed or self._is_absent_import(scope, call)):
            return followed
        if assumed := self.assumptions.about("indirect", node.function):
            node.own = max(node.own, max(call.depth, node.size * call.drifts) + assumed.amount)
            return self._assumed_targets(assumed)
        if (
            not node.is_library
            and not self._tracker.has_clients
            and not self._leads_out(scope, call)
        ):
            guess = self._candidates.guess(module, scope.start, call.pc, call.pointer)
            if guess.functions:
                self.premises[Premise.TYPES if guess.is_narrowed else Premise.ADDRESS_TAKEN] += 1
                return guess.functions
        node.gaps.append(Gap("indirect", call.pc))
        return ()

    def _is_absent_import(self, scope: Scope, call: Exit) -> bool:
        return all(
            t.address and t.address.offset in scope.module.data.imports for t in call.pointer
        )

    def _leads_out(self, scope: Scope, call: Exit) -> bool:
        return any(map(_is_outside, self._tracker.follow(scope, call.pointer) or ()))

    def _functions(self, pointers: frozenset[Pointer] | None) -> list[Pointer] | None:
        """A table holds other things beside its functions."""
        if pointers is None or any(each.stride or _is_outside(each) for each in pointers):
            return None
        found = []
        for each in sorted(pointers, key=order):
            start = each.module.arch.code_address(each.address) if each.module else 0
            is_inner = (
                each.module and start >= LEAST_SURE_ADDRESS and each.module.code.extent(start)
            )
            if function := as_function(each) or (is_inner and each._replace(address=start)):
                found.append(function)
        return found

    def _assumed_targets(self, assumed: Assumption) -> list[Pointer]:
        found = []
        for glob in assumed.targets:
            if not (functions := self.named(glob)):
                raise UsageError(
                    f"the assumption {assumed.text!r} names {glob!r}, which is no function here",
                    "For a function that is in no file, give the bytes that it uses instead.",
                )
            found += functions
        return found

    def _past_stub(self, function: Pointer) -> tuple[Pointer, bool]:
        is_plain = function.module and not function.name and not function.is_resolver
        return self.linked.entered(*function[:2]) if is_plain else (function, False)

    def _connect(self, node: Node, call: Exit, callee: Pointer, scope: Scope | None = None) -> None:
        callee, is_lazy = self._past_stub(callee)
        depth = max(call.depth, 0)
        if node.is_library and callee.module and callee.label == "__assert_fail":
            self.premises[Premise.NO_CORRUPTION] += 1
            return
        if is_lazy:
            node.edges.append(Edge(depth, self._node(LAZY_RESOLVER), call.pc))
        # An undefined weak function has no code behind its stub, and is not called.
        if callee.address or not callee.module or call.target == 0 or callee.module.code.extent(0):
            bindings = self._bindings(scope, call, callee) if scope else ()
            node.edges.append(Edge(depth, self._node(callee, bindings), call.pc))

    def _bindings(self, scope: Scope, call: Exit, callee: Pointer) -> Bindings:
        if self.assumptions.given and self.assumptions.about("external", callee):
            callbacks = frozenset(self._callbacks(scope, call.pc, callee))
            return (("", callbacks),) if callbacks else ()
        places = self._tracker.asked.get((callee.module, callee.address))  # type: ignore[arg-type]
        if not places:
            return ()
        passed = ((p, self._tracker.argument(scope, call.pc, p)) for p in sorted(places, key=str))
        return tuple((place, pointers) for place, pointers in passed if pointers)

    def _callbacks(self, scope: Scope, pc: int, callee: Pointer) -> Iterable[Pointer]:
        """The user's functions that an outside function may call, below what it is said to use."""
        name, module = callee.label, scope.module
        if name in ("exit", "quick_exit", "pthread_exit"):
            registered = (f for each in self.handovers.to(AT_EXIT) for f in each.functions or ())
            return [*registered, *self.listed((".fini_array", ".dtors"))]
        if name in THREADS or name in AT_EXIT or name in SIGNALS or module.is_library(scope.start):
            return ()
        if name in CALLBACKS:
            return self.handovers.passed(scope, pc, name, CALLBACKS[name]) or ()
        if not self._candidates.every:
            return ()
        passed = module.values(scope.start).arguments.get(pc, {})
        terms = (passed.get(place_of(module, position), ()) for position in range(_MOST_ARGUMENTS))
        constants = (Pointer(module, t.offset) for each in terms for t in each if t.is_constant)
        return filter(None, map(as_function, constants))

    def listed(self, sections: Sequence[str]) -> list[Pointer]:
        """The user's constructors or destructors."""
        pointers = (Pointer(m, a) for m in self.linked.own for a in m.data.listed(sections))
        functions = filter(None, map(as_function, pointers))
        return [
            each for each in functions if each.module and not each.module.is_library(each.address)
        ]


def _is_outside(pointer: Pointer) -> bool:
    """Whether it is an address that no file holds, such as one in a ROM."""
    if pointer.module is None:
        return not pointer.name
    is_held = pointer.module.data.section_at(pointer.address)
    return pointer.address >= LEAST_SURE_ADDRESS and not is_held
