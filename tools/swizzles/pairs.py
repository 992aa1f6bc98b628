"""Draws a writer and a reader of one tile."""

from __future__ import annotations

from dataclasses import dataclass
from math import prod
from random import Random

from layoutc.layouts import LinearLayout
from layoutc.layouts.copies import Copy
from layoutc.layouts.linear import dimension_names, log2
from layoutc.layouts.registers import without_register_copies
from layoutc.target import DEFAULT_VERSION
from tools.conversions.pairs import drawn_pair

_ROW_BITS = 1024


@dataclass(frozen=True)
class Case:
    writer: LinearLayout
    reader: LinearLayout
    bits: int

    @property
    def copies(self) -> list[Copy]:
        return [Copy(self.writer, is_store=True), Copy(self.reader, is_store=False)]


def drawn_case(seed: int, target: str = "sm_90") -> Case:
    """In one CTA, with more than one row of the banks."""
    random = Random(seed)
    bits = random.choice([8, 16, 16, 32, 32, 64])
    while True:
        pair = drawn_pair(random.getrandbits(32), target, DEFAULT_VERSION)
        sides = [without_register_copies(e.layout(pair.shape)) for e in (pair.source, pair.result)]
        if prod(pair.shape) * bits > _ROW_BITS and not sides[0]["block"]:
            return Case(sides[0], sides[1], bits)


def small_case(seed: int, elements: int, bits: int, lanes: int) -> Case:
    """Each bit of the index is a register's, a lane's or a warp's, and some lanes hold copies."""
    random = Random(seed)

    def side() -> LinearLayout:
        left = random.sample([1 << bit for bit in range(log2(elements))], log2(elements))
        across = [left.pop() if left and random.random() < 0.8 else 0 for _ in range(log2(lanes))]
        warps = [left.pop() if left and random.random() < 0.2 else 0]
        columns = tuple(left), tuple(across), tuple(warps), ()
        inputs = "register", "lane", "warp", "block"
        return LinearLayout(inputs, columns, dimension_names(1), (elements,))

    return Case(side(), side(), bits)
