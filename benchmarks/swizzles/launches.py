"""Times each kernel that a piece of work launches, with and without `optimize-swizzles`."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any
from unittest.mock import patch

import torch
from triton.runtime.jit import JITFunction

import layoutc
from benchmarks.libraries.workers import Line
from benchmarks.timing import Timer, race, side_stream
from layoutc.bridge.provenance import explanation_of
from layoutc.bridge.routes import ignore

_PASS = "optimize-swizzles"


@dataclass(frozen=True)
class Row:
    kernel: str
    is_same: bool
    microseconds: dict[str, float]
    """Plain and swizzled."""

    @property
    def gain(self) -> float:
        return self.microseconds["plain"] / self.microseconds["swizzled"]


@contextmanager
def _recorded() -> Iterator[dict[Any, partial[Any]]]:
    """The last launch of each compiled kernel."""
    launches: dict[Any, partial[Any]] = {}
    run = JITFunction.run

    def record(*arguments: Any, **named: Any) -> Any:
        launch = partial(run, *arguments, **named)
        launches[kernel := launch()] = launch
        return kernel

    with patch.object(JITFunction, "run", record):
        yield launches


def _results(launch: partial[Any]) -> list[torch.Tensor]:
    """What the launch leaves in its arguments, which then get their old contents back."""
    tensors = [x for x in (*launch.args, *launch.keywords.values()) if isinstance(x, torch.Tensor)]
    saved = [tensor.untyped_storage().clone() for tensor in tensors]
    launch()
    results = [tensor.detach().clone() for tensor in tensors]
    for tensor, old in zip(tensors, saved, strict=True):
        tensor.untyped_storage().copy_(old)
    return results


def _are_same(first: list[torch.Tensor], second: list[torch.Tensor], has_atomics: bool) -> bool:
    """A layout changes no arithmetic, but the order of atomic additions is free."""
    close = partial(torch.allclose, rtol=has_atomics / 50, atol=has_atomics / 50, equal_nan=True)
    return all(close(a.double(), b.double()) for a, b in zip(first, second, strict=True))


def time_kernels(
    work: Callable[[], object], rounds: int, is_auto: bool, line: Line
) -> tuple[list[str], list[Row]]:
    """What became of each kernel, and a row for each that the pass, or else the whole hook, has changed."""
    warnings.simplefilter("ignore")
    torch.manual_seed(0)
    torch.cuda.set_stream(side_stream())
    line.begin("compiling")
    with _recorded() as launches:
        work()
    outcomes, contests = [], []
    hook = {"loops": "auto"} if is_auto else {"pipeline": _PASS}
    for plain, launch in launches.items():
        expected = _results(launch)
        with layoutc.jit_hook(**hook, on_remark=ignore):
            results = _results(launch)
            outcomes.append(_outcome(launch()))
            if outcomes[-1] != "changed":
                continue
            timers = {"swizzled": Timer(launch)}
        is_same = _are_same(results, expected, "tt.atomic" in plain.asm["ttgir"])
        contests.append((plain.name, is_same, timers | {"plain": Timer(launch)}))
    line.take_turn()
    line.begin("timing")
    return outcomes, [Row(name, same, race(timers, rounds)) for name, same, timers in contests]


def _outcome(kernel: Any) -> str:
    said = "\n".join(explanation_of(kernel, None).remarks)
    if f"left out '{_PASS}'" in said:
        return "dropped after ptxas"
    is_changed = "of the passes through shared memory" in said or "specialized the loop" in said
    return "changed" if is_changed else "left alone"
