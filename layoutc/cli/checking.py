"""`layoutc check`."""

from __future__ import annotations

import argparse
import json
import os
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from layoutc.cli.files import read_source, write_output
from layoutc.cli.reporting import EXIT_ERROR, internal_fault
from layoutc.errors import Error, UsageError, printable
from layoutc.target import TritonVersion

if TYPE_CHECKING:
    from layoutc.checks.inspection import Inspection

_SHOWN_OF_A_FOLDER = 10
_MOST_ERRORS = 5


def add_to(add_command: Callable[..., argparse.ArgumentParser]) -> None:
    summary = "find costly conversions, needless copies, bank conflicts and memory over budget"
    parser = add_command("check", help=summary, description=summary)
    add = parser.add_argument
    inputs = "TTGIR, a log of dumps, or a folder such as Triton's cache; - for stdin"
    add("files", nargs="+", metavar="PATH", help=inputs)
    add("--json", action="store_true", help="print JSON, for scripts")
    add("--strict", action="store_true", help="exit with 1 if there is any finding")
    add("--all", action="store_true", help="also list the conversions that are an ordinary price")
    top = f"list only the N costliest (default: all, but {_SHOWN_OF_A_FOLDER} of a folder)"
    add("--top", type=int, metavar="N", help=top)
    add("--triton-version", default="3.9", metavar="X.Y", help="if the text does not show its own")
    parser.set_defaults(command=_check)


def _check(arguments: argparse.Namespace) -> int:
    from layoutc.checks.summary import Summary

    if arguments.top is not None and arguments.top < 0:
        raise UsageError(f"--top takes a count of findings, not {arguments.top}")
    reading = _Reading(TritonVersion.parse(arguments.triton_version))
    reading.read(arguments.files)
    summary, most = Summary.of(reading.inspections, arguments.all), arguments.top
    if not reading.has_folder:
        listed = [finding.as_json() for finding in summary.findings[:most]]
        text = json.dumps(listed, indent=2) if arguments.json else summary.listing(most)
    elif arguments.json:
        errors = [_headline(error) for error in reading.errors]
        left_out = {"errors": errors, "older_tritons": reading.older}
        text = json.dumps(summary.as_json(most) | left_out, indent=2)
    else:
        text = summary.text(_SHOWN_OF_A_FOLDER if most is None else most)
    write_output("-", text + "\n")
    return EXIT_ERROR if reading.errors or (summary.faults and arguments.strict) else 0


def _headline(error: Error) -> str:
    place = error.location or "layoutc"
    return printable(f"{place}: error: {error.message}")


class _Reading:
    """A bad file that was named ends the run. One in a folder does not."""

    def __init__(self, version: TritonVersion) -> None:
        self.version = version
        self.inspections: list[Inspection] = []
        self.errors: list[Error] = []
        self.older: Counter[str] = Counter()
        self.damaged: list[str] = []
        self.has_folder = False
        self._seen: set[str] = set()

    def read(self, paths: Sequence[str]) -> None:
        folders = [path for path in paths if path != "-" and os.path.isdir(path)]
        self.has_folder = bool(folders)
        for path in paths:
            if path not in folders:
                self._read_file(path, is_named=True)
        for folder in folders:
            self._read_folder(folder)
        self._tell_what_is_left_out()
        if not self.inspections:
            names = ", ".join(f"'{printable(path)}'" for path in paths)
            raise Error(f"found no TTGIR that it can check in {names}")

    def _read_folder(self, folder: str) -> None:
        from layoutc.cli.caches import ttgir_files

        for path in ttgir_files(folder, self.errors.append):
            try:
                self._read_file(path, is_named=False)
            except Error as error:
                self.errors.append(error)
            except Exception as fault:
                self.errors.append(internal_fault(fault, f" on '{path}'"))

    def _read_file(self, path: str, is_named: bool) -> None:
        from layoutc.checks.inspection import compilations_in, inspect
        from layoutc.cli.caches import OldTriton, compilations_at

        if (real := os.path.realpath(path)) in self._seen:
            return
        self._seen.add(real)
        try:
            found = compilations_at(path, self.version, self.damaged.append)
        except OldTriton as old:
            if not is_named:
                self.older[old.message] += 1
                return
            found = compilations_in(read_source(path), self.version)
        self.inspections += [inspect(each) for each in found]

    def _tell_what_is_left_out(self) -> None:
        lines = [_headline(error) for error in self.errors[:_MOST_ERRORS]]
        if len(self.errors) > _MOST_ERRORS:
            lines.append(f"layoutc: {len(self.errors)} files in all could not be checked")
        if self.damaged:
            more = f" and {len(self.damaged) - 1} more" if self.damaged[1:] else ""
            unused = f"'{printable(self.damaged[0])}'{more} gave no version and count of bytes"
            lines.append(f"layoutc: note: {unused}, so the IR was checked alone")
        for version, count in self.older.items():
            older = f"Triton {printable(version)} is not 3.6 or later"
            lines.append(f"layoutc: note: passed over {count} of the files, as {older}")
        gaps = Counter(reason for each in self.inspections for reason in each.gaps)
        for reason, count in gaps.most_common(_MOST_ERRORS):
            ops = "1 conversion was" if count == 1 else f"{count} conversions were"
            lines.append(printable(f"layoutc: note: {ops} not priced: {reason}"))
        sys.stderr.write("".join(f"{line}\n" for line in lines))
