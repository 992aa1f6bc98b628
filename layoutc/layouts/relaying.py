"""The register layout in which a tile goes best from one buffer to another, whose layouts are fixed.

A thread takes a block that is a vector wide in each buffer. No choice of lanes may then be free of
conflicts on both sides, so the lanes are improved one at a time, until none gains.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import product, takewhile

from layoutc.layouts.banks import BANK_BITS, access
from layoutc.layouts.linear import LinearLayout, is_power_of_two, log2
from layoutc.target import VECTOR_BYTES, Banks


def relay_cost(
    registers: LinearLayout, source: LinearLayout, result: LinearLayout, bits: int, banks: Banks
) -> tuple[int, int]:
    """A warp's passes and instructions."""
    load = access(registers, source, bits, banks=banks)
    store = access(registers, result, bits, is_store=True, banks=banks)
    return load.passes + store.passes, load.instructions + store.instructions


@lru_cache(maxsize=64)
def best_relay(
    now: LinearLayout, source: LinearLayout, result: LinearLayout, bits: int, banks: Banks
) -> LinearLayout:
    """For the threads that `now` has. It is `now` itself, unless another layout costs less."""

    def cost(registers: LinearLayout) -> tuple[int, int]:
        return relay_cost(registers, source, result, bits, banks)

    if not now.is_injective() or now["block"]:
        return now
    blocks = (
        dict.fromkeys(a + b) for a, b in product(*(_vectors(s, bits) for s in (source, result)))
    )
    fitting = (tuple(block) for block in blocks if len(block) <= len(now["register"]))
    return min([now, *(_with_best_lanes(now, block, cost) for block in fitting)], key=cost)


def _vectors(shared: LinearLayout, bits: int) -> Iterator[tuple[int, ...]]:
    """Of a word and more."""
    widest = tuple(takewhile(is_power_of_two, shared["offset"][: log2(8 * VECTOR_BYTES // bits)]))
    for length in range(len(widest), log2(max(1, BANK_BITS // bits)) - 1, -1):
        yield widest[:length]


def _with_best_lanes(
    now: LinearLayout, block: tuple[int, ...], cost: Callable[[LinearLayout], tuple[int, int]]
) -> LinearLayout:
    lanes, threads = len(now["lane"]), len(now["lane"]) + len(now["warp"])

    def laid_out(order: list[int]) -> LinearLayout:
        registers = (*block, *order[threads:])
        return now.replacing(register=registers, lane=order[:lanes], warp=order[lanes:threads])

    order = [bit for bit in now.index_bits if bit not in block]
    least, has_gained = cost(laid_out(order)), True
    while has_gained:
        has_gained = False
        for lane, other in product(range(lanes), range(len(order))):
            tried = list(order)
            tried[lane], tried[other] = order[other], order[lane]
            if other > lane and (found := cost(laid_out(tried))) < least:
                order, least, has_gained = tried, found, True
    return laid_out(order)
