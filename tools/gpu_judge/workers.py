"""Judges kernels in processes of their own, and replaces any that hangs or dies."""

from __future__ import annotations

import multiprocessing
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from time import monotonic
from typing import Any

from tools.gpu_judge.verdicts import Outcome, Verdict

Judge = Callable[[int, Callable[[str], object]], Verdict]
"""Takes a seed, and a function that it tells the name of each phase."""
_SLOW_PHASE_SECONDS = 300


def _serve(judge: Judge, parent: Connection) -> None:
    while True:
        seed = parent.recv()
        try:
            parent.send(judge(seed, parent.send))
        except Exception as fault:  # After a fault on the GPU, the process cannot use it again.
            parent.send(RuntimeError(f"{type(fault).__name__}: {fault}".partition("\n")[0]))
            os._exit(1)


@dataclass
class _Worker:
    process: Any
    pipe: Connection
    seed: int = 0
    phase: str = ""
    deadline: float = 0.0

    def take(self, seed: int) -> None:
        self.seed = seed
        self.enter("starting", _SLOW_PHASE_SECONDS)
        self.pipe.send(seed)

    def enter(self, phase: str, seconds: float) -> None:
        self.phase, self.deadline = phase, monotonic() + seconds

    def give_up(self, outcome: Outcome, reason: str) -> Verdict:
        self.process.kill()
        self.process.join()
        is_ours = not self.phase.endswith("plainly")
        return Verdict(outcome if is_ours else Outcome.PLAIN_FAILS, f"while {self.phase}: {reason}")

    def hear(self, patience: float) -> Verdict | None:
        if not self.pipe.poll():
            is_late = monotonic() > self.deadline
            return self.give_up(Outcome.HANGS, "it timed out") if is_late else None
        try:
            news = self.pipe.recv()
        except (EOFError, ConnectionError):
            news = RuntimeError("the process died")
        if isinstance(news, str):
            self.enter(news, patience if news.startswith("running") else _SLOW_PHASE_SECONDS)
            return None
        return news if isinstance(news, Verdict) else self.give_up(Outcome.CRASHES, str(news))


def judge_all(
    judge: Judge, next_seed: Callable[[int], int | None], jobs: int, patience: float
) -> Iterator[tuple[int, Verdict]]:
    """`next_seed` is told how many are under way. A run may take `patience` seconds."""
    context = multiprocessing.get_context("fork")
    busy: list[_Worker] = []
    idle: list[_Worker] = []
    try:
        while True:
            while len(busy) < jobs and (seed := next_seed(len(busy))) is not None:
                if not idle:
                    ours, theirs = context.Pipe()
                    process = context.Process(target=_serve, args=(judge, theirs), daemon=True)
                    process.start()
                    theirs.close()
                    idle.append(_Worker(process, ours))
                busy.append(idle.pop())
                busy[-1].take(seed)
            if not busy:
                return
            wait([worker.pipe for worker in busy], min(w.deadline for w in busy) - monotonic())
            for worker in list(busy):
                if verdict := worker.hear(patience):
                    busy.remove(worker)
                    idle += [worker] if worker.process.is_alive() else []
                    yield worker.seed, verdict
    finally:
        for worker in busy + idle:
            worker.process.kill()
