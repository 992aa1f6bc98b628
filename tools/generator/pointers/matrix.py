"""The ways to spell where a matrix lies: its base, its stride, and the addresses of a tile."""

from __future__ import annotations

import numpy as np

from tools.generator.pointers.indices import Axis, spread
from tools.generator.pointers.program import PointerProgram, Rng
from tools.generator.program import TYPES

_MOST_PADDING = 48


class Matrix:
    """A new array with one matrix for each batch. `inner` is the contiguous axis."""

    def __init__(
        self,
        p: PointerProgram,
        type_: str,
        axes: tuple[Axis, Axis],
        inner: int | None = None,
        is_written: bool = False,
        first_row: str = "",
    ) -> None:
        """With `first_row`, the batches follow each other along axis 0, and this one starts there."""
        self.p, self.type, self.is_written = p, type_, is_written
        aligned = [side for side in (0, 1, 1) if axes[side].multiple == 16]
        self.inner = p.pick(*aligned or [1]) if inner is None else inner
        self.outer, self.across = axes[1 - self.inner], axes[self.inner]
        self.bits = p.weigh(narrow=5, indices=2, stride=1, base=2)
        """What is 64 bits wide."""
        self.multiple = 1 if p.dares(0.06) else 16
        self.array = p.data("out" if is_written else "in", TYPES[type_], not p.dares(0.02))
        p.outputs += [self.array] * is_written
        self.is_packed = bool(first_row) and self.inner == 1
        self.stride = self._stride()
        self.step = "" if is_written or not p.dares(0.02) else self._element_stride()
        self.extra = ""
        """A scalar that is added among a tile's offsets, and not to its base."""
        self.base = self._base(first_row)

    def widened(self, value: str, *when: str) -> str:
        return f"tl.cast({value}, tl.int64)" if self.bits in when else value

    def _stride(self) -> str:
        p, width = self.p, self.across.most
        if p.chance(0.1):
            return str(width + p.pick(0, 16))
        if not self.is_written and self.across.multiple == 16 and p.chance(0.15):
            return self.across.bound

        def draw(rng: Rng) -> int:
            usual = width + 16 * int(rng.integers(_MOST_PADDING // 16))
            if not p.strikes("strides", rng, 0.6):
                return usual
            odd = [usual + 1, usual + 2, usual + 4, usual + 8, -usual - 3] * (self.multiple == 1)
            # The last two fit in memory only where a single row is live.
            shared = [0, 0, 16, -16, 32, 1 << 30, 1 << 40] * (not self.is_written)
            return int(rng.choice([-usual, -usual, *odd, *shared]))

        dtype = np.int64 if self.bits == "stride" else np.int32
        if self.is_written and self.is_packed:
            return p.integer("stride", draw, dtype)
        return p.value("stride", draw, self.multiple, dtype)

    def _element_stride(self) -> str:
        p = self.p
        return p.integer(
            "step", lambda rng: rng.choice([0, 2, -1]) if p.strikes("strides", rng) else 1
        )

    def _base(self, first_row: str) -> str:
        p, is_wide = self.p, self.bits != "narrow"
        dtype = np.int64 if is_wide else np.int32
        room = self.outer.most * (self.across.most + _MOST_PADDING) * (1 + self.is_written)
        if self.is_packed:
            terms = [f"{self.widened(first_row, 'indices', 'base')} * {self.stride}"]
        else:
            odd = [-room] if self.is_written else [-room, 0, 16]
            pitch = p.integer(
                "pitch", lambda rng: rng.choice(odd) if p.strikes("strides", rng) else room
            )
            terms = [f"{self.widened('b', 'indices', 'base')} * {pitch}"]
        shift = p.weigh(none=3, offset=4, rows=2, wrapping=0 if is_wide else 3)
        multiple = 1 if p.dares(0.05) else 16
        if shift == "offset":
            terms.append(p.value("shift", p.distance(multiple, is_wide), multiple, dtype, "0"))
        if shift == "rows":
            # In 32 bits, the product with the stride wraps round.
            lift = p.integer("lift", lambda rng: 3 + (1 << 28) * p.strikes("far", rng, 0.8), dtype)
            terms.append(f"{lift} * {self.stride}")
        if shift == "wrapping":
            halves = [(1 << 31) - 16, (1 << 30) + (1 << 19), -(1 << 31)]
            half = p.integer("half", lambda rng: rng.choice(halves) if "far" in p.hazards else 16)
            terms.append(f"({half} + {half})")
        if p.chance(0.3):
            self.extra = p.let("extra", terms.pop())
        if not terms:
            return self.array
        if p.chance(0.04):
            size = np.dtype(TYPES[self.type]).itemsize
            offset = f"tl.cast({' + '.join(terms)}, tl.int64) * {size}"
            pointer = f"tl.cast({self.array}.to(tl.int64) + {offset}, tl.pointer_type({self.type}))"
            is_aligned = multiple == self.multiple == 16 and p.is_tame
            return p.let("base", f"tl.multiple_of({pointer}, 16)" if is_aligned else pointer)
        offset = " + ".join(terms)
        if not self.is_written and p.chance(0.05):
            second = p.data("in", TYPES[self.type])
            return p.let("base", f"({self.array} if t % 3 == 0 else {second}) + {offset}")
        return p.let("base", f"{self.array} + {p.pick(offset, f'({offset})')}")

    def stride_along(self, side: int) -> str:
        return (self.step or "1") if side == self.inner else self.stride

    def _terms(self, places: list[str]) -> list[str]:
        terms = []
        for side, vector in enumerate(places):
            vector, stride = self.widened(vector, "indices"), self.stride_along(side)
            scaled = f"{spread(vector, side)} * {stride}", spread(f"({vector} * {stride})", side)
            terms.append(spread(vector, side) if stride == "1" else self.p.pick(*scaled))
        self.p.random.shuffle(terms)
        return terms

    def offsets(self, places: list[str]) -> str:
        return f"({' + '.join(filter(None, [self.extra, *self._terms(places)]))})"

    def addresses(self, places: list[str]) -> str:
        if self.p.chance(0.5):
            return f"{self.base} + {self.offsets(places)}"
        return " + ".join(filter(None, [self.base, *self._terms(places), self.extra]))

    def block_pointer(self, axes: tuple[Axis, Axis]) -> str:
        base = " + ".join(filter(None, [self.base, self.extra]))
        shape = ", ".join(axis.bound for axis in axes)
        strides = ", ".join(map(self.stride_along, (0, 1)))
        corner = ", ".join(axis.start for axis in axes)
        block, order = tuple(axis.size for axis in axes), (self.inner, 1 - self.inner)
        return f"tl.make_block_ptr({base}, ({shape}), ({strides}), ({corner}), {block}, {order})"
