"""Times GPU work in interleaved rounds, so that clocks and heat treat every contender alike."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from functools import cache
from random import Random
from statistics import mean
from typing import Any, TypeVar

import torch

K = TypeVar("K", bound=Hashable)

_GRAPH_MILLISECONDS = 5.0


def _milliseconds(work: Callable[[], object]) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    start.record()
    work()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end))


def _captured(launch: Callable[[], object], count: int) -> Any:
    graph = torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    with torch.cuda.stream(side_stream()):
        graph.capture_begin()
        for _ in range(count):
            launch()
        graph.capture_end()
    return graph


@cache
def side_stream() -> Any:
    """The stream on which graphs are captured."""
    return torch.cuda.Stream()


class Timer:
    """A launch, captured in a CUDA graph so that Python's overhead stays out of the time."""

    def __init__(self, launch: Callable[[], object]) -> None:
        torch.cuda.synchronize()
        with torch.cuda.stream(side_stream()):
            launch()  # Libraries set up a stream's workspace on first use, which a graph cannot hold.
        self._launch = (
            launch  # A graph keeps alive neither its memory nor, under Triton 3.9, its code.
        )
        self._graph = _captured(launch, 1)
        once = min(_milliseconds(self._graph.replay) for _ in range(4))
        self._count = max(1, min(100, round(_GRAPH_MILLISECONDS / once)))
        if self._count > 1:
            self._graph = _captured(launch, self._count)

    def microseconds(self) -> float:
        self._graph.replay()
        return _milliseconds(self._graph.replay) * 1e3 / self._count


def race(timers: Mapping[K, Timer], rounds: int) -> dict[K, float]:
    """The microseconds of each: the mean of the middle half of its samples.

    A chip at its power limit slows down after a hungry kernel, so each round has another order.
    """
    keys, shuffler = list(timers), Random(0)
    samples: dict[K, list[float]] = {key: [] for key in keys}
    for _ in range(rounds):
        shuffler.shuffle(keys)
        for key in keys:
            samples[key].append(timers[key].microseconds())
    cut = rounds // 4
    return {key: mean(sorted(times)[cut : rounds - cut]) for key, times in samples.items()}
