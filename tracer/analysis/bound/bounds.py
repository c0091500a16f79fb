"""The bound of each root and function of a program."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from tracer.analysis.bound.depths import Depths, Leg
from tracer.analysis.bound.firmware import Share, Total, total_of
from tracer.analysis.bound.places import OpenPlace, OpenPlaces, name_of
from tracer.analysis.bound.roots import RootKind, Start, find_roots, has_clients
from tracer.code.graph.assumptions import Assumption, Assumptions
from tracer.code.graph.graph import CallGraph, Node, Premise
from tracer.code.graph.handovers import SIGNALS
from tracer.code.graph.linking import Linked, Pointer
from tracer.errors import UsageError

SIGNAL_FRAME_BYTES = 4096
"""Linux saves the vector registers, which take 2.7 KB with AVX-512, and 0.9 KB besides."""
_SIGNAL_FRAME = Pointer(None, 0, name="signal frame")
EXCEPTION_FRAME = Pointer(None, 0, name="exception frame")


class Row(NamedTuple):
    """One step of a path."""

    name: str
    share: int
    """Its bytes of the bound, in one turn of a recursion."""
    times: int
    user: bool
    function: Pointer


@dataclass(frozen=True)
class Root:
    name: str
    kind: RootKind
    at_least: int
    path: tuple[Row, ...] = field(repr=False)
    open: tuple[OpenPlace, ...] = field(repr=False)
    node: Node = field(repr=False)

    @property
    def bound(self) -> int | None:
        return None if self.open else self.at_least


class FunctionBound(NamedTuple):
    name: str
    size: int
    red_zone: int
    at_least: int
    is_open: bool
    node: Node
    """That of its deepest call."""

    @property
    def bound(self) -> int | None:
        return None if self.is_open else self.at_least


class Bounds:
    def __init__(
        self, linked: Linked, roots: Sequence[str] = (), assume: Iterable[str] = ()
    ) -> None:
        self.linked, self._assumptions = linked, Assumptions(assume)
        self.graph = CallGraph(linked, self._assumptions, has_clients(linked.program))
        starts = find_roots(self.graph, roots)
        installed = self.graph.handovers.to(SIGNALS) if linked.program.arch.runs else []
        calls = [*(start.unknown for start in starts if start.unknown), *installed]
        # A signal's number is not followed, so each call may install a handler of its own.
        unknown = [each for each in calls if each.functions is None]
        handlers = [each.functions for each in installed if each.functions]
        functions = [each.function for each in starts if not each.unknown]
        nodes = self.graph.grow([*functions, *(f for each in handlers for f in each)], unknown)
        self.depths = Depths(nodes.values(), self._limit)
        self._places = OpenPlaces(self.depths)
        self.signal_handlers = [[nodes[each] for each in same] for same in handlers]
        self.signal_handlers += ([nodes[each]] for each in installed if each.functions is None)
        self.roots = tuple(
            self._root(each, nodes[each.unknown or each.function]) for each in starts
        )
        self.total = None if roots or linked.program.arch.runs else self._total()
        self.is_partial = bool(roots)
        """Whether the roots were named, so that there may be others."""
        self._refuse_unused()

    @property
    def assumptions(self) -> list[Assumption]:
        """Those that the figures rely on."""
        used = self._assumptions.used
        return [each for each in self._assumptions.given if each in used]

    def applied_to(self, assumption: Assumption) -> set[Pointer]:
        return self._assumptions.used[assumption]

    @cached_property
    def nodes(self) -> dict[Pointer, list[Node]]:
        """By function."""
        found = defaultdict(list)
        for node in self.graph.nodes.values():
            found[node.function].append(node)
        return dict(found)

    @cached_property
    def functions(self) -> list[FunctionBound]:
        """The user's that a root reaches, the largest frame first."""
        own = (nodes for nodes in self.nodes.values() if not nodes[0].is_library)
        found = map(self.function_bound, own)
        return sorted(found, key=lambda f: (-f.size - f.red_zone, f.name))

    @cached_property
    def unreached(self) -> list[Pointer]:
        """The user's functions that no root calls, though they may have been inlined."""
        every = (Pointer(m, f.start) for m in self.linked.own for f in m.user_functions)
        return [each for each in every if each not in self.nodes]

    def function_bound(self, nodes: Sequence[Node]) -> FunctionBound:
        node = max(nodes, key=self.depths.depth)
        is_open = any(map(self._places.is_open, nodes)) or bool(self._signals[1])
        depth = self.depths.depth(node) + sum(leg.share * leg.times for leg in self._signals[0])
        return FunctionBound(name_of(node.function), node.size, node.red_zone, depth, is_open, node)

    def path(self, node: Node, before: Sequence[Leg] = ()) -> tuple[Row, ...]:
        legs = [*before, *self.depths.path(node), *self._signals[0]]
        return tuple(
            Row(name_of(each.function), share, times, not each.is_library, each.function)
            for each, share, times in legs
        )

    def _limit(self, node: Node) -> int | None:
        assumed = self._assumptions.about("recursion", node.function)
        return assumed and assumed.amount

    def _root(self, start: Start, node: Node) -> Root:
        table = self.linked.program.vectors
        is_interrupted = table is not None and start.kind in ("handler", "thread")
        frame = [_fixed(EXCEPTION_FRAME, table.frame.size)] if table and is_interrupted else []
        path = self.path(node, frame)
        if frame and start.kind == "thread":
            path = (*path[1:], path[0])
        places = dict.fromkeys([*self._places.of(node), *self._signals[1]])
        name = name_of(start.function)
        name = f"what {name} starts" if start.unknown else name
        return Root(name, start.kind, sum(r.share * r.times for r in path), path, (*places,), node)

    @cached_property
    def _signals(self) -> tuple[list[Leg], list[OpenPlace]]:
        """Every handler may run at the deepest moment, each on top of the one before."""
        legs, places = list[Leg](), list[OpenPlace]()
        for handlers in self.signal_handlers:
            assumed = self._assumptions.about("signal-frame")
            if not assumed:
                self.graph.premises[Premise.SIGNAL_FRAME] += 1
            size = assumed.amount if assumed else SIGNAL_FRAME_BYTES
            legs.append(_fixed(_SIGNAL_FRAME, size + self.linked.program.arch.red_zone))
            legs += self.depths.path(max(handlers, key=self.depths.depth))
            places += (place for handler in handlers for place in self._places.of(handler))
        return legs, places

    def _total(self) -> Total | None:
        def share(root: Root) -> Share:
            return Share(root.name, root.at_least, bool(root.open))

        bases = [share(root) for root in self.roots if root.kind in ("reset", "main")]
        if not bases:
            return None
        base = max(bases, key=lambda each: (each.is_open, each.at_least))
        handlers = {r.node.function: share(r) for r in self.roots if r.kind == "handler"}
        return total_of(self.linked.program, base, handlers, self._assumptions)

    def _refuse_unused(self) -> None:
        """With only some of the roots, an assumption may be meant for another."""
        for each in self._assumptions.given:
            if each in self._assumptions.used:
                continue
            exists = not each.function or self.graph.named(each.function)
            if not exists:
                cause = f"there is no function {each.function!r}"
            elif self.is_partial:
                continue
            elif each.function:
                cause = f"no root leads to such a place in {each.function!r}"
            else:
                cause = "the program has no handlers"
            raise UsageError(
                f"the assumption {each.text!r} matches nothing: {cause}",
                "Correct it or remove it. Without it, `tracer bound` lists what needs one.",
            )


def folded(path: Iterable[Row]) -> list[Row]:
    """With each library call as one row."""
    rows: list[Row] = []
    for row in path:
        is_inner = rows and not row.user and row.function.module and not rows[-1].user
        if is_inner and rows[-1].times == row.times:
            rows[-1] = rows[-1]._replace(share=rows[-1].share + row.share)
        else:
            rows.append(row)
    return rows


def _fixed(function: Pointer, size: int) -> Leg:
    return Leg(Node(function, is_library=True), size)
