"""Runs jobs in a process each: all prepare side by side, and each then has the machine to itself."""

from __future__ import annotations

import multiprocessing
import os
import signal
import traceback
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from time import monotonic
from typing import Any, NoReturn


@dataclass(frozen=True)
class Failure:
    reason: str


class Line:
    """A job's line to the process that started it."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def begin(self, phase: str) -> None:
        """Names what is to blame if the job now dies."""
        self._connection.send(("phase", phase))

    def take_turn(self) -> None:
        """Returns once all other jobs are paused. They stay so until this one ends."""
        self._connection.send(("turn", None))
        self._connection.recv()

    def end(self, result: object) -> NoReturn:
        self._connection.send(("result", result))
        os._exit(0)  # An orderly exit would wait for a kernel that hangs.


Job = Callable[[Line], object]


def summary_of(error: Exception) -> str:
    """Also prints its traceback."""
    traceback.print_exception(error)
    first, *_ = f"{type(error).__name__}: {error}".splitlines()
    return first[:200]


def _run(job: Job, connection: Connection) -> None:
    line = Line(connection)
    try:
        line.end(job(line))
    except Exception as error:
        line.end(Failure(summary_of(error)))


class _Worker:
    def __init__(self, name: str, job: Job, seconds: float) -> None:
        self.name, self.deadline, self.phase = name, monotonic() + seconds, "start"
        self.result: Any = None
        self.is_done = self.wants_turn = False
        self.connection, theirs = multiprocessing.Pipe()
        self._process = multiprocessing.get_context("fork").Process(target=_run, args=(job, theirs))
        self._process.start()
        theirs.close()

    def listen(self) -> None:
        """Takes the next message, or waits for one until the deadline."""
        if not self.connection.poll(max(0, self.deadline - monotonic())):
            self._end(Failure("timed out"))
            return
        try:
            kind, content = self.connection.recv()
        except (EOFError, ConnectionResetError):
            self._process.join()
            kind, content = "result", Failure(f"died with status {self._process.exitcode}")
        if kind == "result":
            self._end(content)
        elif kind == "phase":
            self.phase = content
        else:
            self.wants_turn = True

    def _end(self, result: object) -> None:
        if isinstance(result, Failure):
            result = Failure(f"{self.phase}: {result.reason}")
        self.result, self.is_done = result, True

    def send(self, number: signal.Signals) -> None:
        if self._process.pid and self._process.is_alive():
            os.kill(self._process.pid, number)

    def kill(self) -> None:
        """Returns once it has given back all that it held."""
        self._process.kill()
        self._process.join()


def _give_turn(worker: _Worker, others: list[_Worker]) -> None:
    start = monotonic()
    for other in others:
        other.send(signal.SIGSTOP)
    worker.connection.send(None)
    while not worker.is_done:
        worker.listen()
    for other in others:
        other.deadline += monotonic() - start
        other.send(signal.SIGCONT)


def run_all(jobs: Mapping[str, Job], at_once: int, seconds: float) -> Iterator[tuple[str, Any]]:
    """Yields each job's name as it ends, with its result or a `Failure`.

    A job may take so many seconds, not counting those for which it is paused.
    """
    waiting, running = list(jobs.items()), list[_Worker]()
    try:
        while waiting or running:
            while waiting and len(running) < at_once:
                running.append(_Worker(*waiting.pop(0), seconds))
            worker = min(running, key=lambda worker: worker.deadline)
            ready = wait([w.connection for w in running], max(0, worker.deadline - monotonic()))
            worker = next((w for w in running if w.connection in ready), worker)
            worker.listen()
            if worker.wants_turn:
                _give_turn(worker, [other for other in running if other is not worker])
            if worker.is_done:
                worker.kill()
                running.remove(worker)
                yield worker.name, worker.result
    finally:
        for worker in running:
            worker.kill()
