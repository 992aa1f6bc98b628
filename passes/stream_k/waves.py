"""How stream-K cuts the last wave, and whether that pays.

The arithmetic is written once: on known numbers it folds, and on others it goes into the kernel.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from layoutc.heuristics import (
    FEWEST_SEGMENT_STEPS,
    FULL_TILE_AREA,
    MOST_SEGMENTS,
    PRODUCTS_PER_ADDED_SUM,
    PRODUCTS_PER_LAUNCH,
    PRODUCTS_PER_STORED_SUM,
)
from layoutc.rewrite.scalars import Scalar


class Division(NamedTuple):
    whole: Scalar
    """The tiles that are not cut."""
    rest: Scalar
    segments: Scalar
    """Those of each of the rest."""
    share: Scalar
    """The steps of a segment."""


@dataclass(frozen=True)
class Waves:
    sms: int
    area: int
    """The sums of one tile."""
    products: int
    """Those of one step."""
    weighs: bool

    def divide(self, tiles: Scalar, steps: Scalar) -> Division:
        """Where cutting does not pay, all tiles stay whole."""
        do = tiles.scalars
        full, rest = divmod(tiles, self.sms)
        wanted = (do(self.sms) // rest.at_least(1)).at_most(MOST_SEGMENTS)
        share = steps.over(wanted).at_least(FEWEST_SEGMENT_STEPS)
        segments = steps.over(share)
        pays = do.both(
            do.test(rest * 2, "slt", self.sms), do.test(FEWEST_SEGMENT_STEPS, "slt", steps)
        )
        if self.weighs:
            fixed = PRODUCTS_PER_LAUNCH + PRODUCTS_PER_STORED_SUM * max(self.area, FULL_TILE_AREA)
            cost = (segments * (PRODUCTS_PER_ADDED_SUM * self.area) + fixed) // self.products
            cost += (full + 1) * steps // 10  # The original's programs overlap.
            pays = do.both(pays, do.test(cost, "slt", steps - share))
            if self.area < FULL_TILE_AREA:
                pays = do.both(pays, do.test(full, "eq", 0))
        rest = do.choose(pays, rest, 0)
        return Division(tiles - rest, rest, segments, share)
