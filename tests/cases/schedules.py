"""Schedules that keep given dependences. An edge (u, v, d) puts u ahead of the v of d trips later."""

from layoutc.dialects.loop_schedule import Place

_TRIP = 1 << 20


def random_places(rng, nodes, edges, stages):
    """Some nodes get a random time. The others come as early as those allow, or else as late."""
    is_late, share = rng.random() < 0.5, rng.choice((0.1, 0.3, 1))
    margin = len(nodes)
    times = {
        node: rng.randrange(stages * _TRIP - margin) if rng.random() < share else 0
        for node in nodes
    }
    if not is_late:
        return _places(_settled(times, edges))
    times = _settled(times, [(v, u, d) for u, v, d in reversed(edges)])
    return _places({node: stages * _TRIP - 1 - time for node, time in times.items()})


def with_one_late(nodes, edges, late, stage):
    """All the other nodes come as early as that one allows."""
    return _places(_settled(dict.fromkeys(nodes, 0) | {late: stage * _TRIP + _TRIP // 2}, edges))


def _settled(times, edges):
    is_settled = False
    while not is_settled:
        is_settled = True
        for first, second, distance in edges:
            if times[second] <= (time := times[first] - distance * _TRIP):
                times[second], is_settled = time + 1, False
    return times


def _places(times):
    ordered = sorted(times, key=lambda node: times[node] % _TRIP)
    return {node: Place(times[node] // _TRIP, order) for order, node in enumerate(ordered)}
