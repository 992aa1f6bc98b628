"""A report as text."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from layoutc.errors import printable
from layoutc.records.decisions import TRITON_PLAN

if TYPE_CHECKING:
    from layoutc.records.journal import Timed
    from layoutc.records.report import Kernel, Report

_WIDEST_COLUMN = 56
"""A longer cell pushes the rest of its own row aside. Inductor's names have up to 200 characters."""
_OUTCOMES = {"left": "left to Triton"}
_KERNEL_HEADS = "result", "kernel", "source", "what was done, or why not", "what to change"
_TIME_HEADS = "share", "launches", "Triton, us", "now, us", "speed", "kernel", "sizes", "plan"
_NOTHING = (
    "no Triton kernel was compiled or loaded under the hook. It does not reach a Python that has "
    "another sitecustomize first on its path, nor one that outlives the command"
)


def render(report: Report, width: int | None = None) -> str:
    """Each kernel has one line, as suits a log, unless that is wider than a terminal's `width`."""
    lines, rows = [f"layoutc: {_summary(report.kernels)}"], list(map(_kernel_row, report.kernels))
    table = _table([_KERNEL_HEADS, *rows]) if rows else []
    if width and any(len(line) > width for line in table):
        table = [line for row in rows for line in _block(*row)]
    lines += table
    if report.timings:
        rows = [_time_row(report, timed) for timed in report.timings]
        lines += ["", *_table([_TIME_HEADS, *rows]), *_total(report.timings)]
    lines += [f"layoutc: {note}" for note in report.notes]
    return "\n".join(map(printable, lines))


def _table(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [min(max(map(len, column)), _WIDEST_COLUMN) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _block(result: str, name: str, source: str, reason: str, advice: str) -> list[str]:
    lines = [f"{name}  {source}", f"    {result}: {reason}"]
    return lines if advice == "-" else [*lines, f"    to change: {advice}"]


def _summary(kernels: list[Kernel]) -> str:
    counts = Counter(_OUTCOMES.get(kernel.outcome, kernel.outcome) for kernel in kernels)
    parts = ", ".join(f"{count} {outcome}" for outcome, count in counts.items())
    return parts or _NOTHING


def _short(file: str) -> str:
    """From the installed package on, or else from the current folder."""
    inside = file.rpartition(f"-packages{os.sep}")[2]
    with suppress(OSError):  # The program may have removed it.
        return inside.removeprefix(os.path.join(os.getcwd(), ""))
    return inside


def _kernel_row(kernel: Kernel) -> list[str]:
    result = _OUTCOMES.get(kernel.outcome, kernel.outcome)
    result += " (cached)" * bool(kernel.cached and not kernel.compiled)
    reason = f"plan '{kernel.plan}': {kernel.reason}" if kernel.plan else kernel.reason
    return [
        result,
        kernel.name,
        f"{_short(kernel.file)}:{kernel.line}",
        reason,
        kernel.advice or "-",
    ]


def _time_row(report: Report, timed: Timed) -> list[str]:
    plain, now = timed.times.get(TRITON_PLAN), timed.microseconds
    return [
        f"{report.share_of(timed):.1%}" if now else "-",
        str(timed.launches),
        f"{plain:.1f}" if plain else "-",
        f"{now:.1f}" if now else "-",
        f"{plain / now:.2f}" if plain and now else "-",
        timed.kernel.name,
        timed.sizes,
        timed.plan or (f"not measured: {timed.note}" if timed.note else "nothing to choose"),
    ]


def _total(timings: list[Timed]) -> list[str]:
    now = sum(each.launches * each.microseconds for each in timings) / 1e3
    plain = (
        sum(each.launches * each.times.get(TRITON_PLAN, each.microseconds) for each in timings)
        / 1e3
    )
    text = f"layoutc: these launches take {now:.2f} ms, and {plain:.2f} ms under plain Triton"
    return [text] * bool(now)
