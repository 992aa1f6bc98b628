"""Modulo scheduling of any graph. It knows nothing of ops.

A trip starts every `interval` cycles, and each node at a fixed time after its trip has started. An
edge from u to v has a `delay` and a `distance`, and demands

    time[v] + distance * interval >= time[u] + delay.

A node must start within the first `stages` intervals of its trip; with 0 stages, it starts at 0.
Units and registers are both *resources*, of which nodes claim a part for a while.

The search starts every node as early as the edges allow. Where that overloads a resource, one of the
claims there must end before another starts, so it tries each such pair as one more edge. That misses
no schedule, unless it runs out of steps.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count, permutations
from typing import NamedTuple, TypeVar

import networkx as nx

from layoutc.heuristics import INTERVAL_TOLERANCE, SCHEDULING_STEPS

Node = Hashable
N = TypeVar("N", bound=Node)
Times = dict[Node, int]
_ATTEMPTS_A_HALVING = 4


class Event(NamedTuple):
    """`offset` cycles after a node starts, `distance` trips later."""

    node: Node
    offset: int = 0
    distance: int = 0


class Claim(NamedTuple):
    """It lasts from the start of a node until the last of some events."""

    resource: Hashable
    amount: int
    start: Node
    ends: tuple[Event, ...]

    def span(self, times: Times, interval: int) -> range:
        ends = (times[node] + offset + distance * interval for node, offset, distance in self.ends)
        return range(times[self.start], max(ends))


class Schedule(NamedTuple):
    interval: int
    times: Times

    def stage(self, node: Node) -> int:
        return self.times[node] // self.interval


class Recurrence(NamedTuple):
    interval: int
    nodes: list[Node]


@dataclass(frozen=True)
class Problem:
    graph: nx.MultiDiGraph[Node]
    claims: Sequence[Claim]
    capacities: Mapping[Hashable, int]

    def solve(self, shortest: int, longest: int) -> Schedule | None:
        """A schedule with about the least interval in this range, if there is one."""
        low, best = max(shortest, longest_recurrence(self.graph).interval), None
        heights, probe = _heights(self.graph), low
        while low <= longest:
            times = _Search(self, probe, heights).run()
            if times is None:
                low = probe + 1
            else:
                best, longest = Schedule(probe, times), probe - 1 - int(probe * INTERVAL_TOLERANCE)
            # The two ends settle most loops.
            probe = (low + longest) // 2 if best else longest
        return best


def within_a_trip(graph: nx.MultiDiGraph[N]) -> nx.DiGraph[N]:
    """All the nodes, with the edges that do not lead to a later trip."""
    edges = graph.edges(data=True)
    within: nx.DiGraph[N] = nx.DiGraph((u, v) for u, v, edge in edges if edge["distance"] < 1)
    within.add_nodes_from(graph)
    return within


def longest_recurrence(graph: nx.MultiDiGraph[Node]) -> Recurrence:
    """The cycle of dependences that takes the most cycles a trip. Each must span a trip or more."""
    edges = [_Edge(u, v, e["delay"], e["distance"]) for u, v, e in graph.edges(data=True)]
    found, most = Recurrence(1, []), sum(edge.delay for edge in edges)
    for attempt in count(1):
        # A few attempts settle most graphs. In a long one, each may find only a slightly slower cycle.
        probe = found.interval if attempt % _ATTEMPTS_A_HALVING else (found.interval + most) // 2
        if cycle := _cycle_longer_than(probe, edges):
            delay, distance = sum(e.delay for e in cycle), sum(e.distance for e in cycle)
            found = Recurrence(-(-delay // distance), [edge.source for edge in cycle])
        elif (most := probe) <= found.interval:
            break
    return found


class _Edge(NamedTuple):
    source: Node
    target: Node
    delay: int
    distance: int


def _cycle_longer_than(interval: int, edges: list[_Edge]) -> list[_Edge]:
    """Bellman-Ford, which after each round follows the edges back that have last delayed a node."""
    times, causes = defaultdict[Node, int](int), dict[Node, _Edge]()
    while True:
        delayed = None
        for edge in edges:
            time = times[edge.source] + edge.delay - edge.distance * interval
            if time > times[edge.target]:
                times[edge.target], causes[edge.target], delayed = time, edge, edge.target
        if delayed is None:
            return []
        path: list[_Edge] = []
        places: dict[Node, int] = {}
        while delayed in causes and delayed not in places:
            places[delayed] = len(path)
            path.append(causes[delayed])
            delayed = path[-1].source
        if delayed in places:
            return path[places[delayed] :][::-1]


def _heights(graph: nx.MultiDiGraph[Node]) -> Times:
    """The cycles from each node's start to that of the last one which needs it in the same trip."""
    within: nx.MultiDiGraph[Node] = nx.MultiDiGraph()
    within.add_edges_from(edge for edge in graph.edges(data=True) if not edge[2]["distance"])
    heights = dict.fromkeys(graph, 0)
    for node in reversed(list(nx.topological_sort(within))):
        ways = (edge["delay"] + heights[v] for _, v, edge in within.edges(node, data=True))
        heights[node] = max(ways, default=0)
    return heights


class _Search:
    """For one interval, which no recurrence exceeds."""

    def __init__(self, problem: Problem, interval: int, heights: Times) -> None:
        self._problem, self._interval, self._heights = problem, interval, heights
        self._steps = SCHEDULING_STEPS
        graph = problem.graph
        self._latest = {n: max(graph.nodes[n]["stages"] * interval - 1, 0) for n in graph}
        self._gaps: dict[Node, list[tuple[Node, int]]] = {node: [] for node in graph}
        for u, v, edge in graph.edges(data=True):
            self._gaps[u].append((v, edge["delay"] - edge["distance"] * interval))

    def run(self) -> Times | None:
        times = dict.fromkeys(self._gaps, 0)
        return self._resolve(times) if self._settle(times, list(times)) else None

    def _settle(self, times: Times, moved: list[Node], fixed: Node | None = None) -> bool:
        """Delays what follows the moved nodes. If that comes round to `fixed`, it would never end."""
        for node in moved:
            for follower, gap in self._gaps[node]:
                if times[follower] < times[node] + gap:
                    times[follower] = times[node] + gap
                    if follower == fixed or times[follower] > self._latest[follower]:
                        return False
                    moved.append(follower)
        return True

    def _resolve(self, times: Times) -> Times | None:
        overload = self._overload(times)
        if not overload:
            return times
        for first, second, laps in sorted(_orders(overload), key=lambda o: self._finish(times, *o)):
            if self._steps <= 0:
                break
            self._steps -= 1
            later, is_possible = dict(times), True
            for node, offset, distance in first.ends:
                self._gaps[node].append((second.start, offset + (distance - laps) * self._interval))
                is_possible = is_possible and self._settle(later, [node], fixed=node)
            found = self._resolve(later) if is_possible else None
            for end in first.ends:
                self._gaps[end.node].pop()
            if found:
                return found
        return None

    def _finish(self, times: Times, first: Claim, second: Claim, laps: int) -> int:
        """How late the trip would end at the least, if `second` waited for `first`."""
        start = first.span(times, self._interval).stop - laps * self._interval
        return start + self._heights[second.start]

    def _overload(self, times: Times) -> list[tuple[Claim, int]]:
        """The fewest claims, each with its trip, that are too much at the earliest such moment."""
        spans: dict[Hashable, list[tuple[Claim, range]]] = {}
        for claim in self._problem.claims:
            spans.setdefault(claim.resource, []).append((claim, claim.span(times, self._interval)))
        for claim in sorted(self._problem.claims, key=lambda claim: times[claim.start]):
            now, room = times[claim.start], self._problem.capacities[claim.resource]
            held = [
                (other, trip)
                for other, span in spans[claim.resource]
                for trip in range(
                    (now - span.stop) // self._interval + 1,
                    (now - span.start) // self._interval + 1,
                )
            ]
            held.sort(key=lambda each: -each[0].amount)
            for taken, (other, _) in enumerate(held, 1):
                room -= other.amount
                if room < 0:
                    return held[:taken]
        return []


def _orders(overload: list[tuple[Claim, int]]) -> Iterator[tuple[Claim, Claim, int]]:
    """Each way to part two claims: the first, the second, and the trips between them."""
    for (first, first_trip), (second, second_trip) in permutations(overload, 2):
        yield first, second, second_trip - first_trip
