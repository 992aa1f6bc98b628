"""`layoutc check`."""

from __future__ import annotations

import argparse
import json
from collections.abc import Callable

from layoutc.cli.files import read_source, write_output
from layoutc.cli.reporting import EXIT_ERROR
from layoutc.target import TritonVersion


def add_to(add_command: Callable[..., argparse.ArgumentParser]) -> None:
    summary = "find needless copies and conversions, bank conflicts and memory over budget"
    parser = add_command("check", help=summary, description=summary)
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE", help="TTGIR, or a log of dumps; - for stdin")
    add("--json", action="store_true", help="print a list of objects, for scripts")
    add("--strict", action="store_true", help="exit with 1 if there is any finding")
    add("--triton-version", default="3.9", metavar="X.Y", help="if the text does not show its own")
    parser.set_defaults(command=_check)


def _check(arguments: argparse.Namespace) -> int:
    from layoutc.checks.inspection import inspect_source

    version = TritonVersion.parse(arguments.triton_version)
    found = [f for path in arguments.files for f in inspect_source(read_source(path), version)]
    if arguments.json:
        write_output("-", json.dumps([finding.as_json() for finding in found], indent=2) + "\n")
    else:
        write_output("-", "".join(f"{finding}\n" for finding in found) or "no findings\n")
    return EXIT_ERROR if found and arguments.strict else 0
