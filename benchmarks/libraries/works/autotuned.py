"""Has a library's autotuner take the tile that it is told, of those in its own list."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from triton.runtime.autotuner import Autotuner

from benchmarks.libraries.model import Call, Setup, Tile


def autotuned(
    kernels: Sequence[Any], tiles: Sequence[Tile], call: Call, vendor: Call | None
) -> Setup:
    """Left to itself, a tuner would compile dozens of tiles, and time them on a GPU that is busy."""
    tuners = [_tuner_of(kernel) for kernel in kernels]
    lists = [tuner.configs for tuner in tuners]

    def bind(tile: Tile) -> Call:
        for tuner, configs in zip(tuners, lists, strict=True):
            (config,) = (c for c in configs if tile.items() <= c.all_kwargs().items())
            tuner.configs = [config]
        return call

    return Setup(bind, tiles, vendor)


def _tuner_of(kernel: Any) -> Autotuner:
    return kernel if isinstance(kernel, Autotuner) else _tuner_of(kernel.fn)
