"""Random schedules that keep given dependences."""

from layoutc.dialects.loop_schedule import Place

_TRIP = 1 << 20


def random_places(rng, nodes, edges, stages):
    """An edge (u, v, d) puts u ahead of the v of d trips later.

    Some nodes get a random time. The others come as early as those allow, or else as late.
    """
    is_late, share = rng.random() < 0.5, rng.choice((0.1, 0.3, 1))
    margin = len(nodes)
    times = {
        node: rng.randrange(stages * _TRIP - margin) if rng.random() < share else 0
        for node in nodes
    }
    pushes = [(v, u, d) for u, v, d in reversed(edges)] if is_late else edges
    is_settled = False
    while not is_settled:
        is_settled = True
        for first, second, distance in pushes:
            if times[second] <= (time := times[first] - distance * _TRIP):
                times[second], is_settled = time + 1, False
    if is_late:
        times = {node: stages * _TRIP - 1 - time for node, time in times.items()}
    ordered = sorted(nodes, key=lambda node: times[node] % _TRIP)
    return {node: Place(times[node] // _TRIP, order) for order, node in enumerate(ordered)}
