"""Stores that a kernel overwrites or reads back, often through another argument.

Each pattern keeps to its own tile's part of an array. It counts only on what plain Triton gives:
that accesses of one shape go to the same threads, in their order.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tools.generator.program import Define, Program

COUNT = "red.global.add.f32 [$1], 0f3F800000; mov.b32 $0, 0;"
"""Adds 1 at each address, every time that it runs."""
_STATE = 1024
"""Enough for its load to be worth running ahead."""


@dataclass
class Traffic:
    """For tile number `t` of `tiles`, which has `rows` rows."""

    p: Program
    tiles: int
    rows: int
    before: Define
    """Defines a value ahead of the tile's loops."""

    def _same(self, array: str, skipped: int = 0, in_loop: bool = False) -> str:
        """A mark promises that different arguments do not overlap within its loop."""
        if self.p.chance(0.3) or (in_loop and self.p.traits.is_marked):
            return f"({array} + {skipped})"
        return self.p.alias(array, skipped)

    def _span(self, length: int) -> str:
        return f"t * {length} + tl.arange(0, {length})"

    def after_loops(self, column: str, tile: str, width: int, in_loop: bool) -> None:
        """`column` has a number for each row, and `tile` has `width` of them."""
        patterns: list[Callable[[], None]] = [
            lambda: self._overwrite(column, in_loop),
            lambda: self._overwrite(column, in_loop),
            lambda: self._read_row_back(in_loop),
            lambda: self._read_tile_back(tile, width, in_loop),
            lambda: self._update_in_place(column, in_loop),
        ]
        if self.p.traits.has_assembly and self.p.chance(0.3):
            patterns.append(self._count)
        for pattern in self.p.random.sample(patterns, self.p.pick(1, 1, 2)):
            pattern()

    def _overwrite(self, column: str, in_loop: bool) -> None:
        """One of the two stores depends on no row, so nothing says which warps should do it."""
        p, out = self.p, self.p.output(self.tiles * self.rows)
        arrays, span = [out, self._same(out, in_loop=in_loop)], self._span(self.rows)
        stores = [column, "-1.0"][:: p.pick(1, -1)]
        lanes = f"tl.arange(0, {self.rows})"
        masks = "", f", {lanes} % 3 == 0" if stores[0] == column else f", {column} > 0"
        for array, value, mask in zip(arrays, stores, masks, strict=True):
            p.line(f"tl.store({array} + {span}, {value}{mask})")

    def _read_row_back(self, in_loop: bool) -> None:
        p, threads = self.p, 32 * self.p.num_warps
        span, row = self._span(threads), p.output(self.tiles * threads)
        p.line(f"tl.store({row} + {span}, ({span}).to(tl.float32) + 5.0)")
        read = f"tl.load({self._same(row, in_loop=in_loop)} + {span})"
        p.line(f"tl.store({p.output(self.tiles * threads)} + {span}, {read} * 2.0)")

    def _read_tile_back(self, tile: str, width: int, in_loop: bool) -> None:
        p, shape = self.p, (self.tiles * self.rows, width)
        at = p.let(
            "at", f"({self._span(self.rows)})[:, None] * {width} + tl.arange(0, {width})[None, :]"
        )
        scratch = p.output(shape)
        p.line(f"tl.store({scratch} + {at}, {tile})")
        read = f"tl.load({self._same(scratch, in_loop=in_loop)} + {at})"
        p.line(f"tl.store({p.output(shape)} + {at}, {read} * 2.0)")

    def _update_in_place(self, column: str, in_loop: bool) -> None:
        """A counter that every row reads before the loops, and that is raised after them."""
        p, counter = self.p, self.p.output(self.tiles)
        old = self.before("old", f"tl.load({counter} + t)")
        p.line(
            f"tl.store({p.output(self.tiles * self.rows)} + {self._span(self.rows)}, {column} + {old})"
        )
        if p.chance(0.2):  # Else it counts on the barriers that any loop of dots has.
            p.line("tl.debug_barrier()")
        p.line(f"tl.store({self._same(counter, in_loop=in_loop)} + t, {old} + 7.0)")

    def _count(self) -> None:
        threads = 32 * self.p.num_warps
        places = f"{self.p.output(self.tiles * threads)} + {self._span(threads)}"
        call = f"tl.inline_asm_elementwise('{COUNT}', '=r,l', [{places}], tl.int32, False, 1)"
        self.p.pick(self.before, self.p.let)("unused", call)

    def in_each_trip(self, trip: str, trips: int) -> None:
        """A recurrence: each trip reads what the one before wrote."""
        p = self.p
        state = p.output(self.tiles * (trips + 1) * _STATE, dtype=np.float32)
        at = p.let("at", f"(t * {trips + 1} + {trip}) * {_STATE} + tl.arange(0, {_STATE})")
        following = self._same(state, _STATE, in_loop=True)
        p.line(f"tl.store({following} + {at}, tl.load({state} + {at}) + 1.0)")
