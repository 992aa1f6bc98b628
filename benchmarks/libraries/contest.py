"""Holds the contest on one work, in a process of its own: compiles, checks, and then times."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import triton
from torch import Tensor

import layoutc
from benchmarks.libraries.kernels import compiling_as
from benchmarks.libraries.model import (
    PLAIN,
    TUNED,
    VENDOR,
    Call,
    Contender,
    Setup,
    Tile,
    Trial,
    Work,
)
from benchmarks.libraries.workers import Failure, Line, summary_of
from benchmarks.timing import Timer, race, side_stream
from layoutc.bridge.tuning.stopwatch import finishes_within

_PATIENCE_SECONDS = 5
TOLERANCE = 2e-2
"""A few roundings to bfloat16."""


def _tensors(result: Any) -> list[Tensor]:
    return [result.detach()] if isinstance(result, Tensor) else [part.detach() for part in result]


def difference(results: Sequence[Tensor], expected: Sequence[Tensor]) -> float:
    """Relative: that of the worst element, or twice that in the norm, which rounding moves less.

    It is infinite for a NaN, and where only zeros are expected.
    """
    errors = []
    for result, wanted in zip(results, expected, strict=True):
        wanted = wanted.float()
        error = result.reshape(wanted.shape) - wanted
        errors += [2 * error.norm() / wanted.norm(), error.abs().max() / wanted.abs().max()]
    return float(torch.stack(errors).nan_to_num(torch.inf, torch.inf).max())


@dataclass(frozen=True)
class Rules:
    contenders: Sequence[Contender]
    """Beside plain Triton and the vendor."""
    rounds: int
    scratch: Path
    dump: Path | None
    decisions: Path | None
    """With a file for them, a contender follows what a tuner decides."""


class _Contest:
    def __init__(self, work: Work, rules: Rules, line: Line) -> None:
        self._name, self._rules, self._line = work.name, rules, line
        line.begin("setting up")
        self._setup: Setup = work.set_up()
        self.trials: list[Trial] = []
        self.timers: dict[int, Timer] = {}
        self._plain: list[list[Tensor]] = []

    def _results_of(self, call: Call) -> list[Tensor]:
        """A first result is spoilt, since the second may well get its memory."""
        for tensor in self._awaited(call):
            tensor.fill_(torch.nan)
        del tensor
        return [tensor.clone() for tensor in self._awaited(call)]

    def _awaited(self, call: Call) -> list[Tensor]:
        result = call()
        if not finishes_within(_PATIENCE_SECONDS):
            self._line.end(Failure("hangs"))
        return _tensors(result)

    def _admit(self, trial: Trial, call: Call) -> None:
        self.timers[len(self.trials)] = Timer(call)
        self.trials.append(trial)

    def enter(self, contender: Contender, index: int, expected: list[Tensor]) -> list[Tensor]:
        """Returns its results. Those of plain Triton are only checked to be numbers."""
        tile = self._setup.tiles[index]
        self._line.begin(contender.name)
        trial = Trial(contender.name, dict(tile))
        with compiling_as(contender) as kernels:
            call = self._setup.bind(tile)
            results = self._results_of(call)
            trial.difference = difference(results, expected or results)
            if trial.difference > TOLERANCE:
                trial.failure = f"wrong by {trial.difference:.2g}"
            self._admit(trial, call)
        trial.kernels = [kernel.facts() for kernel in kernels]
        if self._rules.dump:
            for kernel in kernels:
                kernel.dump(self._rules.dump, f"{self._name}.{index}.{contender.name}")
        return results

    def enter_vendor(self, call: Call, plain: list[Tensor]) -> None:
        self._line.begin(VENDOR)
        trial = Trial(VENDOR, {})
        if self._setup.is_vendor_same:
            trial.difference = difference(_tensors(call()), plain)
            if trial.difference > TOLERANCE:
                trial.failure = f"differs from plain Triton by {trial.difference:.2g}"
        self._admit(trial, call)

    @contextmanager
    def _may_fail(self, contender: str, tile: Tile) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.trials.append(Trial(contender, dict(tile), summary_of(error)))
            torch.cuda.synchronize()  # After a fault this raises, and ends the contest.

    def prepare(self) -> None:
        for index, tile in enumerate(self._setup.tiles):
            plain = self.enter(PLAIN, index, [])
            self._plain.append(plain)
            for contender in self._rules.contenders:
                with self._may_fail(contender.name, tile):
                    self.enter(contender, index, plain)
        if self._setup.vendor:
            with self._may_fail(VENDOR, {}):
                self.enter_vendor(self._setup.vendor, plain)

    def tune(self, decisions: Path) -> None:
        """The results of these first launches must be right too."""
        self._line.begin("tuning")
        for tile, plain in zip(self._setup.tiles, self._plain, strict=True):
            with self._may_fail(TUNED, tile), layoutc.tune(decisions):
                wrong = difference(_tensors(self._setup.bind(tile)()), plain)
                if wrong > TOLERANCE:
                    raise ValueError(f"wrong by {wrong:.2g} under the tuner")

    def enter_tuned(self, decisions: Path) -> None:
        self.tune(decisions)
        contender = Contender(TUNED, {"loops": "auto", "decisions": decisions})
        for index, tile in enumerate(self._setup.tiles):
            with self._may_fail(TUNED, tile):
                self.enter(contender, index, self._plain[index])


def hold(work: Work, rules: Rules, line: Line) -> tuple[str, list[Trial]]:
    """Returns the machine's name, and a trial for each contender and tile."""
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(rules.scratch / work.name)
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"  # Else it compiles out of sight.
    warnings.simplefilter("ignore")
    torch.manual_seed(0)
    # A backward pass runs on the stream of its forward pass, and must run on that of its graph.
    torch.cuda.set_stream(side_stream())
    contest = _Contest(work, rules, line)
    contest.prepare()
    if rules.decisions:  # Its times are worthless on a busy GPU, but it compiles every plan.
        contest.tune(rules.scratch / f"{work.name}.json")
    line.take_turn()
    if rules.decisions:
        contest.enter_tuned(rules.decisions)
    line.begin("timing")
    for index, time in race(contest.timers, rules.rounds).items():
        contest.trials[index].microseconds = time
    versions = f"Triton {triton.__version__}, torch {torch.__version__}"
    return f"{torch.cuda.get_device_name()}, {versions}", contest.trials
