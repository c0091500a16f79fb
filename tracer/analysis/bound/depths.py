"""The deepest path below each node of a call graph, through recursions of a stated depth."""

from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from tracer.code.graph.graph import Edge, Node


class Leg(NamedTuple):
    node: Node
    share: int
    times: int = 1


class Call(NamedTuple):
    caller: Node
    pc: int


class _Best(NamedTuple):
    depth: int
    edge: Edge | None
    """The first step; None if the node's own frame is the deepest."""


_Table = dict[Node, _Best]


class _Cycle(NamedTuple):
    """A recursion. Every way round it that takes stack passes through one of its heads."""

    heads: set[Node]
    last: _Table
    """The deepest paths that come to no head again."""
    turns: dict[Node, tuple[list[Leg], Node]]
    """From each head: the turns that it takes, and the head whose last path follows them."""


class Depths:
    """`limit` gives the most calls of a function that are open at once, if that is stated."""

    def __init__(self, roots: Iterable[Node], limit: Callable[[Node], int | None]) -> None:
        self.components = list(components(roots, lambda node: node.edges))
        """Those that are called come before their callers."""
        self.unlimited: dict[Node, Call] = {}
        """Functions whose limits would bound every recursion, each with a call that leads to it."""
        self._limit = limit
        self._best: _Table = {}
        self._cycles: dict[Node, _Cycle] = {}
        for members in self.components:
            if len(members) == 1 and all(e.callee is not members[0] for e in members[0].edges):
                self._best[members[0]] = self._leaving(members[0], ())
            else:
                self._solve(members)

    def depth(self, node: Node) -> int:
        return self._best[node].depth

    def path(self, node: Node) -> list[Leg]:
        legs, table, cycle = list[Leg](), self._best, None
        while True:
            if self._cycles.get(node) is not cycle:
                table, cycle = self._best, self._cycles.get(node)
            if cycle and node in cycle.heads and table is self._best:
                turns, node = cycle.turns[node]
                legs += turns
                table = cycle.last
            edge = table[node].edge
            legs.append(Leg(node, edge.depth if edge else node.own))
            if edge is None:
                return legs
            node = edge.callee

    def _leaving(self, node: Node, inside: Collection[Node]) -> _Best:
        best = _Best(node.own, None)
        for edge in node.edges:
            if edge.callee not in inside:
                depth = edge.depth + self._best[edge.callee].depth
                best = _Best(depth, edge) if depth > best.depth else best
        return best

    def _solve(self, members: list[Node]) -> None:
        inside = set(members)
        is_tail_loop = not any(e.depth and e.callee in inside for n in members for e in n.edges)
        limits = {} if is_tail_loop else {n: k for n in members if (k := self._limit(n))}
        heads = set(limits)
        while found := _heads(members, inside - heads):
            heads |= found.keys()
            self.unlimited |= found
        others = inside - heads
        order = list(components(members, lambda n: [e for e in n.edges if e.callee in others]))
        last = _longest(order, others, lambda node: self._leaving(node, inside))
        if heads and heads == limits.keys():
            turns = dict.fromkeys(heads, _turns(limits, last, order, others))
        else:
            turns = {head: ([], head) for head in heads}
        totals = {
            head: sum(leg.share * leg.times for leg in legs) + last[final].depth
            for head, (legs, final) in turns.items()
        }

        def entering(node: Node) -> _Best:
            steps = (_Best(e.depth + totals[e.callee], e) for e in node.edges if e.callee in heads)
            return max([self._leaving(node, inside), *steps], key=lambda best: best.depth)

        self._best |= _longest(order, others, entering)
        self._best |= {head: _Best(total, None) for head, total in totals.items()}
        self._cycles |= dict.fromkeys(members, _Cycle(heads, last, turns))


def _turns(
    limits: dict[Node, int], last: _Table, order: list[list[Node]], others: set[Node]
) -> tuple[list[Leg], Node]:
    """Each call of a head but the last leads to another, by at most the longest way round."""

    def to_a_head(node: Node) -> _Best:
        steps = (_Best(edge.depth, edge) for edge in node.edges if edge.callee in limits)
        return max(steps, key=lambda best: best.depth, default=_Best(-1 << 62, None))

    around = _longest(order, others, to_a_head)
    # The nodes of one function share its limit.
    widest = {n.function: n for n in sorted(limits, key=lambda node: around[node].depth)}
    final = max(limits, key=lambda n: last[n].depth - around[widest[n.function]].depth)
    legs = []
    for function, node in sorted(widest.items(), key=lambda item: item[0] != final.function):
        times = limits[node] - (function == final.function)
        while times and (edge := around[node].edge):
            legs.append(Leg(node, edge.depth, times))
            if (node := edge.callee) in limits:
                break
    return legs, final


def _longest(order: list[list[Node]], others: set[Node], base: Callable[[Node], _Best]) -> _Table:
    """Through `others` alone. A cycle that is left among them is one of tail calls."""
    table: _Table = {}
    for members in order:
        table |= {node: base(node) for node in members}
        changed = True
        while changed:
            changed = False
            for node in members:
                for edge in node.edges:
                    if edge.callee in others:
                        depth = edge.depth + table[edge.callee].depth
                        if depth > table[node].depth:
                            table[node], changed = _Best(depth, edge), len(members) > 1
    return table


def _heads(members: list[Node], others: set[Node]) -> dict[Node, Call]:
    """Nodes that break the cycles which take stack: those that a search comes back to."""
    found: dict[Node, Call] = {}
    starts = sorted((n for n in members if n in others), key=lambda node: node.is_library)
    for part in components(starts, lambda node: [e for e in node.edges if e.callee in others]):
        inside = set(part)
        deeper = ((node, e) for node in part for e in node.edges if e.depth and e.callee in inside)
        for node, edge in islice(deeper, 1):
            found |= _returned_to(part[0], inside) or {edge.callee: Call(node, edge.pc)}
    return found


def _returned_to(start: Node, inside: set[Node]) -> dict[Node, Call]:
    found: dict[Node, Call] = {}
    stack, open_at, seen = [(start, iter(start.edges))], {start: 0}, {start}
    while stack:
        node, edges = stack[-1]
        edge = next(edges, None)
        if edge is None:
            del open_at[stack.pop()[0]]
        elif edge.callee in open_at:
            if open_at[node] + edge.depth > open_at[edge.callee]:
                found.setdefault(edge.callee, Call(node, edge.pc))
        elif edge.callee in inside and edge.callee not in seen:
            seen.add(edge.callee)
            open_at[edge.callee] = open_at[node] + edge.depth
            stack.append((edge.callee, iter(edge.callee.edges)))
    return found


def components(
    roots: Iterable[Node], edges_of: Callable[[Node], Iterable[Edge]]
) -> Iterator[list[Node]]:
    """The strongly connected ones, by Tarjan's method. Each begins with the node met first."""
    numbers: dict[Node, int] = {}
    lowest: dict[Node, int] = {}
    waiting: list[Node] = []
    for root in roots:
        stack: list[tuple[Node, Iterator[Edge], int]] = []
        callee = None if root in numbers else root
        while callee or stack:
            if callee:
                numbers[callee] = lowest[callee] = len(numbers)
                stack.append((callee, iter(edges_of(callee)), len(waiting)))
                waiting.append(callee)
            (node, edges, position), callee = stack[-1], None
            for edge in edges:
                if edge.callee not in numbers:
                    callee = edge.callee
                    break
                lowest[node] = min(lowest[node], lowest.get(edge.callee, len(numbers)))
            else:
                stack.pop()
                if lowest[node] < numbers[node]:
                    lowest[stack[-1][0]] = min(lowest[stack[-1][0]], lowest[node])
                    continue
                members = waiting[position:]
                del waiting[position:]
                for member in members:
                    del lowest[member]
                yield members
