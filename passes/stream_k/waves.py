"""How stream-K cuts the last wave, and whether that pays.

The arithmetic is written once: on known numbers it folds, and on others it goes into the kernel.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from layoutc.rewrite.scalars import Scalar

FEWEST_STEPS = 8
"""A shorter segment costs more to start and to store than it saves."""
_MOST_SEGMENTS = 8
"""One program adds up all of a tile's."""
_SECOND_KERNEL = 13 * 128 * 128 * 64
"""The products that a multiprocessor does in the time of another tile's start and a second kernel."""
_STORING, _ADDING = 384, 96
"""Likewise for each sum of a tile: to store it to the workspace and finish it, and to add a segment."""
_FILLS_AN_SM = 128 * 128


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
        wanted = (do(self.sms) // rest.at_least(1)).at_most(_MOST_SEGMENTS)
        share = steps.over(wanted).at_least(FEWEST_STEPS)
        segments = steps.over(share)
        pays = do.both(do.test(rest * 2, "slt", self.sms), do.test(FEWEST_STEPS, "slt", steps))
        if self.weighs:
            fixed = _SECOND_KERNEL + _STORING * max(self.area, _FILLS_AN_SM)
            cost = (segments * (_ADDING * self.area) + fixed) // self.products
            cost += (full + 1) * steps // 10  # The original's programs overlap.
            pays = do.both(pays, do.test(cost, "slt", steps - share))
            if self.area < _FILLS_AN_SM:
                pays = do.both(pays, do.test(full, "eq", 0))
        rest = do.choose(pays, rest, 0)
        return Division(tiles - rest, rest, segments, share)
