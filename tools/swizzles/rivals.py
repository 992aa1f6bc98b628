"""The shared layouts that a search by trial would go through."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations, permutations, product

from layoutc.layouts import LinearLayout, SwizzledShared
from layoutc.layouts.linear import Shape, Span, combine, log2
from layoutc.target import VECTOR_BYTES, Banks


def every_swizzled(shape: Shape) -> list[SwizzledShared]:
    """One for each map that a `swizzled_shared` can have."""
    by_map: dict[LinearLayout, SwizzledShared] = {}
    for order in permutations(range(len(shape))):
        columns, rows = (*(shape[d] for d in order), 1)[:2]
        sizes = ([1 << bit for bit in range(log2(n) + 1)] for n in (columns, rows, rows))
        for vector, period, phases in product(*sizes):
            encoding = SwizzledShared(vector, period, phases, order)
            by_map.setdefault(encoding.layout(shape), encoding)
    return list(by_map.values())


def every_layout(tile: LinearLayout) -> Iterator[LinearLayout]:
    """All invertible matrices: 20,160 for 16 elements, and ten million for 32."""
    size = len(tile.index_bits)
    for bases in permutations(range(1, 1 << size), size):
        if Span(bases).dimension == size:
            yield _layout(bases, tile)


def every_class(tile: LinearLayout, bits: int, banks: Banks) -> Iterator[LinearLayout]:
    """One for each vector of single bits, and each subspace of the rest that falls in one bank."""
    rows = len(tile.index_bits) - log2(banks.count * 32 // bits)
    for length in range(log2(8 * VECTOR_BYTES // bits) + 1):
        for vector in permutations(tile.index_bits, length):
            rest = [bit for bit in tile.index_bits if bit not in vector]
            for pivots, subspace in _subspaces(rest, rows):
                yield _layout([*vector, *(b for b in rest if b not in pivots), *subspace], tile)


def _subspaces(bits: Sequence[int], dimension: int) -> Iterator[tuple[Sequence[int], list[int]]]:
    """Each once, by its reduced echelon form."""
    for pivots in combinations(bits, dimension):
        below = [[b for b in bits if b < pivot and b not in pivots] for pivot in pivots]
        for choices in product(*(range(1 << len(each)) for each in below)):
            rows = zip(pivots, below, choices, strict=True)
            yield pivots, [pivot | combine(each, choice) for pivot, each, choice in rows]


def _layout(bases: Sequence[int], tile: LinearLayout) -> LinearLayout:
    return LinearLayout(("offset", "block"), (tuple(bases), ()), tile.outputs, tile.shape)
