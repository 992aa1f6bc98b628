"""The modulo scheduler on random graphs, against a table of cycles and against brute force."""

from collections import Counter
from itertools import count

import networkx as nx
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from layoutc.analysis.pipelining.modulo import Claim, Event, Problem, longest_recurrence

UNITS = "tensor core", "arithmetic"


@st.composite
def problems(draw, sizes, slowest):
    """Each node takes a unit for a while. Some hold registers until their last reader starts."""
    rng, size = draw(st.randoms(use_true_random=True)), draw(sizes)
    graph, claims, stages = nx.MultiDiGraph(), [], rng.randint(1, 3)
    for node in range(size):
        graph.add_node(node, stages=stages if rng.random() < 0.8 else 1)
        claims.append(Claim(rng.choice(UNITS), 1, node, (Event(node, rng.randint(1, slowest)),)))
    for _ in range(rng.randint(size - 1, 2 * size)):
        u, v = rng.randrange(size), rng.randrange(size)
        if rng.random() < 0.7:
            u, v = sorted((u, v))
        distance = rng.choice((0, 0, 0, 1) if u < v else (1, 1, 2))
        graph.add_edge(u, v, delay=rng.randint(1, slowest + 1), distance=distance)
    for node in graph:
        readers = [Event(v, rng.randint(0, 1), d) for _, v, d in graph.edges(node, "distance")]
        if readers and rng.random() < 0.5:
            claims.append(Claim("registers", rng.randint(1, 3), node, tuple(readers)))
    capacities = {UNITS[0]: 1, UNITS[1]: rng.randint(1, 2), "registers": rng.randint(3, size + 3)}
    return Problem(graph, claims, capacities)


def keeps_the_edges(edges, interval, times):
    return all(
        times[v] + edge["distance"] * interval >= times[u] + edge["delay"]
        for u, v, edge in edges
        if u in times and v in times
    )


def keeps_the_capacities(problem, interval, times):
    """Cycle by cycle. Only the nodes that have a time count."""
    table = Counter()
    for resource, amount, start, ends in problem.claims:
        stops = [times[n] + offset + trips * interval for n, offset, trips in ends if n in times]
        for cycle in range(times[start], max(stops)) if stops and start in times else ():
            table[resource, cycle % interval] += amount
    return all(used <= problem.capacities[resource] for (resource, _), used in table.items())


def is_possible(problem, interval):
    """Tries every time for every node."""
    edges, stages = list(problem.graph.edges(data=True)), problem.graph.nodes("stages")

    def extends(times):
        if not keeps_the_edges(edges, interval, times):
            return False
        if not keeps_the_capacities(problem, interval, times):
            return False
        if (node := len(times)) == len(stages):
            return True
        return any(extends(times | {node: time}) for time in range(stages[node] * interval))

    return extends({})


def check(problem, schedule):
    interval, times = schedule
    assert set(times) == set(problem.graph)
    assert all(0 <= schedule.stage(node) < most for node, most in problem.graph.nodes("stages"))
    assert keeps_the_edges(problem.graph.edges(data=True), interval, times)
    assert keeps_the_capacities(problem, interval, times)


def with_ample_registers(problem):
    return Problem(problem.graph, problem.claims, {**problem.capacities, "registers": 1000})


@settings(max_examples=80, phases=[Phase.generate])
@given(problems(st.integers(2, 12), slowest=30), st.integers(1, 60))
def test_every_dependence_and_every_capacity_is_kept(problem, shortest):
    """One node after another is a schedule, unless registers are short."""
    in_turn = 31 * len(problem.graph)
    roomy = with_ample_registers(problem)
    check(roomy, roomy.solve(1, in_turn))
    if schedule := problem.solve(shortest, in_turn):
        assert shortest <= schedule.interval <= in_turn
        check(problem, schedule)


@settings(max_examples=80, phases=[Phase.generate])
@given(problems(st.integers(2, 4), slowest=4))
def test_the_interval_is_within_a_tenth_of_the_best(problem):
    longest = 12
    best = next((n for n in range(1, longest + 1) if is_possible(problem, n)), None)
    schedule = problem.solve(1, longest)
    assert (schedule is None) == (best is None)
    if schedule:
        check(problem, schedule)
        assert best <= schedule.interval <= 1.1 * best


@given(problems(st.integers(1, 6), slowest=30))
def test_the_longest_recurrence_is_the_slowest_of_all_cycles(problem):
    def pace(nodes):
        """The least interval that the cycle allows, whichever of parallel edges it takes."""
        hops = [problem.graph[u][v].values() for u, v in nx.utils.pairwise(nodes, cyclic=True)]
        return next(
            interval
            for interval in count(1)
            if sum(max(e["delay"] - e["distance"] * interval for e in hop) for hop in hops) <= 0
        )

    interval, nodes = longest_recurrence(problem.graph)
    assert interval == max(map(pace, nx.simple_cycles(problem.graph)), default=1)
    assert interval == (pace(nodes) if nodes else 1)
