"""Runs Triton in a child process: on bad IR it may abort, and it prints pages when it fails."""

from __future__ import annotations

import faulthandler
import os
import re
import sys
import tempfile
import warnings
from collections.abc import Callable
from multiprocessing.connection import Connection, Pipe
from typing import NoReturn, TypeVar

from layoutc.errors import Error, UsageError

T = TypeVar("T")

_DIAGNOSTIC = re.compile(r"^.*(?:error:|Assertion|LLVM ERROR|UNREACHABLE).*$", re.MULTILINE)


def isolated(job: Callable[[], T]) -> T:
    """Returns what `job` returns. If it fails, the error quotes Triton's first complaint."""
    if not hasattr(os, "fork"):
        return job()
    receiver, sender = Pipe(duplex=False)
    with tempfile.TemporaryFile() as log, receiver:
        # A worker of `multiprocessing` may not start a `Process` of its own.
        with sender, warnings.catch_warnings():
            warnings.simplefilter(
                "ignore", DeprecationWarning
            )  # Of threads, which it does not use.
            child = os.fork() or _serve(job, sender, log.fileno())
        try:
            outcome: T | Exception = receiver.recv()
        except EOFError:
            outcome = Error("Triton crashed")
        os.waitpid(child, 0)
        log.seek(0)
        printed = log.read().decode(errors="replace")
    if not isinstance(outcome, Exception):
        sys.stderr.write(printed)
        return outcome
    complaint = _DIAGNOSTIC.search(printed)
    if complaint and isinstance(outcome, Error) and not isinstance(outcome, UsageError):
        raise Error(f"{outcome.message}\n  {complaint[0].strip()[:500]}", outcome.location)
    raise outcome


def _serve(job: Callable[[], object], sender: Connection, log: int) -> NoReturn:
    try:
        faulthandler.disable()
        os.dup2(log, 1)
        os.dup2(log, 2)
        warnings.filterwarnings("ignore", module="triton")
        try:
            outcome = job()
        except Exception as fault:
            outcome = fault
        sender.send(outcome)
    finally:
        os._exit(0)
