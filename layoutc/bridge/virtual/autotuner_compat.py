"""Has Triton's autotuner run a few of its configs once each, and choose the first that fits."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import inf, isfinite
from typing import Any

from triton.runtime import Autotuner

from layoutc.bridge.autotuner_compat import name_under
from layoutc.bridge.virtual.patches import Patches
from layoutc.bridge.virtual.session import current, record
from layoutc.records.findings import Tuned

_TIME, _NEVER = [1.0] * 3, [inf] * 3
"""Three quantiles. Of equal times, the autotuner takes the first."""


@dataclass
class _Trials:
    """Of one tuning."""

    ran: int = 0
    left_out: int = 0


def install(patches: Patches) -> None:
    patches.wrap(Autotuner, "run", _run)
    patches.wrap(Autotuner, "prune_configs", _prune)
    patches.wrap(Autotuner, "_bench", _try)


def _run(original: Callable[..., Any], tuner: Any, /, *arguments: Any, **named: Any) -> Any:
    """No choice that was made here outlives the virtual GPU, in memory or on disk."""
    session = current()
    if tuner not in session.tuners:
        session.tuners.add(tuner)
        session.patches.set_items(vars(tuner), cache={}, cache_results=False, do_bench=_call)
    trials = tuner.layoutc_trials = _Trials()
    try:
        return original(tuner, *arguments, **named)
    finally:
        if trials.ran:
            record(Tuned(name_under(tuner), trials.ran, trials.left_out))


def _call(launch: Callable[[], object], quantiles: object) -> list[float]:
    launch()
    return _TIME


def _prune(original: Callable[..., Any], tuner: Any, named: Any) -> list[Any]:
    configs = list(original(tuner, named))
    return [configs[position] for position in spread(len(configs))]


def spread(count: int) -> Iterator[int]:
    """Every position, such that the first few are far apart: both ends, the middle, the quarters."""
    yield from range(count)[:: max(1, count - 1)]
    gaps = deque([(0, count - 1)])
    while gaps:
        low, high = gaps.popleft()
        if high - low > 1:
            yield (middle := (low + high) // 2)
            gaps += (low, middle), (middle, high)


def _try(original: Callable[..., Any], tuner: Any, /, *arguments: Any, **named: Any) -> Any:
    """A config that does not compile, or does not fit, does not count."""
    trials, most = getattr(tuner, "layoutc_trials", _Trials()), current().options.max_configs
    if most is not None and trials.ran >= most:
        trials.left_out += 1
        return _NEVER
    times = original(tuner, *arguments, **named)
    trials.ran += isfinite(times[0])
    return times
