"""Judges seed after seed, and sums up what became of them."""

from __future__ import annotations

import os
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from tools.gpu_judge.verdicts import Feature, Outcome
from tools.gpu_judge.workers import Judge, judge_all


@contextmanager
def source_folder(keep: Path | None) -> Iterator[Path]:
    """A folder for the kernels' sources. What Triton caches meanwhile is thrown away."""
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.setdefault("TRITON_CACHE_DIR", scratch)
        folder = keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        yield folder


def tally(
    judge: Judge, seeds: Iterable[int], count: int, jobs: int, patience: float, is_verbose: bool
) -> bool:
    """Stops once `count` kernels that layoutc has changed are compared. Says whether any failed."""
    outcomes, features, remaining = Counter[Outcome](), Counter[Feature](), iter(seeds)

    def judged() -> int:
        return sum(number for outcome, number in outcomes.items() if outcome.is_judged)

    def next_seed(under_way: int) -> int | None:
        return next(remaining, None) if judged() + under_way < count else None

    for seed, verdict in judge_all(judge, next_seed, jobs, patience):
        outcomes[verdict.outcome] += 1
        features.update(verdict.features if verdict.outcome.is_judged else ())
        if is_verbose or verdict.outcome.rank >= Outcome.PLAIN_WRONG.rank:
            notes = f" ({', '.join(f.value for f in verdict.features)})" * bool(verdict.features)
            detail = f": {verdict.detail}" * bool(verdict.detail)
            print(f"seed {seed}: {verdict.outcome.value}{notes}{detail}", flush=True)
    print("; ".join(f"{outcomes[o]} {o.value}" for o in Outcome if outcomes[o]))
    if features:
        counts = "; ".join(f"{features[f]} {f.value}" for f in Feature)
        print(f"of the {judged()} compared: {counts}")
    return any(outcome.is_failure for outcome in outcomes)
