"""Holds the contests on the chosen works, as many at a time as there are cores."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic

from benchmarks.libraries import report, stand_ins
from benchmarks.libraries.contest import Rules, hold
from benchmarks.libraries.model import GROUPS, PLAIN, TUNED, VENDOR, Contender, Work
from benchmarks.libraries.wheels import FILES, folder_of
from benchmarks.libraries.workers import Failure, run_all


def measure(
    works: Sequence[Work],
    contenders: Sequence[Contender],
    cache: Path,
    *,
    rounds: int,
    timeout: float,
    dump: Path | None,
    tune: Path | None,
) -> report.Results:
    """This process must not have used the GPU, since its forks then could not."""
    stand_ins.install([folder_of(cache, pin) for pin in FILES])
    names = [
        PLAIN.name,
        *(contender.name for contender in contenders),
        *[TUNED] * bool(tune),
        VENDOR,
    ]
    rows: dict[str, report.Row] = {
        work.name: {"name": work.name, "group": work.group, "failure": None, "trials": []}
        for work in sorted(works, key=lambda work: GROUPS.index(work.group))
    }
    machine, start = "No work was timed", monotonic()
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        rules = Rules(contenders, rounds, Path(scratch), dump, tune)
        jobs = {work.name: partial(hold, work, rules) for work in works}
        for name, result in run_all(jobs, len(os.sched_getaffinity(0)), timeout):
            if isinstance(result, Failure):
                rows[name]["failure"] = result.reason
            else:
                machine, trials = result
                rows[name]["trials"] = list(map(asdict, trials))
            line = report.progress(rows[name], names)
            print(f"[{monotonic() - start:3.0f} s] {line}", file=sys.stderr, flush=True)
    return {"machine": machine, "contenders": names, "rows": list(rows.values())}
