"""`layoutc`: one subcommand for each job."""

from __future__ import annotations

from collections.abc import Sequence

import layoutc
from layoutc.cli import compiling
from layoutc.cli.reporting import ArgumentParser, guarded

PROGRAM = "layoutc"


def _run(argv: Sequence[str] | None) -> int:
    parser = ArgumentParser(prog=PROGRAM, description=layoutc.__doc__, allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"{PROGRAM} {layoutc.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    compiling.add_to(commands.add_parser)
    arguments = parser.parse_args(argv)
    status: int = arguments.command(arguments)
    return status


def main(argv: Sequence[str] | None = None) -> int:
    return guarded(PROGRAM, lambda: _run(argv))
