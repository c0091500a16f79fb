"""Runs beside bounds: what they reached, what they contradict, and what they never took."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tracer.analysis.bound.bounds import Bounds, Root, Row
from tracer.analysis.bound.depths import Leg
from tracer.analysis.bound.places import name_of
from tracer.analysis.report.figures import Figure
from tracer.code.graph.assumptions import Assumption
from tracer.code.graph.graph import LAZY_RESOLVER, Edge, Node


@dataclass(frozen=True)
class Runs:
    """Functions are known by their names."""

    functions: Sequence[Figure]
    library: Sequence[Figure]
    calls: frozenset[tuple[str, str]]


class Contradiction(NamedTuple):
    kind: str
    """`bound`, `call`, or the kind of the assumption."""
    function: str
    measured: int | str
    """Bytes, a depth of recursion, or the function that it called."""
    stated: int
    assumption: Assumption | None = None
    test: str = ""


class Untaken(NamedTuple):
    """The deepest path with a call that no run made."""

    path: tuple[Row, ...]
    caller: str
    callee: str

    @property
    def depth(self) -> int:
        return sum(row.share * row.times for row in self.path)


class Comparison:
    def __init__(self, bounds: Bounds, runs: Runs) -> None:
        self._bounds, self._runs = bounds, runs
        self._figures: dict[str, Figure] = {}
        for figure in sorted(runs.functions, key=lambda each: each.peak or 0):
            self._figures[figure.name] = figure
        self._nodes = defaultdict[str, list[Node]](list)
        for function, nodes in bounds.nodes.items():
            if not nodes[0].is_library:
                self._nodes[function.label] += nodes
        self._callees = defaultdict[str, set[str]](set)
        for caller, callee in runs.calls:
            self._callees[caller].add(callee)
        self._unreached = {each.label for each in bounds.unreached}
        self._untaken = self._find_untaken()
        stated = (each for assumed in bounds.assumptions for each in self._against(assumed))
        self.contradictions = [*stated, *self._strange_calls(), *self._excesses()]

    def peak(self, root: Root) -> int | None:
        figure = self._figures.get(root.name)
        return figure.peak if figure else None

    def ran(self, function: str) -> bool:
        return function in self._figures

    def untaken(self, root: Root) -> Untaken | None:
        node, legs = root.node, list[Leg]()
        while node in self._untaken:
            edge = self._untaken[node][1]
            legs.append(Leg(node, edge.depth))
            if not self._is_taken(node, edge):
                path = self._bounds.path(edge.callee, legs)
                return Untaken(path, name_of(node.function), name_of(edge.callee.function))
            node = edge.callee
        return None

    def _is_taken(self, node: Node, edge: Edge) -> bool:
        callee = edge.callee.function
        if node.is_library or callee == LAZY_RESOLVER or callee.is_resolver:
            return True
        return not self._callees[node.function.label].isdisjoint(callee.names)

    def _find_untaken(self) -> dict[Node, tuple[int, Edge]]:
        found: dict[Node, tuple[int, Edge]] = {}
        for members in self._bounds.depths.components:
            for node in reversed(members):
                ways = []
                for edge in node.edges:
                    if not self._is_taken(node, edge):
                        ways.append((edge.depth + self._bounds.depths.depth(edge.callee), edge))
                    elif edge.callee in found:
                        ways.append((edge.depth + found[edge.callee][0], edge))
                if ways:
                    found[node] = max(ways, key=lambda way: way[0])
        return found

    def _is_whole(self, name: str) -> bool:
        """Whether the graph has every caller of the functions of this name."""
        nodes = self._nodes.get(name, [])
        return any(not node.bindings for node in nodes) and name not in self._unreached

    def _excesses(self) -> Iterator[Contradiction]:
        """Of a chain of callers that all went past their bounds, only the roots and the last."""
        over = {}
        for name, figure in self._figures.items():
            if self._is_whole(name):
                bound = self._bounds.function_bound(self._nodes[name]).bound
                if bound is not None and (figure.peak or 0) > bound:
                    over[name] = Contradiction(
                        "bound", name, figure.peak or 0, bound, None, figure.test
                    )
        roots = {root.name for root in self._bounds.roots}
        for name, excess in sorted(over.items()):
            if name in roots or not (self._callees[name] - {name}) & over.keys():
                yield excess

    def _strange_calls(self) -> Iterator[Contradiction]:
        """Those through a pointer, of a function that the bound took it not to lead to."""
        handlers = {n.function.label for same in self._bounds.signal_handlers for n in same}
        stated = {
            function.label: each
            for each in self._bounds.assumptions
            if each.kind == "indirect"
            for function in self._bounds.applied_to(each)
        }
        for name, nodes in self._nodes.items():
            assumed, (module, start, *_) = stated.get(name), nodes[0].function
            if not module or any(node.gaps for node in nodes) or (assumed and assumed.amount):
                continue
            has_pointers = any(each.target is None for each in module.summary(start).exits)
            if has_pointers and (assumed or self._is_whole(name)):
                known = {c for node in nodes for edge in node.edges for c in _names(edge.callee)}
                for callee in sorted(self._callees[name] & self._figures.keys() - known - handlers):
                    yield Contradiction("call", name, callee, 0, assumed)

    def _against(self, assumed: Assumption) -> Iterator[Contradiction]:
        for function in sorted(self._bounds.applied_to(assumed), key=name_of):
            figures = [*self._runs.functions, *self._runs.library]
            nodes, names = self._bounds.nodes.get(function, []), function.names
            meant = (
                f
                for f in figures
                if f.name == function.label or (f.name in names and nodes and nodes[0].is_library)
            )
            for figure in meant if nodes else ():
                measured, most = self._reading(assumed, figure, nodes)
                if measured > most:
                    yield Contradiction(
                        assumed.kind, figure.name, measured, most, assumed, figure.test
                    )

    def _reading(self, assumed: Assumption, figure: Figure, nodes: list[Node]) -> tuple[int, int]:
        if assumed.kind == "recursion":
            return figure.nesting, assumed.amount
        if assumed.kind == "dynamic":
            return figure.size, nodes[0].size
        if assumed.kind != "external":
            return 0, 0
        return figure.peak or 0, self._bounds.function_bound(nodes).at_least


def _names(node: Node) -> Iterator[str]:
    function = node.function
    yield from function.names
    for edge in node.edges if function.is_resolver else ():
        yield from edge.callee.function.names
