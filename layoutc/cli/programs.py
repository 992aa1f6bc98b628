"""`layoutc exec` and `layoutc tune`."""

from __future__ import annotations

import argparse
import json
import os
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from layoutc.cli.files import check_outputs, check_writable, write_output
from layoutc.errors import UsageError
from layoutc.passmanager.pipeline import DEFAULT_PIPELINE

if TYPE_CHECKING:
    from layoutc.records.settings import Settings


def add_to(add_command: Callable[..., argparse.ArgumentParser]) -> None:
    summary = "run a program with layoutc on in each of its Python processes"
    parser = add_command("exec", help=summary, description=summary, allow_abbrev=False)
    parser.add_argument(
        "--decisions", metavar="FILE", help="follow what `layoutc tune` has decided"
    )
    _add_shared(parser)
    parser.set_defaults(command=lambda arguments: _run(_settings(arguments), arguments))

    summary = "run a program, measure each kernel's plans, and keep the fastest that is right"
    parser = add_command("tune", help=summary, description=summary, allow_abbrev=False)
    add = parser.add_argument
    add(
        "-o",
        "--output",
        dest="decisions",
        required=True,
        metavar="FILE",
        help="add decisions to it",
    )
    add("--reorder-sums", action="store_true", help="also try rewrites that reorder float sums")
    add("--plan", action="append", default=[], metavar="PIPELINE", help="also try this plan")
    _add_shared(parser)
    parser.set_defaults(command=_tune)


def _add_shared(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [OPTION...] -- COMMAND..."
    add = parser.add_argument
    add("--only", action="append", metavar="REGEX", help="take only kernels whose name has a match")
    add("--skip", action="append", metavar="REGEX", help="leave out kernels whose name has a match")
    add("--exact-floats", action="store_true", help="make no rewrite that changes a rounding")
    add("--report", metavar="FILE", help="also write the report as JSON")
    add("--pass-pipeline", default=DEFAULT_PIPELINE, metavar="PIPELINE", help="the hook's passes")
    add(
        "program", nargs=argparse.REMAINDER, metavar="COMMAND", help="the program and its arguments"
    )


def _settings(arguments: argparse.Namespace) -> Settings:
    from layoutc.records.settings import Settings

    given = arguments.only, arguments.skip, arguments.decisions, arguments.exact_floats
    return Settings.create(arguments.pass_pipeline, "auto", *given)


def _tune(arguments: argparse.Namespace) -> int:
    if arguments.decisions == "-":
        raise UsageError("decisions go to a file, which several processes add to")
    return _run(_settings(arguments).tuning(arguments.reorder_sums, arguments.plan), arguments)


def command_in(arguments: argparse.Namespace) -> list[str]:
    command: list[str] = arguments.program[arguments.program[:1] == ["--"] :]
    if not command:
        raise UsageError("give the command to run after '--', such as '-- python train.py'")
    return command


def _run(settings: Settings, arguments: argparse.Namespace) -> int:
    from layoutc.cli import supervising
    from layoutc.records import Report
    from layoutc.records.decisions import add_decisions
    from layoutc.records.journal import read_folder
    from layoutc.records.settings import Run
    from layoutc.records.tables import render

    command = command_in(arguments)
    settings.passes()
    if arguments.report is not None:
        check_outputs([arguments.report, *filter(None, [settings.decisions])])
        check_writable(arguments.report)
    decisions = settings.load_decisions()
    with tempfile.TemporaryDirectory(prefix="layoutc-", ignore_cleanup_errors=True) as folder:
        if settings.decisions and not settings.tunes:  # The file may change, or be a pipe.
            settings = replace(settings, decisions=os.path.join(folder, "decisions.json"))
            add_decisions(str(settings.decisions), decisions)
        try:
            status = supervising.run(command, Run(settings, folder).environment())
        except supervising.NotStarted as error:
            say(f"layoutc: {error}")
            return error.status
        report = Report.of(read_folder(folder), decisions, settings)
    say(render(report, terminal_width()))
    try:
        if arguments.report is not None:
            write_output(arguments.report, json.dumps(report.as_json(), indent=1) + "\n")
    except (UsageError, BrokenPipeError) as error:
        if not status:
            raise
        say(f"layoutc: {error}")
    return supervising.pass_on(status)


def terminal_width() -> int | None:
    with suppress(OSError):
        return os.get_terminal_size(sys.stderr.fileno()).columns
    return None


def say(text: str) -> None:
    """The reader may be gone, and the program's status counts for more. So no buffer is used."""
    with suppress(OSError), open(sys.stderr.fileno(), "wb", buffering=0, closefd=False) as stream:
        data = f"{text}\n".encode(sys.stderr.encoding, "backslashreplace")
        while data:
            data = data[stream.write(data) or 0 :]
