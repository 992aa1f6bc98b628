"""What the blocks (CTAs) of a cluster send to each other's barriers.

A cluster is one program, whose blocks run each op together. A set of blocks that differ only in
some bits of their numbers is given by the mask of those bits.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from layoutc.analysis.kernel import inherited
from layoutc.ir import Op, TensorType
from layoutc.ir.attributes import integer_value
from layoutc.sim.buffers import View, copied_over, members, places_of
from layoutc.target import TRITON_3_6, TRITON_3_8


def shared_over(barrier: View) -> int:
    """The blocks that report to the first one's barrier. Triton 3.6 gives each block its own."""
    return copied_over(barrier.type.layout(barrier.version)) if barrier.version > TRITON_3_6 else 0


def arrivals_per_op(barrier: View) -> int:
    """From Triton 3.8 on, all the blocks that share a barrier arrive, and its count is for each."""
    return 1 << shared_over(barrier).bit_count() if barrier.version >= TRITON_3_8 else 1


def bytes_by_barrier(barrier: View, by_block: int | Sequence[int]) -> list[int]:
    """What each block's barrier gets, or expects, with the bytes of the blocks that share it."""
    blocks, shared = barrier.type.layout(barrier.version).size("block"), shared_over(barrier)
    sizes = [by_block] * blocks if isinstance(by_block, int) else by_block
    totals = [0] * len(sizes)
    for block, size in enumerate(sizes):
        totals[block & ~shared] += size
    return totals


def bytes_per_block(buffer: View) -> int:
    layout = buffer.type.layout(buffer.version)
    return buffer.type.bytes >> len(list(filter(None, layout["block"])))


def commit_arrivals(op: Op, buffers: Sequence[View]) -> int:
    """A multicast commit goes to every block that has a copy of the sender's part of a buffer.

    Of a pair of blocks that multiply together, only the first one sends.
    """
    masks = [copied_over(buffer.type.layout(buffer.version)) for buffer in buffers]
    senders = {0, *(block for mask in masks for block in members(mask))}
    is_paired = "two_ctas" in op.attributes or _has_pairs(op)
    return sum(not (is_paired and block & 1) for block in senders)


def _has_pairs(op: Op) -> bool:
    return bool(integer_value(inherited(op, "ttng.two-ctas")))


def bytes_sent(source: TensorType, destination: View) -> list[int]:
    """For each block, what it gets when every block stores all the elements that it holds.

    Where the buffer has several copies, a block writes the one that is nearest to it.
    """
    held = source.layout(destination.version)
    senders, also_held = places_of(held)["block"], copied_over(held)
    copies = copied_over(destination.type.layout(destination.version))
    receivers = [destination.blocks() | (senders | bits) & copies for bits in members(also_held)]
    counts = np.bincount(np.ravel(receivers), minlength=held.size("block"))
    return [int(count) * source.bytes // source.size for count in counts]
