"""Compiles every entry, checks its results, and races each contender's best configuration."""

from __future__ import annotations

import multiprocessing
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from multiprocessing.connection import wait
from typing import Any

import torch
from triton.runtime.errors import OutOfResources

from benchmarks.hopper.model import STOCK, Config, Contender, Data, Maker, Workload
from benchmarks.timing import Timer, race
from layoutc.bridge.tuning.stopwatch import finishes_within

Entry = tuple[Workload, Contender, Config]
Failures = dict[str, str]
"""The entries that are not to be run, each with the reason."""
_FINALISTS = 2
_PATIENCE_SECONDS = 3


class GpuLost(Exception):
    """After an entry that hangs or faults, the process cannot use the GPU again."""

    def __init__(self, entry: Entry, outcome: str) -> None:
        self.failures = {_key(entry): outcome}


def _key(entry: Entry) -> str:
    workload, contender, config = entry
    types = [getattr(value, "dtype", None) for value in vars(workload.data(Maker("meta"))).values()]
    return repr((workload.kernel.__name__, types, contender.name, config))


def _compile_quietly(entry: Entry) -> None:
    for stream in 1, 2:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    entry[0].compile(*entry[1:])


def compile_all(entries: Iterable[Entry]) -> Failures:
    """Fills Triton's cache, with a process for each entry, since Triton may abort."""
    keyed = {_key(entry): entry for entry in entries}
    # Triton's specializer for Hopper takes only kernels of four warps.
    failures = {
        key: "skips"
        for key, (_, contender, config) in keyed.items()
        if contender is STOCK and config["num_warps"] != 4
    }
    waiting = [item for item in keyed.items() if item[0] not in failures]
    running: dict[Any, tuple[str, Any]] = {}
    while waiting or running:
        while waiting and len(running) < len(os.sched_getaffinity(0)):
            key, entry = waiting.pop()
            process = multiprocessing.get_context("fork").Process(
                target=_compile_quietly, args=(entry,)
            )
            process.start()
            running[process.sentinel] = key, process
        for key, process in map(running.pop, wait(list(running))):
            process.join()
            if process.exitcode != 0:
                failures[key] = "fails"
    return failures


@dataclass
class Trial:
    contender: str
    config: Config | None
    outcome: str
    """`ok`, or why it was not timed."""
    microseconds: float = float("inf")
    is_specialized: bool = False
    spills: int = 0

    @property
    def rank(self) -> tuple[float, bool]:
        """Where nothing ran, a failure says more than a skip."""
        return self.microseconds, self.outcome == "skips"


def _is_right(data: Data, expected: dict[str, Any]) -> bool:
    """Within the rounding of each result's type, relative to its largest element."""
    for name, wanted in expected.items():
        got = getattr(data, name)
        tolerance = {torch.bfloat16: 1e-2, torch.float8_e4m3fn: 7e-2, torch.int32: 0}.get(
            got.dtype, 4e-3
        )
        if not (got.float() - wanted).abs().max() <= tolerance * wanted.abs().max():
            return False
    return True


def _launch_warily(entry: Entry, launch: Callable[[], object]) -> None:
    torch.cuda.synchronize()
    try:
        launch()
        if not finishes_within(_PATIENCE_SECONDS):
            raise GpuLost(entry, "hangs")
    except RuntimeError as fault:
        raise GpuLost(entry, "faults") from fault


def _try(entry: Entry, data: Data, expected: dict[str, Any]) -> tuple[Trial, Timer | None]:
    workload, contender, config = entry
    compiled = workload.compile(contender, config)
    trial = Trial(contender.name, config, "ok")
    trial.is_specialized = compiled.metadata.num_warps != config["num_warps"]
    if contender is STOCK and not trial.is_specialized:
        return Trial(contender.name, config, "skips"), None
    try:
        launch = workload.launcher(compiled, config, data)
    except OutOfResources:
        return Trial(contender.name, config, "too large"), None
    for name in expected:
        getattr(data, name).zero_()
    _launch_warily(entry, launch)
    if not _is_right(data, expected):
        return Trial(contender.name, config, "wrong"), None
    timer = Timer(launch)
    trial.microseconds, trial.spills = timer.microseconds(), compiled.n_spills
    return trial, timer


def hold(
    workload: Workload, contenders: Sequence[Contender], failures: Failures, rounds: int
) -> tuple[dict[str, Trial], list[Trial]]:
    """Returns each contender's best trial, with its time in the race, and all the first trials."""
    torch.manual_seed(0)
    data = workload.data(Maker("cuda"))
    expected = {name: tensor.float() for name, tensor in workload.expected(data).items()}
    trials, finalists = [], []
    for contender in contenders:
        entries = [(workload, contender, config) for config in workload.configs]
        tried = [
            (Trial(contender.name, entry[2], reason), None)
            if (reason := failures.get(_key(entry)))
            else _try(entry, data, expected)
            for entry in entries
        ]
        trials += [trial for trial, _ in tried]
        finalists += sorted(tried, key=lambda pair: pair[0].rank)[:_FINALISTS]
    for name, rival in workload.rivals.items():
        finalists.append((Trial(name, None, "ok"), Timer(rival(data))))
    times = race({index: timer for index, (_, timer) in enumerate(finalists) if timer}, rounds)
    best: dict[str, Trial] = {}
    for index, (trial, _) in enumerate(finalists):
        raced = Trial(**vars(trial) | {"microseconds": times.get(index, float("inf"))})
        best[trial.contender] = min(best.get(trial.contender, raced), raced, key=lambda t: t.rank)
    return best, trials
