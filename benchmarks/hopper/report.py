"""A run's results as a Markdown table and as a plot."""

from __future__ import annotations

from pathlib import Path
from statistics import geometric_mean
from typing import Any

from benchmarks.hopper.model import LAYOUTC, PLAIN, STOCK
from benchmarks.plotting import plot_speeds

Row = dict[str, Any]
Results = dict[str, Any]

_LIBRARY = "library"
_SUITES = {"matmul": "matmul", "attention": "attention", "field": "field kernels"}


def _trial(row: Row, contender: str) -> Row | None:
    if contender != _LIBRARY:
        return dict(row["best"][contender])
    return next((trial for trial in row["best"].values() if trial["config"] is None), None)


def _time(row: Row, contender: str) -> float | None:
    trial = _trial(row, contender)
    return trial["microseconds"] if trial and trial["outcome"] == "ok" else None


def _speed(rows: list[Row], contender: str, base: str) -> float | None:
    """The geometric mean of how many times as fast as `base` it is."""
    pairs = [(_time(row, base), _time(row, contender)) for row in rows]
    ratios = [theirs / ours for theirs, ours in pairs if theirs and ours]
    return geometric_mean(ratios) if len(ratios) == len(rows) > 0 else None


def _ratios(rows: list[Row]) -> list[str]:
    speeds = (_speed(rows, LAYOUTC.name, base) for base in (PLAIN.name, _LIBRARY))
    return [f"{speed:.2f}" if speed else "" for speed in speeds]


def _cell(row: Row, contender: str) -> str:
    trial, time = _trial(row, contender), _time(row, contender)
    if trial is None or time is None:
        return str(trial["outcome"]) if trial else ""
    left_alone = "*" * (contender == LAYOUTC.name and not trial["is_specialized"])
    return (f"{row['flops'] / time / 1e6:.0f}" if row["flops"] else f"{time:.0f} µs") + left_alone


def line(row: Row) -> str:
    cells = [_cell(row, name) for name in (_LIBRARY, PLAIN.name, STOCK.name, LAYOUTC.name)]
    return f"| {' | '.join([row['name'], *cells, *_ratios([row])])} |"


def table(results: Results) -> str:
    heads = [
        "Work",
        "Library",
        "Plain Triton",
        "Stock specialized",
        "layoutc",
        "÷ plain",
        "÷ library",
    ]
    lines = [f"{results['machine']}. TFLOP/s, or time. * marks a loop that was left to Triton.", ""]
    lines += [f"| {' | '.join(heads)} |", "|---" * len(heads) + "|"]
    for suite in dict.fromkeys(row["suite"] for row in results["rows"]):
        rows = [row for row in results["rows"] if row["suite"] == suite]
        lines += map(line, rows)
        if suite in _SUITES:
            lines.append(
                f"| **{_SUITES[suite]}, geometric mean** | | | | | {' | '.join(_ratios(rows))} |"
            )
    return "\n".join(lines)


def plot(results: Results, path: Path) -> None:
    groups: dict[str, list[Row]] = {}
    for row in results["rows"]:
        groups.setdefault(_SUITES.get(row["suite"], row["name"]), []).append(row)
    names = [
        name.replace("_", "\n") + f"\n({len(rows)})" * (len(rows) > 1)
        for name, rows in groups.items()
    ]
    labels = {PLAIN.name: PLAIN.name, _LIBRARY: "cuBLAS, cuDNN or torch.compile"}
    speeds = {
        labels.get(contender, contender): [
            _speed(rows, contender, PLAIN.name) for rows in groups.values()
        ]
        for contender in (PLAIN.name, _LIBRARY, LAYOUTC.name)
    }
    plot_speeds(names, speeds, results["machine"], path)
