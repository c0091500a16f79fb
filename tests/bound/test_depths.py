"""The deepest path of a graph, against a search of every path."""

from functools import cache

from hypothesis import given, seed, settings
from hypothesis import strategies as st

from tracer.analysis.bound.depths import Depths
from tracer.code.graph.graph import Edge, Node
from tracer.code.graph.linking import Pointer

_COUNT = 5
_EDGES = st.lists(
    st.tuples(*[st.integers(0, _COUNT - 1)] * 2, st.sampled_from([0, 0, 8, 24, 100])), max_size=9
)


def graph(edges, sizes):
    nodes = [Node(Pointer(None, number), own=size) for number, size in enumerate(sizes)]
    for caller, callee, depth in edges:
        nodes[caller].edges.append(Edge(depth, nodes[callee], 0))
    return nodes


def deepest(root, limits):
    """Over all walks that enter each limited node at most that often, within 40 calls."""
    limited = list(limits)

    @cache
    def below(node, left, calls):
        if node in limits:
            position = limited.index(node)
            if not left[position]:
                return -1 << 30
            left = (*left[:position], left[position] - 1, *left[position + 1 :])
        ways = (e.depth + below(e.callee, left, calls - 1) for e in node.edges if calls)
        return max([node.own, *ways])

    return below(root, tuple(limits.values()), 40)


@seed(1)
@settings(max_examples=150, deadline=None, database=None)
@given(_EDGES, st.lists(st.integers(0, 200), min_size=_COUNT, max_size=_COUNT), st.integers(1, 3))
def test_the_limits_that_are_asked_for_bound_every_walk(edges, sizes, limit):
    nodes = graph(edges, sizes)
    unstated = Depths(nodes[:1], lambda node: None)
    limits = dict.fromkeys(unstated.unlimited, limit)
    stated = Depths(nodes[:1], limits.get)
    bound, truth = stated.depth(nodes[0]), deepest(nodes[0], limits)
    assert not stated.unlimited
    assert bound == truth if len(limits) < 2 else bound >= truth
    assert unstated.depth(nodes[0]) <= bound
    for depths in stated, unstated:
        assert sum(leg.share * leg.times for leg in depths.path(nodes[0])) == depths.depth(nodes[0])


def test_a_long_chain_needs_no_recursion():
    count = 5000
    nodes = graph([(n, n + 1, 16) for n in range(count - 1)], [16] * count)
    assert Depths(nodes[:1], lambda node: None).depth(nodes[0]) == 16 * count
