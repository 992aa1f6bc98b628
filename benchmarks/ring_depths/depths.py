"""Reads the depths of rings from finished TTGIR, whoever has made them."""

from __future__ import annotations

from typing import NamedTuple

import layoutc
from layoutc.analysis.dataflow import allocation_of, views_between
from layoutc.analysis.kernel import loops_around
from layoutc.bridge.compat import installed_version
from layoutc.dialects import ttg, ttng
from layoutc.ir import AnyValue, BufferType

_COPIES_IN = ttng.TmaLoad | ttng.TmaGather | ttg.AsyncCopy


class Depths(NamedTuple):
    loads: tuple[int, ...]
    """Of each buffer that a loop copies into, in ascending order."""
    accumulators: tuple[int, ...]

    def is_shallower_than(self, other: Depths) -> bool:
        pairs = zip(self, other, strict=True)
        return any(min(own, default=1) < min(others, default=1) for own, others in pairs)

    def __str__(self) -> str:
        return " | ".join(" ".join(map(str, depths)) or "-" for depths in self)


def depths_in(ttgir: str) -> Depths:
    ops = layoutc.parse(ttgir, version=str(installed_version())).walk()
    copies = (op for op in ops if isinstance(op, _COPIES_IN) and loops_around(op))
    sums = (op.accumulator for op in ops if isinstance(op, ttng.QueuedMma))
    return Depths(_depths([op.destination for op in copies]), _depths(list(sums)))


def _depths(slots: list[AnyValue]) -> tuple[int, ...]:
    depths = {}
    for slot in slots:
        ring, views = allocation_of(slot), views_between(slot)
        is_indexed = views and isinstance(views[0], ttg.MemdescIndex)
        assert isinstance(ring.type, BufferType)
        depths[ring] = ring.type.shape[0] if is_indexed else 1
    return tuple(sorted(depths.values()))
