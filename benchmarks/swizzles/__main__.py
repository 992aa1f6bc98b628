"""Times `optimize-swizzles` on each kernel that it changes. Needs a GPU."""

from __future__ import annotations

import argparse
import os
import re
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any
from unittest.mock import patch

import torch
from triton.runtime.autotuner import Autotuner

from benchmarks.libraries import stand_ins, wheels
from benchmarks.libraries.model import Work
from benchmarks.libraries.workers import Failure, run_all
from benchmarks.sanitizer import fla
from benchmarks.sanitizer.model import tensors_in
from benchmarks.sanitizer.works import WORKS
from benchmarks.swizzles.launches import Row, time_kernels
from benchmarks.swizzles.products import PRODUCTS

_LAYERS = (
    "chunk_linear_attn chunk_simple_gla chunk_gla chunk_delta_rule chunk_gated_delta_rule "
    "chunk_kda chunk_rwkv6"
).split()
_PLACES = 0.3, 0.5, 0.8
"""How far down its autotuner's list each kernel's config stands."""
_PINS = [pin for pin in wheels.FILES if pin.startswith(("fla-core", "einops"))]


def _layer(name: str, place: float, folders: list[str]) -> None:
    """Forward and backward, on 8,192 tokens with 16 heads of 128."""
    sys.path[:0] = folders
    vars(fla).update(T=8192, H=16, D=128)

    def one_config(tuner: Any, named: Any) -> list[Any]:
        configs = prune(tuner, named)
        return [configs[int(place * len(configs))]]

    prune, operation = Autotuner.prune_configs, fla.OPERATIONS[name]
    with (
        patch.object(Autotuner, "prune_configs", one_config),
        patch.object(Autotuner, "_bench", lambda *given, **named: [1.0] * 3),
    ):
        result = tensors_in(operation.run(*operation.inputs()))[0]
        if operation.has_backward:
            result.backward(torch.randn_like(result))


def _work(work: Work, cache: Path) -> None:
    stand_ins.install([wheels.folder_of(cache, pin) for pin in wheels.FILES])
    setup = work.set_up()
    for tile in setup.tiles:
        setup.bind(tile)()


def _works(cache: Path, places: Sequence[float]) -> dict[str, Callable[[], object]]:
    wheels.fetch(cache)
    folders = [str(wheels.fetch_whole(cache, pin).resolve()) for pin in _PINS]
    works: dict[str, Callable[[], object]] = {
        f"fla/{name}/{place}": partial(_layer, name, place, folders)
        for name in reversed(_LAYERS)
        for place in places
    }
    works |= {f"libraries/{work.name}": partial(_work, work, cache) for work in WORKS}
    return works | {f"products/{product.name}": product.launch for product in PRODUCTS}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.swizzles", description=__doc__)
    add = parser.add_argument
    add("pattern", nargs="?", default="", type=re.compile, help="such as fla/ or products/")
    add("--cache", type=Path, default="build/libraries", metavar="DIR", help="the fetched files")
    add("--places", type=float, nargs="+", default=_PLACES, help="in fla's lists of configs")
    add("--auto", action="store_true", help='time all of jit_hook(loops="auto")')
    add("--rounds", type=int, default=12)
    add("--timeout", type=float, default=240, metavar="SECONDS", help="for each work")
    options = parser.parse_args()
    jobs = {
        name: partial(time_kernels, work, options.rounds, options.auto)
        for name, work in _works(options.cache, options.places).items()
        if options.pattern.search(name)
    }
    outcomes, rows = Counter[str](), list[Row]()
    for name, result in run_all(jobs, os.cpu_count() or 1, options.timeout):
        if isinstance(result, Failure):
            print(f"{name}: FAILED, {result.reason}", flush=True)
            outcomes["in works that failed"] += 1
            continue
        outcomes.update(result[0])
        rows += result[1]
        for row in result[1]:
            figures = f"{row.microseconds['plain']:8.1f} us {row.gain:6.3f}"
            print(
                f"{name:40} {row.kernel:52} {figures}{'' if row.is_same else ' WRONG'}", flush=True
            )
    print("kernels:", ", ".join(f"{count} {outcome}" for outcome, count in outcomes.items()))
    if gains := sorted(row.gain for row in rows):
        print(
            f"gains: {geometric_mean(gains):.3f} on average, from {gains[0]:.3f} to {gains[-1]:.3f}"
        )
    return int("in works that failed" in outcomes or not all(row.is_same for row in rows))


if __name__ == "__main__":
    sys.exit(main())
