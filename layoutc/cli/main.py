"""`layoutc`: one subcommand for each job."""

from __future__ import annotations

from collections.abc import Sequence

import layoutc
from layoutc.cli import checking, compiling, layouts, programs, running, sanitizing
from layoutc.cli.reporting import ArgumentParser, guarded

PROGRAM = "layoutc"


def _run(argv: Sequence[str] | None) -> int:
    parser = ArgumentParser(prog=PROGRAM, description=layoutc.__doc__, allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"{PROGRAM} {layoutc.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in programs, sanitizing, compiling, layouts, checking, running:
        module.add_to(commands.add_parser)
    # argparse takes a list of positional arguments only in one piece; flags may stand among them.
    arguments, rest = parser.parse_known_args(argv)
    if rest and (
        not hasattr(arguments, "arguments") or any(word.startswith("--") for word in rest)
    ):
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    if rest:
        arguments.arguments += rest
    status: int = arguments.command(arguments)
    return status


def main(argv: Sequence[str] | None = None) -> int:
    return guarded(PROGRAM, lambda: _run(argv))
