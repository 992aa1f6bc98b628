"""Checks plans against plain Triton on one launch's own arguments, and times those that agree."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from math import inf
from random import Random
from statistics import median

from layoutc.bridge.tuning import stopwatch
from layoutc.bridge.tuning.outputs import Outputs, Unmeasurable
from layoutc.errors import describe
from layoutc.records.decisions import TRITON_PLAN

ROUNDS = 11
_MICROSECONDS_A_ROUND, _MOST_LAUNCHES_A_ROUND = 10_000, 100
"""In short bursts a chip stays under its power limit, and a plan that saves energy shows no gain."""
_LEAST_GAIN, _LEAST_MICROSECONDS_GAINED, _MOST_ROUNDS_LOST = 1.015, 1.0, 1
_PATIENCE_SECONDS, _PATIENCE_IN_LAUNCHES = 10, 100


class Fatal(Exception):
    """A plan has hung or faulted, after which the process cannot use the GPU."""

    def __init__(self, plan: str, reason: str) -> None:
        super().__init__(plan, reason)
        self.plan, self.reason = plan, reason


@dataclass
class Verdict:
    plan: str = TRITON_PLAN
    times: dict[str, float] = field(default_factory=dict)
    rejected: dict[str, str] = field(default_factory=dict)


def winners(samples: Mapping[str, Sequence[float]]) -> list[str]:
    """The plans that beat plain Triton by more than the noise, the fastest first.

    Clocks drift, so a plan's time is compared with Triton's in the same round.
    """
    gains = {}
    for plan, times in samples.items():
        rounds = list(zip(samples[TRITON_PLAN], times, strict=True))
        gain = median(plain / ours for plain, ours in rounds)
        is_steady = sum(ours >= plain for plain, ours in rounds) <= _MOST_ROUNDS_LOST
        is_felt = median(plain - ours for plain, ours in rounds) >= _LEAST_MICROSECONDS_GAINED
        if gain >= _LEAST_GAIN and is_steady and is_felt:
            gains[plan] = gain
    return sorted(gains, key=lambda plan: -gains[plan])


class Trial:
    """It leaves the outputs in any state. `launches` has plain Triton's too."""

    def __init__(self, launches: Mapping[str, Callable[[], None]], outputs: Outputs) -> None:
        self._launches, self._outputs, self._verdict = launches, outputs, Verdict()
        self._plain = 0.0

    def hold(self) -> Verdict:
        outputs, verdict = self._outputs, self._verdict
        outputs.spoil()
        (self._plain,) = stopwatch.microseconds(self._launches[TRITON_PLAN], inf)
        outputs.expect()
        if name := outputs.without_numbers():
            dummy = f"it writes only zeros or NaN to '{name}', on which any plan agrees"
            raise Unmeasurable(dummy, may_pass=True)
        if reason := self._disagreement(TRITON_PLAN):
            raise Unmeasurable(f"plain Triton's own result varies: {reason}")
        others = (plan for plan in self._launches if plan != TRITON_PLAN)
        samples = self._race([TRITON_PLAN, *filter(self._agrees, others)])
        # A race between warps need not show the first time.
        verdict.plan = next(filter(self._agrees, winners(samples)), TRITON_PLAN)
        agreeing = (plan for plan in samples if plan not in verdict.rejected)
        verdict.times = {plan: round(median(samples[plan]), 1) for plan in agreeing}
        return verdict

    def _agrees(self, plan: str) -> bool:
        if reason := self._disagreement(plan):
            self._verdict.rejected[plan] = reason
        return not reason

    def _disagreement(self, plan: str) -> str | None:
        self._outputs.spoil()
        try:
            self._launches[plan]()
        except Exception as fault:  # Such as a grid too large for its scratch.
            return f"it cannot be launched: {describe(fault)}"
        self._run(plan, lambda: None, 1)
        return self._outputs.disagreement()

    def _race(self, plans: list[str]) -> dict[str, list[float]]:
        """A chip at its power limit slows down after a hungry kernel, so each round has another order."""
        count = max(1, min(_MOST_LAUNCHES_A_ROUND, round(_MICROSECONDS_A_ROUND / self._plain)))
        samples, shuffler = {plan: list[float]() for plan in plans}, Random(0)
        for _ in range(ROUNDS):
            for plan in shuffler.sample(plans, len(plans)):
                times = self._run(plan, self._launches[plan], count, self._outputs.restore_inputs)
                samples[plan].append(median(times[len(times) // 2 :]))  # The clock has settled.
        return samples

    def _run(
        self,
        plan: str,
        launch: Callable[[], None],
        count: int,
        before: Callable[[], None] | None = None,
    ) -> list[float]:
        """Also waits for the launches before. A hang or a fault is the plan's."""
        patience = _PATIENCE_SECONDS + _PATIENCE_IN_LAUNCHES * self._plain / 1e6
        try:
            return stopwatch.microseconds(launch, patience, count, before, self._plain)
        except stopwatch.Overdue:
            raise Fatal(plan, f"it has not ended after {patience:.0f} s") from None
        except RuntimeError as fault:
            if stopwatch.is_out_of_memory(fault):
                raise
            raise Fatal(plan, f"it faults: {describe(fault)}") from None
