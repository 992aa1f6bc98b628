"""Reads a store through pointers and a mask as a tile of a matrix, which TMA could store."""

from __future__ import annotations

from dataclasses import dataclass
from math import gcd, prod

from layoutc.analysis.affine.alignment import divisors
from layoutc.analysis.affine.bounds import Bound, bounds_of
from layoutc.analysis.affine.polynomials import Polynomial, Polynomials, lane, shape_of
from layoutc.analysis.dataflow import text_order
from layoutc.dialects import scf, tt
from layoutc.ir import AnyValue, IntegerType, PointerType, TensorType
from layoutc.ir.types import I32

from ..scheduling.scheduling_pass import Obstacle

_TMA_BYTES = 16


@dataclass(frozen=True)
class Tile:
    """The matrix starts `offset` elements after `base`, and the tile at `corner` within it."""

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


def tile_of(store: tt.Store, function: tt.Func, polynomials: Polynomials) -> Tile:
    address = polynomials[store.pointer]
    stride = address.slope(lane(0))
    if address.slope(lane(1)).constant != 1:
        raise Obstacle("its columns are not known to be adjacent in memory")
    start = address - stride * lane(0) - lane(1)
    bases = [
        atom for atom in start.atoms if atom.value and isinstance(atom.value.type, PointerType)
    ]
    if not (stride.is_uniform and start.is_uniform) or len(bases) != 1 or not bases[0].value:
        raise Obstacle("its address is not base + row * stride + column")
    corner, sizes = _extents(store, polynomials)
    offset = start - bases[0] - corner[0] * stride - corner[1]
    tile = Tile(bases[0].value, offset, stride, corner, sizes)
    _check(tile, store, function)
    return tile


def _extents(
    store: tt.Store, polynomials: Polynomials
) -> tuple[list[Polynomial], list[Polynomial]]:
    """Along an axis that is not masked, the matrix is the tile itself."""
    corner, sizes = [Polynomial()] * 2, list(map(Polynomial.of, shape_of(store.pointer)))
    unmasked = {0, 1}
    for found in bounds_of(store.mask, polynomials):
        if found and _always_holds(found):
            continue
        bound = found and found.anchored()
        axes = [axis for axis in unmasked if bound and (bound.place - lane(axis)).is_uniform]
        if not bound or not axes or not bound.size.is_uniform:
            raise Obstacle("its mask is not just rows < M and columns < N")
        corner[axes[0]], sizes[axes[0]] = bound.place - lane(axes[0]), bound.size
        unmasked.remove(axes[0])
    return corner, sizes


def _always_holds(bound: Bound) -> bool:
    """A block pointer's `0 <= index`, where the index only counts up from a tile's number."""
    slack = bound.size - bound.place - 1
    values = [atom.value for atom in slack.atoms if atom.value]
    return all(factor > 0 for _, factor in slack.terms) and all(map(_numbers_a_tile, values))


def _numbers_a_tile(value: AnyValue) -> bool:
    """A program's id, or what dividing it up gives. Sizes are taken to be positive."""
    op, loop = value.op, value.block.op
    if op is None:
        return isinstance(loop, scf.For) and value is loop.counter and _numbers_a_tile(loop.lower)
    if op.name in ("arith.divsi", "arith.remsi", "arith.extsi"):
        return _numbers_a_tile(op.operands[0])
    return isinstance(op, tt.ProgramId)


def is_narrow(index: Polynomial) -> bool:
    return all(atom.value and atom.value.type is I32 for atom in index.atoms)


def _is_negative(index: Polynomial) -> bool:
    """Whether it is known to be, in the first program if not in all."""
    ids = [atom for atom in index.atoms if atom.value and _numbers_a_tile(atom.value)]
    forms = index, index.substitute(dict.fromkeys(ids, 0))
    return any(form.terms and all(factor < 0 for _, factor in form.terms) for form in forms)


def _check(tile: Tile, store: tt.Store, function: tt.Func) -> None:
    block = store.value.type
    assert isinstance(block, TensorType)
    size = block.element.bits // 8
    if size not in (1, 2, 4):
        raise Obstacle(f"its elements are {block.element}")
    if not all(map(is_narrow, tile.sizes)):
        raise Obstacle("its rows and columns are not counted in 32 bits")
    if not tile.stride.terms:
        raise Obstacle("its rows are not known to be apart in memory")
    if any(map(_is_negative, (*tile.corner, tile.stride))):
        raise Obstacle("its stride, first row or first column is negative")
    values = [a.value for each in (*tile.matrix, *tile.corner) for a in each.atoms if a.value]
    if not all(isinstance(value.type, IntegerType) for value in values):
        raise Obstacle("its address is not base + row * stride + column")
    values.append(tile.base)
    known = dict(zip(values, divisors(values, text_order(function)), strict=True))

    def in_bytes(polynomial: Polynomial) -> int:
        terms = (
            f * prod(known[a.value] for a in atoms if a.value) for atoms, f in polynomial.terms
        )
        return gcd(*terms) * size

    for what, divisor in (
        ("the row stride", in_bytes(tile.stride)),
        ("the base address", gcd(known[tile.base], in_bytes(tile.offset))),
        ("the number of columns", in_bytes(tile.sizes[1])),
        ("the first column", in_bytes(tile.corner[1])),
        ("the tile's width", block.shape[1] * size),
    ):
        if divisor % _TMA_BYTES:
            raise Obstacle(f"{what} is not a known multiple of {_TMA_BYTES} bytes")
