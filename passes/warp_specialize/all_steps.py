"""Imports every step, which is what makes its flag known. `step_order.py` gives their order."""

from __future__ import annotations

from .distribute import (
    alternate_tiles,
    band_rescaling,
    divide_rows,
    make_channels,
    partition,
    place_buffers,
    share_rings,
    sink_descriptors,
    split_partitions,
)
from .lower import buffer_descriptors, lower_channels, order_accesses, share_registers
from .memory import fit_rings, stage_stores, store_directly
from .overlap import (
    defer_reductions,
    expand_schedules,
    hand_over_early,
    hoist_divisions,
    lighten_scores,
    retired,
    schedule_loops,
    sink_indices,
    tabulate_tiles,
)
from .prepare import (
    deal_tiles,
    flush_weights,
    fold_scales,
    fold_views,
    join_scopes,
    open_scopes,
    prefetch_scalars,
    simplify_accumulators,
    size_consumers,
    swap_operands,
)

__all__ = [
    "alternate_tiles",
    "band_rescaling",
    "buffer_descriptors",
    "deal_tiles",
    "defer_reductions",
    "divide_rows",
    "expand_schedules",
    "fit_rings",
    "flush_weights",
    "fold_scales",
    "fold_views",
    "hand_over_early",
    "hoist_divisions",
    "join_scopes",
    "lighten_scores",
    "lower_channels",
    "make_channels",
    "open_scopes",
    "order_accesses",
    "partition",
    "place_buffers",
    "prefetch_scalars",
    "retired",
    "schedule_loops",
    "share_registers",
    "share_rings",
    "simplify_accumulators",
    "sink_descriptors",
    "sink_indices",
    "size_consumers",
    "split_partitions",
    "stage_stores",
    "store_directly",
    "swap_operands",
    "tabulate_tiles",
]
