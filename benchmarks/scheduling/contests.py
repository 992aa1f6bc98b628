"""Kernels at the sizes for which each scheduling pass is meant, and some for which it is not."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch

from benchmarks.scheduling import works
from benchmarks.scheduling.works import Work


@dataclass(frozen=True)
class Contest:
    name: str
    make: Callable[[], Work]
    pipeline: str
    baseline: str = ""
    """The passes that the original gets too."""


def named(
    title: str, make: Callable[..., Work], shape: tuple[int, ...], *passes: str, **constants: int
) -> Contest:
    words = [title, "x".join(map(str, shape)), *(f"{k}={v}" for k, v in constants.items())]
    return Contest(" ".join(words), partial(make, *shape, **constants), *passes)


_SPLIT, _PERSISTENT = "split-reduction", "persistent-reduction"
_BADLY_FILLED = (1536, 1536, 8192), (1792, 1280, 8192), (2176, 2176, 4096), (512, 512, 32768)
RESULTS = {"f32": torch.float32, "bf16": torch.bfloat16, "fp8": torch.float8_e4m3fn}
CONTESTS = [
    named("broadcast_sum", works.broadcast_sum, (100_000_000,), _SPLIT),
    *(named("full_max", works.full_max, (n,), _SPLIT) for n in (1 << 14, 1 << 20, 1 << 26)),
    *(named("row_sum", works.row_sum, shape, _SPLIT) for shape in ((8, 1 << 22), (256, 1 << 14))),
    *(
        named(title, make, (rows, n), _PERSISTENT + "{threshold=16384}" * (n > 1024))
        for title, make in (("softmax", works.softmax), ("layer_norm", works.layer_norm))
        for rows in (4096, 32768)
        for n in (512, 768, 1024, 4096, 16384)
    ),
    *(named("matmul", works.matmul, shape, "stream-k") for shape in _BADLY_FILLED),
    *(
        named("matmul", works.matmul, shape, "stream-k")
        for shape in ((1536, 1536, 1024), (1536, 2048, 4096))
    ),
    *(
        named(
            "marked matmul",
            works.marked_matmul,
            shape,
            "stream-k,warp-specialize",
            "warp-specialize",
        )
        for shape in _BADLY_FILLED
    ),
    *(
        named(f"{name} result", partial(works.epilogue, result), shape, "smem-epilogue")
        for name, result in RESULTS.items()
        for shape in ((8192, 8192, 256), (8192, 8192, 1024), (4096, 4096, 4096))
    ),
]
