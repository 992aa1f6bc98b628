"""Imports every step, which is what makes its flag known. `step_order.py` gives their order."""

from __future__ import annotations

from .distribute import (
    alternate_tiles,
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
    hand_over_early,
    issue_ahead,
    lighten_scores,
    overlap_dots,
    overlap_reads,
    overlap_softmax,
    sink_indices,
    take_turns,
)
from .prepare import (
    deal_tiles,
    fold_scales,
    fold_views,
    join_scopes,
    load_early,
    open_scopes,
    prefetch_scalars,
    simplify_accumulators,
    size_consumers,
    swap_operands,
)

__all__ = [
    "alternate_tiles",
    "buffer_descriptors",
    "deal_tiles",
    "divide_rows",
    "fit_rings",
    "fold_scales",
    "fold_views",
    "hand_over_early",
    "issue_ahead",
    "join_scopes",
    "lighten_scores",
    "load_early",
    "lower_channels",
    "make_channels",
    "open_scopes",
    "order_accesses",
    "overlap_dots",
    "overlap_reads",
    "overlap_softmax",
    "partition",
    "place_buffers",
    "prefetch_scalars",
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
    "take_turns",
]
