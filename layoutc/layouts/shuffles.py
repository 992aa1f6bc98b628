"""A conversion in which every element stays in its warp, as Triton makes it with shuffles.

Each bit of an element's index is a bit of its register's or its lane's number. A *trade* takes one
from the registers to the lanes, or one back, or both. For one trade, each lane sends half of what it
holds to one other lane. If bits also change places among the lanes, it sends everything.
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
    """Each warp has what it needs. Neither layout has a zero `register` basis, or one of several bits."""
    to_lanes = sum(basis in result["lane"] for basis in source["register"])
    to_registers = sum(basis in source["lane"] for basis in result["register"])
    changed = [old for old, new in zip(source["lane"], result["lane"], strict=True) if old != new]
    has_moved = any(basis and basis not in result["register"] for basis in changed)
    # The lanes that held copies stand in for the registers that the result lacks, as far as those go.
    has_spare_copies = changed.count(0) > max(0, to_lanes - to_registers)
    register_bits = max(len(source["register"]), len(result["register"]))
    return Exchange(max(to_lanes, to_registers), has_moved or has_spare_copies, register_bits)
