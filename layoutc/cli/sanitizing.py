"""`layoutc sanitize`."""

from __future__ import annotations

import argparse
import json
import os
import re
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from time import monotonic
from typing import BinaryIO

from layoutc.cli import programs
from layoutc.cli.files import check_writable, write_output
from layoutc.cli.reporting import EXIT_ERROR
from layoutc.errors import UsageError, counted, printable
from layoutc.records.findings import (
    CHIPS,
    USUAL_CONFIGS,
    Finding,
    Launched,
    Options,
    Progress,
    Summary,
    read_record,
)

_SECONDS_TO_PROGRESS, _MOST_SECONDS_IN_A_LOG = 5, 120


def add_to(add_command: Callable[..., argparse.ArgumentParser]) -> None:
    summary = "run a program on a virtual GPU, and report the races and faults in its kernels"
    parser = add_command("sanitize", help=summary, description=summary, allow_abbrev=False)
    parser.usage = "%(prog)s [OPTION...] -- COMMAND..."
    add = parser.add_argument
    add("--target", choices=CHIPS, default=CHIPS[0], help="the chip (default: %(default)s)")
    add("--hook", action="store_true", help="check layoutc's code, as under `layoutc exec`")
    add("--max-programs", type=_most, metavar="N", help="run at most N programs of each launch")
    add(
        "--max-configs",
        type=_most,
        default=USUAL_CONFIGS,
        metavar="N|all",
        help="run at most N of an autotuner's configs (default: %(default)s)",
    )
    add("--seed", type=int, default=0, metavar="N", help="pick another interleaving")
    add("--report", metavar="FILE", help="also write the findings and the summary as JSON")
    add(
        "program", nargs=argparse.REMAINDER, metavar="COMMAND", help="the program and its arguments"
    )
    parser.set_defaults(command=_sanitize)


def _most(text: str) -> int | None:
    if text == "all":
        return None
    if not (text.isascii() and text.isdigit() and int(text)):
        raise argparse.ArgumentTypeError(f"expected a number from 1 on, or 'all', not {text!r}")
    return int(text)


class _Follower:
    """Reads the records as the program's processes write them, and shows what is new.

    Nothing goes through their own streams, which the program may capture.
    """

    def __init__(self, records: BinaryIO) -> None:
        self.summary = Summary()
        self._records, self._rest = records, b""
        self._latest: Launched | Progress | None = None
        self._start = self._last_shown = monotonic()
        self._patience = _SECONDS_TO_PROGRESS

    def read(self) -> None:
        *lines, self._rest = (self._rest + self._records.read()).split(b"\n")
        for record in map(read_record, lines):
            if self.summary.add(record) and isinstance(record, Finding):
                _say(record.text)
            elif isinstance(record, Launched | Progress):
                self._latest = record

    def follow(self) -> None:
        self.read()
        if self._latest and monotonic() - self._last_shown > self._patience:
            _say(f"layoutc: {self._progress(self._latest)}")
            self._last_shown = monotonic()
            if isinstance(self._latest, Launched):  # Else one program may be taking long.
                self._latest = None
            if not sys.stderr.isatty():
                self._patience = min(2 * self._patience, _MOST_SECONDS_IN_A_LOG)

    def _progress(self, latest: Launched | Progress) -> str:
        launches = counted(self.summary.total("launches"), "launch")
        done = f"{monotonic() - self._start:.0f} s, {launches} done"
        if isinstance(latest, Launched):
            return f"{done}, the last of '{latest.kernel}'"
        return f"{done}, and {latest.done} of {latest.total} programs of '{latest.kernel}'"


def _say(text: str) -> None:
    """Paths within the current folder are shown from there."""
    with suppress(OSError):
        text = re.sub(rf"(?<!\S){re.escape(os.getcwd())}/", "", text)
    programs.say("\n".join(map(printable, text.split("\n"))))


def _sanitize(arguments: argparse.Namespace) -> int:
    from layoutc.cli import supervising
    from layoutc.records import Report
    from layoutc.records.journal import read_folder
    from layoutc.records.settings import Run, Settings, environment_for_sanitizer
    from layoutc.records.tables import render

    command = programs.command_in(arguments)
    bounds = arguments.max_programs, arguments.max_configs
    options = Options(arguments.target, arguments.seed, *bounds, raises_races=False)
    if arguments.report is not None:
        check_writable(arguments.report)
    with tempfile.TemporaryDirectory(prefix="layoutc-", ignore_cleanup_errors=True) as folder:
        hook, path = Run(Settings(), folder), Path(folder, "findings")
        environment = hook.environment() if arguments.hook else dict(os.environ)
        environment |= environment_for_sanitizer(options, str(path))
        path.touch()
        with path.open("rb") as records:
            follower = _Follower(records)
            try:
                status = supervising.run(command, environment, follower.follow)
            except supervising.NotStarted as error:
                _say(f"layoutc: {error}")
                return error.status
            follower.read()
        if arguments.hook:
            report = Report.of(read_folder(folder), [], hook.settings)
            programs.say(render(report, programs.terminal_width()))
    _say(f"layoutc: {follower.summary}")
    status = EXIT_ERROR if follower.summary.findings else status
    if arguments.report is not None:
        _write_report(arguments.report, options, follower.summary, status)
    return supervising.pass_on(status)


def _write_report(path: str, options: Options, summary: Summary, status: int) -> None:
    """A status that tells of a failure counts for more than a report that cannot be written."""
    heading = {"format": "layoutc-findings", "version": 1, "target": options.target}
    try:
        write_output(path, json.dumps(heading | summary.as_json(), indent=1) + "\n")
    except (UsageError, BrokenPipeError) as error:
        if not status:
            raise
        _say(f"layoutc: {error}")
