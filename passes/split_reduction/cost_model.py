"""How many ways a reduction is split, and whether that pays."""

from __future__ import annotations

from math import isqrt, prod

from layoutc.analysis.dataflow import shape_of
from layoutc.analysis.resources.loop_buffers import bytes_of
from layoutc.dialects import tt
from layoutc.errors import counted
from layoutc.heuristics import (
    BYTES_IN_FLIGHT,
    ELEMENTS_PER_LAUNCH,
    FEWEST_ELEMENTS_IN_A_SHARE,
    FEWEST_ELEMENTS_TO_SPLIT,
    PROGRAMS_THAT_FILL_AN_SM,
    SHORTEST_SHARE,
    SPLITS_PER_MULTIPROCESSOR,
    UNROLLED_SPEEDUP,
    UNROLLED_TRIPS,
)

from ..scheduling.loop_splitting import Cut
from ..scheduling.partial_results import partial_size
from ..scheduling.reduction_loops import length_of
from ..scheduling.scheduling_pass import Obstacle


def choose_splits(
    cut: Cut, extent: tuple[int, int], programs: int | None, sms: int
) -> tuple[int, str]:
    """Returns the number of splits, and what it was chosen by."""
    length = length_of(extent, max(accumulator.width for accumulator in cut.accumulators))
    trips, loads = -(-extent[0] // extent[1]), [load.result for load in cut.loop.find(tt.Load)]
    # A trip that reads a tile has more to share than its length shows.
    elements = max([length, *(trips * prod(shape_of(load)) for load in loads)])
    if length <= SHORTEST_SHARE and elements <= FEWEST_ELEMENTS_TO_SPLIT:
        raise Obstacle(f"length {length} <= {SHORTEST_SHARE}")
    if programs is None:
        raise Obstacle("no store's mask shows the size of the grid (give programs, or splits)")
    if programs >= PROGRAMS_THAT_FILL_AN_SM * sms:
        raise Obstacle(f"{programs} programs already fill {sms} SMs")
    trip_bytes = bytes_of(loads)
    overlap = UNROLLED_SPEEDUP if trips <= UNROLLED_TRIPS else 1
    if 2 * programs >= sms and programs * trip_bytes * overlap >= sms * BYTES_IN_FLIGHT:
        raise Obstacle(f"{programs} programs of {trip_bytes} bytes a trip already keep memory busy")
    wanted = min(
        -(-SPLITS_PER_MULTIPROCESSOR * sms // max(programs, 1)),
        max(-(-length // SHORTEST_SHARE), -(-elements // FEWEST_ELEMENTS_IN_A_SHARE)),
        # One program reads back all the partials, and should not read more than a split does.
        isqrt(elements // sum(map(partial_size, cut.accumulators))) or 1,
    )
    splits = -(-trips // -(-trips // wanted))
    if elements - elements // splits <= ELEMENTS_PER_LAUNCH * overlap:
        raise Obstacle(f"length {length} in {splits} part(s) would not pay for a second kernel")
    return splits, f"length {length}, {counted(programs, 'program')} on {sms} SMs"
