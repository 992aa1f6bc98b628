"""Reads a load or a store through pointers and a mask as a tile of a matrix, which TMA could move."""

from __future__ import annotations

from dataclasses import dataclass
from math import gcd

from layoutc.analysis.affine.algebra import Polynomial, lane
from layoutc.analysis.affine.alignment import Alignment
from layoutc.analysis.affine.bounds import Bound, bounds_of, program_axes
from layoutc.analysis.affine.polynomials import Polynomials
from layoutc.analysis.dataflow import shape_of
from layoutc.dialects import tt
from layoutc.dialects.tt.memory import loaded_from
from layoutc.ir import AnyValue, IntegerType, PointerType, TensorType
from layoutc.ir.types import I32
from layoutc.target import TMA_UNIT

_NOT_A_TILE = "its address is not base + row * stride + column"


@dataclass(frozen=True)
class Tile:
    """The matrix starts `offset` elements after `base`, and the tile at `corner` within it."""

    block: TensorType
    base: AnyValue
    offset: Polynomial
    stride: Polynomial
    corner: list[Polynomial]
    sizes: list[Polynomial]

    @property
    def matrix(self) -> list[Polynomial]:
        return [self.offset, self.stride, *self.sizes]

    @property
    def sources(self) -> list[AnyValue]:
        """The values that the matrix depends on."""
        return [self.base, *(a.value for each in self.matrix for a in each.atoms if a.value)]


def tile_of(
    access: tt.Load | tt.Store, polynomials: Polynomials, alignment: Alignment
) -> Tile | str:
    """The tile, or why it is none. What a load gives for masked elements is left to the caller."""
    block = loaded_from(access.pointer.type)
    if not isinstance(block, TensorType) or len(block.shape) != 2:
        return "it does not have two axes"
    address = polynomials[access.pointer]
    stride = address.slope(lane(0))
    if address.slope(lane(1)).constant != 1:
        return "its columns are not known to be adjacent in memory"
    start = address - stride * lane(0) - lane(1)
    bases = [
        atom for atom in start.atoms if atom.value and isinstance(atom.value.type, PointerType)
    ]
    if not (stride.is_uniform and start.is_uniform) or len(bases) != 1 or not bases[0].value:
        return _NOT_A_TILE
    bounds = bounds_of(access.mask, polynomials)
    slacks = {bound: bound.size - bound.place - 1 for bound in bounds if bound}
    lower = {bound: slack for bound, slack in slacks.items() if alignment.of(slack).is_natural}
    extents = _extents([bound for bound in bounds if bound not in lower], shape_of(access.pointer))
    if extents is None or not all(_goes_without_saying(s, extents[0]) for s in lower.values()):
        return "its mask is not just rows < M and columns < N"
    corner, sizes = extents
    offset = start - bases[0] - corner[0] * stride - corner[1]
    return Tile(block, bases[0].value, offset, stride, corner, sizes)


def _goes_without_saying(slack: Polynomial, corner: list[Polynomial]) -> bool:
    """Whether `slack >= 0`, as a block pointer asks, says no more than that the corner is not negative."""
    is_own_index = any(slack == start + lane(axis) for axis, start in enumerate(corner))
    return is_own_index or not any(atom.value for atom in slack.atoms)


def _extents(
    bounds: list[Bound | None], shape: tuple[int, ...]
) -> tuple[list[Polynomial], list[Polynomial]] | None:
    """Along an axis that is not masked, the matrix is the tile itself."""
    corner, sizes = [Polynomial()] * 2, list(map(Polynomial.of, shape))
    unmasked = {0, 1}
    for found in bounds:
        bound = found and found.anchored()
        axes = [axis for axis in unmasked if bound and (bound.place - lane(axis)).is_uniform]
        if not bound or not axes or not bound.size.is_uniform:
            return None
        corner[axes[0]], sizes[axes[0]] = bound.place - lane(axes[0]), bound.size
        unmasked.remove(axes[0])
    return corner, sizes


def is_narrow(index: Polynomial) -> bool:
    return all(atom.value and atom.value.type is I32 for atom in index.atoms)


def why_not_by_tma(tile: Tile, alignment: Alignment) -> str | None:
    """A stride or a corner whose sign does not show is taken not to be negative."""
    size = tile.block.element.bits // 8
    if size not in (1, 2, 4):
        return f"its elements are {tile.block.element}"
    if not all(map(is_narrow, tile.sizes)):
        return "its rows and columns are not counted in 32 bits"
    if not tile.stride.terms:
        return "its rows are not known to be apart in memory"
    if any(_is_negative(index, alignment) for index in (*tile.corner, tile.stride)):
        return "its stride, first row or first column is negative"
    values = [a.value for each in (*tile.matrix, *tile.corner) for a in each.atoms if a.value]
    if not all(isinstance(value.type, IntegerType) for value in values):
        return _NOT_A_TILE

    def in_bytes(elements: Polynomial) -> int:
        return alignment.of(elements).divisor * size

    for what, divisor in (
        ("the row stride", in_bytes(tile.stride)),
        ("the base address", gcd(alignment.run(tile.base).divisor, in_bytes(tile.offset))),
        ("the number of columns", in_bytes(tile.sizes[1])),
        ("the first column", in_bytes(tile.corner[1])),
        ("the tile's width", tile.block.shape[1] * size),
    ):
        if divisor % TMA_UNIT:
            return f"{what} is not a known multiple of {TMA_UNIT} bytes"
    return None


def _is_negative(index: Polynomial, alignment: Alignment) -> bool:
    """Whether it is known to be, in the first program if not in all."""
    parts = {atom: Polynomial.of(atom) for atom in index.atoms}
    ids = [a for a, part in parts.items() if alignment.of(part).is_natural and program_axes(part)]
    forms = index, index.substitute(dict.fromkeys(ids, 0))
    return any(form.terms and all(factor < 0 for _, factor in form.terms) for form in forms)
