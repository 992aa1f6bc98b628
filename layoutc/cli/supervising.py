"""Runs a command as a child that is, as far as can be, in this process's place."""

from __future__ import annotations

import ctypes
import os
import resource
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from subprocess import DEVNULL, PIPE
from typing import Any

from layoutc.errors import UsageError, printable

NOT_FOUND, NOT_EXECUTABLE = 127, 126
"""As a shell has them."""
_OUR_OWN = "SIGKILL SIGSTOP SIGTTIN SIGTTOU SIGPIPE SIGSEGV SIGBUS SIGFPE SIGILL".split()
"""All other signals are passed on."""
_HARMLESS_TWICE = "SIGTSTP SIGCONT SIGWINCH SIGURG".split()
_SET_PARENT_DEATH_SIGNAL = 1
_IDLE = "import os, signal; signal.signal(signal.SIGINT, signal.SIG_DFL); os.read(0, 1)"
_SECONDS_BETWEEN_CALLS = 0.2
_SECONDS_BETWEEN_MEMBERS = 0.05
"""A sender such as `timeout` or systemd signals one process after the other."""


class NotStarted(UsageError):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class _Witness:
    """An idle process in our group. If a signal ends it, the whole group has had that signal."""

    def __init__(self, prepare: Callable[[], None]) -> None:
        def prepare_to_die() -> None:
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            prepare()

        command = sys.executable, "-I", "-S", "-c", _IDLE
        self._start = partial(
            subprocess.Popen,
            command,
            stdin=PIPE,
            stdout=DEVNULL,
            stderr=DEVNULL,
            preexec_fn=prepare_to_die,
        )
        self._process = self._start()

    def has_had(self, number: int) -> bool:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_SECONDS_BETWEEN_MEMBERS)
        self.end()  # Even if it lives: were it to die later, it would seem to be of the next signal.
        ended, self._process = self._process, self._start()
        return ended.returncode == -number

    def end(self) -> None:
        with self._process:
            self._process.kill()


def run(
    command: Sequence[str],
    environment: Mapping[str, str],
    meanwhile: Callable[[], object] | None = None,
) -> int:
    """Returns its status, or minus the signal that ended it. Signals stay blocked here.

    It gets every open file, and stays in our process group, so that job control works as ever.
    `meanwhile` is called several times a second.
    """
    if sys.platform != "linux":
        raise UsageError("this needs Linux, as Triton does")
    awaited = signal.valid_signals() - {signal.Signals[name] for name in _OUR_OWN}
    on_child = signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # Ignored, it would hide the status.
    mask, prctl = signal.pthread_sigmask(signal.SIG_BLOCK, awaited), ctypes.CDLL(None).prctl

    def prepare() -> None:
        prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)  # That one we cannot catch and pass on.
        signal.signal(signal.SIGCHLD, on_child)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    witness = _Witness(prepare)
    try:
        child = _start(command, environment, prepare)
        while child.poll() is None:
            if (number := _next_signal(awaited, meanwhile)) != signal.SIGCHLD:
                _relay(number, child, witness)
        return child.returncode
    finally:
        witness.end()


def _next_signal(awaited: set[Any], meanwhile: Callable[[], object] | None) -> int:
    if meanwhile is None:
        return signal.sigwait(awaited)
    while (arrived := signal.sigtimedwait(awaited, _SECONDS_BETWEEN_CALLS)) is None:
        meanwhile()
    return arrived.si_signo


def _start(
    command: Sequence[str], environment: Mapping[str, str], prepare: Callable[[], None]
) -> subprocess.Popen[bytes]:
    try:
        return subprocess.Popen(command, env=environment, close_fds=False, preexec_fn=prepare)
    except OSError as error:
        status = NOT_FOUND if isinstance(error, FileNotFoundError) else NOT_EXECUTABLE
        message = printable(f"cannot run '{command[0]}': {error.strerror}")
        raise NotStarted(message, status) from None


def _relay(number: int, child: subprocess.Popen[bytes], witness: _Witness) -> None:
    """A second interrupt would break into the handling of the first, such as saving a checkpoint."""
    is_harmless = any(number == signal.Signals[name] for name in _HARMLESS_TWICE)
    is_for_all = not is_harmless and witness.has_had(number)
    if is_for_all:
        signal.sigtimedwait([number], 0)  # `timeout` signals its child, and then the group.
    if not is_for_all or os.getpgid(child.pid) != os.getpgrp():
        child.send_signal(number)
    if number == signal.SIGTSTP:
        _take(number)


def _take(number: int) -> None:
    """Lets a signal do to this process what it does by default."""
    if number != signal.SIGKILL:
        signal.signal(number, signal.SIG_DFL)
    mask = signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
    signal.raise_signal(number)
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def pass_on(status: int) -> int:
    """If a signal has ended the child, it ends this process too. A container's first cannot do that."""
    if status >= 0:
        return status
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    _take(-status)
    return 128 - status
