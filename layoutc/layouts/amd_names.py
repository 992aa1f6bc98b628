"""The AMD encodings that might have a given register layout."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

from layoutc.layouts.amd import AmdMfma, AmdWmma, AmdWmmaGrid
from layoutc.layouts.linear import LinearLayout, Shape, log2
from layoutc.layouts.recipe import Bases
from layoutc.layouts.registers import DotOperand, RegisterEncoding
from layoutc.target import TRITON_3_6, TRITON_3_8, WAVE_SIZE, TritonVersion

_Matrix = AmdMfma | AmdWmma | AmdWmmaGrid
_Operand = tuple[int, int] | None
"""`opIdx` and `kWidth`; None stands for the accumulator."""

_MFMA_SHAPES = (32, 32, 8), (16, 16, 16), (4, 64, 64), (64, 4, 64)
_TILES = sorted(product((1, 2, 4, 8), repeat=2), key=sum)
"""The rows and columns of tiles that a warp may have."""


def amd_candidates(
    layout: LinearLayout, warp_counts: Sequence[Shape], cluster: Bases, version: TritonVersion
) -> Iterator[RegisterEncoding]:
    """The lanes show the instruction, so warps and tiles are tried only for those that fit them."""
    rank = len(layout.shape)
    if rank not in (2, 3):
        return
    is_mfma = layout.size("lane") == WAVE_SIZE
    singles = _mfmas(rank, cluster) if is_mfma else _wmmas(rank, cluster, version)
    fitting = [
        (matrix, operand)
        for matrix, operand in singles
        if _named(matrix, operand).layout(layout.shape, version)["lane"] == layout["lane"]
    ]
    for tiles, (matrix, operand), warps in product(_TILES, fitting, warp_counts):
        if operand is None or tiles[1 - operand[0]] == 1:
            spread = _spread(matrix, warps, (1, *tiles)[-rank:])
            yield from (_named(each, operand) for each in spread)


def _named(matrix: _Matrix, operand: _Operand) -> RegisterEncoding:
    return matrix if operand is None else DotOperand(operand[0], matrix, operand[1])


def _mfmas(rank: int, cluster: Bases) -> Iterator[tuple[_Matrix, _Operand]]:
    """Those of one warp. No map shows the version or K, so they are gfx942's for 16-bit factors."""
    transposed = [AmdMfma(3, (1,) * rank, shape, True, cluster) for shape in _MFMA_SHAPES]
    matrices = [*transposed, *(replace(each, transposed=False) for each in transposed[:-1])]
    yield from ((matrix, None) for matrix in matrices)
    yield from product(transposed, product((0, 1), (4, 8, 16, 32, 2, 1)))
    yield from ((replace(matrix, element_bits=64), None) for matrix in matrices)


def _wmmas(rank: int, cluster: Bases, version: TritonVersion) -> Iterator[tuple[_Matrix, _Operand]]:
    """Those of one warp, each with the `kWidth`s that Triton's verifier allows."""
    kinds = [(2, (16, 16, 16), (8, 4, 16)), (1, (16, 16, 16), (16, 8))]
    kinds += [(3, (16, 16, depth), (8, 16, 2)) for depth in (4, 32, 64, 128)]
    if version >= TRITON_3_8:
        kinds += [(3, (32, 16, depth), (8, 16, 2)) for depth in (64, 128)]
    for (generation, shape, widths), transposed in product(kinds, (True, False)):
        matrix: _Matrix = AmdWmma(generation, transposed, (), (), cluster, shape, rank)
        if version == TRITON_3_6:
            matrix = AmdWmmaGrid(generation, transposed, (1,) * rank, cluster, (), shape)
        yield matrix, None
        yield from ((matrix, operand) for operand in product((0, 1), widths))


def _spread(matrix: _Matrix, warps: Shape, tiles: Shape) -> Iterator[_Matrix]:
    """Over a grid of warps, each with so many adjacent tiles."""
    if not isinstance(matrix, AmdWmma):
        yield replace(matrix, warps=warps, tiles=tiles)
        return
    dimensions = range(matrix.rank)

    def bases(counts: Shape, steps: Shape, order: Sequence[int]) -> Bases:
        bits = [(d, steps[d] << bit) for d in order for bit in range(log2(counts[d]))]
        return tuple(tuple(step * (d == axis) for d in dimensions) for axis, step in bits)

    register = bases(tiles, (1,) * matrix.rank, dimensions[::-1])
    for order in dimensions[::-1], dimensions:
        yield replace(matrix, register=register, warp=bases(warps, tiles, order))
