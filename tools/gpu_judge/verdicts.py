"""What became of one kernel, and who is wrong where layoutc's results and plain Triton's differ."""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum
from typing import NamedTuple

import numpy as np

from tools.generator.program import Array

Results = dict[str, Array]
_TOLERANCES = {"bfloat16": 2**-6}
_TOLERANCE = 2**-8
"""Of the largest number in an element's row. Most results have come through 16-bit weights."""
_ROW = 32


class Outcome(Enum):
    """From the best to the worst."""

    UNCHANGED = "left to Triton"
    PLAIN_FAILS = "beyond plain Triton"
    IDENTICAL = "identical"
    CLOSE = "equal within rounding"
    PLAIN_WRONG = "different, and plain Triton is wrong"
    BOTH_WRONG = "DIFFERENT, and both are wrong"
    WRONG = "WRONG"
    HANGS = "HANGING"
    CRASHES = "CRASHING"

    @property
    def rank(self) -> int:
        return list(Outcome).index(self)

    @property
    def is_judged(self) -> bool:
        return self.rank >= Outcome.IDENTICAL.rank

    @property
    def is_failure(self) -> bool:
        return self.rank >= Outcome.BOTH_WRONG.rank


class Feature(Enum):
    SPECIALIZED = "specialized"
    TMA_LOADS = "with TMA loads made from pointers"
    TMA_STORES = "with TMA stores made from pointers"
    ASYNC_COPIES = "with cp.async where there is no TMA"


class Verdict(NamedTuple):
    outcome: Outcome
    detail: str = ""
    features: tuple[Feature, ...] = ()
    """What layoutc made of the kernel, for the summary to count."""


def are_close(found: Array, wanted: Array) -> Array:
    """For each element. Infinities and NaNs must be matched exactly."""
    tolerance = _TOLERANCES.get(found.dtype.name, _TOLERANCE)
    width = found.shape[-1] if found.ndim > 1 else np.gcd(found.size, _ROW)
    found, wanted = (array.astype(np.float64).reshape(-1, width) for array in (found, wanted))
    sizes = np.where(np.isfinite(wanted), np.abs(wanted), 0).max(1, keepdims=True)
    return np.isclose(found, wanted, 0, tolerance * sizes, equal_nan=True).ravel()


def compare(ours: Results, plain: Results, exact: Callable[[], Results]) -> Verdict:
    """`exact` gives the results in float64. It is called only if they are needed."""
    verdicts = [Verdict(Outcome.IDENTICAL)]
    for name, result in ours.items():
        if result.tobytes() == plain[name].tobytes():
            continue
        differs = ~are_close(result, plain[name])
        if not differs.any():
            same = np.array_equal(result.astype(float), plain[name].astype(float), equal_nan=True)
            verdicts.append(Verdict(Outcome.IDENTICAL if same else Outcome.CLOSE, name))
            continue
        truth = exact()[name]
        ours_off, plain_off = (differs & ~are_close(r, truth) for r in (result, plain[name]))
        for outcome, places in (
            (Outcome.WRONG, ours_off & ~plain_off),
            (Outcome.BOTH_WRONG, ours_off & plain_off),
            (Outcome.PLAIN_WRONG, plain_off),
            (Outcome.CLOSE, differs),
        ):
            if places.any():
                at = int(places.argmax())
                first, second, third = (float(r.flat[at]) for r in (result, plain[name], truth))
                detail = f"in {places.sum()} of {places.size} elements of {name}; number {at} is "
                detail += f"{first:g}, plain Triton's {second:g}, and float64's {third:g}"
                verdicts.append(Verdict(outcome, detail))
    return max(verdicts, key=lambda verdict: verdict.outcome.rank)
