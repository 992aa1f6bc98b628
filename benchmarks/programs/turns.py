"""How a program reports to the benchmark: a line of JSON at first, and one for each line that it reads."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Sequence
from time import perf_counter

import torch
from torch import Tensor

_WARM_STEPS, _TIMED_STEPS = 2, 4


def _seconds(step: Callable[[], object], count: int) -> float:
    torch.cuda.synchronize()
    start = perf_counter()
    for _ in range(count):
        step()
    torch.cuda.synchronize()
    return (perf_counter() - start) / count


def take_turns(step: Callable[[], Sequence[Tensor]], results: str, turns: Iterable[object]) -> None:
    """Saves what the first two steps give. The first one compiles."""
    kept: list[Tensor] = []

    def keep() -> None:
        kept.extend(tensor.detach().clone() for tensor in step())

    first = _seconds(keep, 1)
    print(json.dumps({"first_step": first}), flush=True)
    keep()
    torch.save([tensor.cpu() for tensor in kept], results)
    print(json.dumps({"step": _seconds(step, _WARM_STEPS)}), flush=True)
    for _ in turns:
        print(json.dumps({"step": _seconds(step, _TIMED_STEPS)}), flush=True)
