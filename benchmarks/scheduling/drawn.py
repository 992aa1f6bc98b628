"""Kernels at random sizes and blocks, to find rewrites that a heuristic should not have taken."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from math import log2
from random import Random

from benchmarks.scheduling import works
from benchmarks.scheduling.contests import RESULTS, Contest, named

_MOST_ELEMENTS = 1 << 26
_TILES = (
    (64, 64, 32, 4, 4),
    (64, 64, 64, 4, 3),
    (64, 128, 64, 4, 4),
    (128, 64, 64, 4, 4),
    (128, 128, 32, 4, 4),
    (128, 128, 64, 4, 3),
    (128, 128, 64, 8, 4),
    (128, 256, 64, 8, 3),
    (256, 128, 32, 8, 4),
)


def _size(random: Random, low: int, high: int, multiple: int = 1) -> int:
    """Spread evenly on a logarithmic scale."""
    return max(round(2 ** random.uniform(log2(low), log2(high)) / multiple), 1) * multiple


def _split(random: Random) -> Contest:
    n = _size(random, 10_000, 1 << 21, random.choice((1, 16, 16)))
    rows = _size(random, 1, min(300, _MOST_ELEMENTS // n))
    block, warps = random.choice(((256, 4), (1024, 4), (2048, 8), (4096, 8), (8192, 16)))
    draw = partial(named, num_warps=warps)
    match random.randrange(4):
        case 0:
            return draw("full_max", works.full_max, (n,), "split-reduction", BLOCK=block)
        case 1:
            return draw("row_sum", works.row_sum, (rows, n), "split-reduction", BLOCK=block)
        case 2:
            height = random.choice((1, 2, 8))
            draw = partial(draw, XBLOCK=height, RBLOCK=block // height)
            return draw("row_statistics", works.row_statistics, (rows, n), "split-reduction")
    width, n = random.choice((16, 32, 128)), _size(random, 2_000, 200_000)
    shape = n, _size(random, 16, _MOST_ELEMENTS // n, 16)
    draw = partial(draw, BM=max(block // width, 8), BN=width)
    return draw("column_sums", works.column_sums, shape, "split-reduction")


def _persistent(random: Random) -> Contest:
    n, rows = _size(random, 96, 1024, random.choice((1, 16, 16))), _size(random, 256, 65536)
    block = random.choice([block for block in (64, 128, 256, 512, 1024) if block < 2 * n])
    warps = random.choice([warps for warps in (1, 2, 4, 8) if 32 * warps <= block])
    make = random.choice((works.softmax, works.layer_norm, works.rms_norm, works.row_sum, None))
    draw, passes = partial(named, num_warps=warps), "persistent-reduction"
    if make:
        return draw(make.__name__, make, (rows, n), passes, BLOCK=block)
    if random.randrange(3):
        draw = partial(draw, XBLOCK=random.choice((1, 4, 16)), RBLOCK=block)
        return draw("row_statistics", works.row_statistics, (rows, n), passes)
    shape = _size(random, 16, 64), _size(random, 4096, 1 << 20, 16)
    return draw("column_sums", works.column_sums, shape, passes, BM=8, BN=min(block, 256))


def _tiled(random: Random) -> Callable[..., Contest]:
    names = "BM", "BN", "BK", "num_warps", "num_stages"
    return partial(named, **dict(zip(names, random.choice(_TILES), strict=True)))


def _streamed(random: Random) -> Contest:
    shape = (
        _size(random, 128, 4096, 16),
        _size(random, 256, 4096, 16),
        _size(random, 768, 16384, 64),
    )
    make = random.choice((works.matmul, works.grouped_matmul, works.marked_matmul))
    is_marked = make is works.marked_matmul
    passes = ("stream-k,warp-specialize", "warp-specialize") if is_marked else ("stream-k",)
    return _tiled(random)(make.__name__, make, shape, *passes)


def _staged(random: Random) -> Contest:
    shape = _size(random, 512, 8192, 16), _size(random, 512, 8192, 16), _size(random, 64, 4096, 64)
    name = random.choice(list(RESULTS))
    make = partial(works.epilogue, RESULTS[name])
    return _tiled(random)(f"{name} result", make, shape, "smem-epilogue")


def drawn(count: int, seed: int) -> list[Contest]:
    """As many for each pass."""
    passes = _split, _persistent, _streamed, _staged
    return [draw(Random(f"{seed} {index}")) for draw in passes for index in range(count)]
