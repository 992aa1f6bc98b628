"""The ways to spell a tile's load or store, and to move on to the next tile."""

from __future__ import annotations

from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np

from tools.generator.pointers.indices import Axis, further_condition, places, spread, upper_bound
from tools.generator.pointers.matrix import Matrix
from tools.generator.pointers.program import PointerProgram

_NEGATIVE_ZERO = "tl.zeros({shape}, tl.float32) * -1.0"
"""Triton reads a literal -0.0 as 0.0."""
_OTHERS = "1.0", "1.0", "float('-inf')", "-0.0", _NEGATIVE_ZERO, "{argument}"


@dataclass
class Stream:
    """The tiles of a matrix along the axis `moving`. Making one writes what comes before the loop."""

    matrix: Matrix
    axes: tuple[Axis, Axis]
    moving: int | None = None
    other: str = ""
    """What the hidden elements become, if that is not left to chance."""

    def __post_init__(self) -> None:
        p = self.p = self.matrix.p
        self.kinds = [self._kind(0), self._kind(1)]
        self.style = self._style()
        self.carried = ""
        if self.style.endswith("block"):
            self.carried = p.let("block", self.matrix.block_pointer(self.axes))
            return
        self.places = [
            axis.indices if side == self.moving else places(p, axis, self.kinds[side])
            for side, axis in enumerate(self.axes)
        ]
        if self.style == "pointers" or self.style == "hoisted":
            self.carried = p.let("pointers", self.matrix.addresses(self.places))
        elif self.style == "offsets":
            self.carried = p.let("offsets", self.matrix.offsets(self.places))
        elif self.style == "base":
            self.offsets = p.let("offsets", self.matrix.offsets(self.places))
            self.carried = p.let("base", self.matrix.base)
        elif self.style == "indices":
            self.carried = p.let("indices", self.places[self.moving or 0])

    def _kind(self, side: int) -> str:
        p, is_outer = self.p, side != self.matrix.inner
        if side != self.moving and p.chance(0.25 if is_outer else 0.1):
            return p.pick("wrapped", "wrapped", "clamped" if is_outer else "wrapped")
        if not p.dares(0.35 if is_outer else 0.02):
            return "plain"
        return p.weigh(paged=6, gathered=4, wrapped=1, clamped=1, contorted=6 * is_outer)

    def _style(self) -> str:
        p = self.p
        if self.kinds == ["plain", "plain"] and p.has_block_pointers and p.chance(0.15):
            return p.pick("block", "block", "fresh block")
        if self.moving is None or self.kinds[self.moving] != "plain":
            return "fresh"
        return p.weigh(fresh=5, pointers=6, offsets=2, base=2, indices=1, hoisted=2)

    def load(self, start: str = "") -> str:
        """The tile at `start`, or wherever the carried values have got to."""
        p, matrix, side = self.p, self.matrix, self.moving
        first, second = (a.at(start) if n == side else a for n, a in enumerate(self.axes))
        axes = first, second
        if self.style.endswith("block"):
            block = self.carried if self.style == "block" else matrix.block_pointer(axes)
            checked = p.pick((0, 1), (0, 1), (0,), (1,), ())
            padding = p.pick("", ", padding_option='zero'") if checked else ""
            return p.let("tile", f"tl.load({block}, boundary_check={checked}{padding})")
        indices, at = [axis.indices for axis in axes], list(self.places)
        if side is not None and self.style == "indices":
            at[side] = indices[side] = self.carried
        elif side is not None and self.style == "fresh":
            at[side] = places(p, axes[side], self.kinds[side])
        if side is not None and self.style == "hoisted":
            moved = matrix.widened(f"({start} - {self.axes[side].start})", "indices", "base")
            addresses = f"{self.carried} + {moved} * {matrix.stride_along(side)}"
        elif self.style == "base":
            addresses = f"{self.carried} + {self.offsets}"
        else:
            carried = {"pointers": self.carried, "offsets": f"{matrix.base} + {self.carried}"}
            addresses = carried.get(self.style) or matrix.addresses(at)
        is_confined = [kind in ("wrapped", "clamped") for kind in self.kinds]
        mask = _mask(p, axes, indices, [p.chance(0.15 if c else 0.75) for c in is_confined])
        operands = [addresses, mask, mask and self._other()]
        return p.let("tile", f"tl.load({', '.join(filter(None, operands))})")

    def _other(self) -> str:
        p = self.p
        if self.matrix.type == "tl.int8":
            return "1" if p.dares(0.2) else p.pick("", "0")
        if self.other or not p.dares(0.2):
            return self.other or p.pick("", "0.0", "0.0")
        other = p.pick(*_OTHERS)
        if "inf" in other and (p.traits.values == "normal" or "float8" in self.matrix.type):
            return "-1.0"  # Softmax would leave nothing but NaN, and this fp8 has no infinity.
        if other == "{argument}":
            return p.parameter("other", lambda rng: np.float32(rng.choice([0.0, -0.0, 1.0])))
        return other.format(shape=tuple(axis.size for axis in self.axes))

    def advance(self) -> None:
        """Writes the end of a trip."""
        p, side = self.p, self.moving
        if side is None or self.style in ("fresh", "hoisted", "fresh block"):
            return
        size = self.axes[side].size
        step = str(size)
        if p.chance(0.15):  # As over the blocks of a sparse mask.
            steps = p.table("steps", lambda rng: rng.choice([1, 1, 2, 0, -1], 7) * size)
            step = f"tl.multiple_of(tl.load({steps} + trip), 16)"
        if self.style == "block":
            move = (step, "0") if side == 0 else ("0", step)
            p.line(f"{self.carried} = tl.advance({self.carried}, ({', '.join(move)}))")
        elif self.style == "indices":
            p.line(f"{self.carried} += {step}")
        else:
            with p.block("if (trip + b) % 3 != 0:") if p.chance(0.08) else nullcontext():
                stride = self.matrix.stride_along(side)
                p.line(f"{self.carried} {p.weigh(**{'+=': 12, '-=': 1})} {step} * {stride}")


def _mask(
    p: PointerProgram, axes: tuple[Axis, Axis], indices: list[str], bounded: list[bool]
) -> str:
    terms = [spread(upper_bound(p, axes[n], indices[n]), n) for n in (0, 1) if bounded[n]]
    if p.dares(0.25):
        terms.append(further_condition(p, axes, indices))
    p.random.shuffle(terms)
    return " & ".join(terms)


def store(matrix: Matrix, axes: tuple[Axis, Axis], value: str) -> None:
    """Where a bound is left out or is another one, the rows that a load wrapped reach a result."""
    p = matrix.p
    value = f"({value}).to({matrix.type})"
    bounded = [matrix.is_packed or p.chance(0.85), p.chance(0.8)]
    if p.has_block_pointers and p.chance(0.12):
        checked = tuple(side for side in (0, 1) if bounded[side])
        p.line(f"tl.store({matrix.block_pointer(axes)}, {value}, boundary_check={checked})")
        return
    indices = [axis.indices for axis in axes]
    at, side = list(indices), 1 - matrix.inner
    if bounded[side] and p.chance(0.1):
        at[side] = places(p, axes[side], p.pick("wrapped", "clamped"))
    elif not matrix.is_packed and p.dares(0.1):
        at[side] = places(p, axes[side], "scattered")
    terms = [_mask(p, axes, indices, bounded)]
    if not bounded[0] and p.chance(0.5):
        bound = p.integer("rows", p.length(axes[0].most, axes[0].size, axes[0].multiple))
        terms.append(spread(axes[0].spell("{i} < {n}", indices[0], bound), 0))
    operands = matrix.addresses(at), value, " & ".join(filter(None, terms))
    p.line(f"tl.store({', '.join(filter(None, operands))})")
