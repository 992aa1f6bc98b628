"""A conversion in which every element stays in its warp, as Triton makes it with shuffles.

Each bit of an element's index is a bit of its register's or its lane's number. A *trade* takes one
from the registers to the lanes, and another back. For one trade, each lane sends half of what it holds
to one other lane. If bits also change places among the lanes, it sends everything.
"""

from __future__ import annotations

from dataclasses import dataclass

from layoutc.layouts.linear import LinearLayout, log2

_SHUFFLED_BITS = 32


@dataclass(frozen=True)
class Exchange:
    trades: int
    permutes_lanes: bool
    register_bits: int

    def shuffles(self, bits: int) -> int:
        """Those of one thread. Narrow elements that go to the same lane share one."""
        packed = min(log2(max(1, _SHUFFLED_BITS // bits)), self.register_bits - self.trades)
        words = max(1, bits // _SHUFFLED_BITS) << self.register_bits - packed
        return words if self.permutes_lanes else words - (words >> self.trades)


def exchange(source: LinearLayout, result: LinearLayout) -> Exchange:
    """Both have the same warps, no zero `register` basis, and no basis of several bits."""
    register_bits = max(len(source["register"]), len(result["register"]))
    before, after = (_places(layout, register_bits) for layout in (source, result))
    # A place that holds a copy in both stays. The other copies are paired in order.
    vacant = (place for place, basis in enumerate(after) if not basis and before[place])
    trades, permutes_lanes = 0, False
    for place, basis in enumerate(before):
        if basis == after[place]:
            continue
        destination = after.index(basis) if basis else next(vacant)
        if destination >= register_bits:
            trades += place < register_bits
            permutes_lanes |= place >= register_bits
    return Exchange(trades, permutes_lanes, register_bits)


def _places(layout: LinearLayout, register_bits: int) -> list[int]:
    copies = [0] * (register_bits - len(layout["register"]))
    return [*layout["register"], *copies, *layout["lane"]]
