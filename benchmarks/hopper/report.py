"""A run's results as a Markdown table and as a plot."""

from __future__ import annotations

from pathlib import Path
from statistics import geometric_mean
from typing import Any

from benchmarks.hopper.model import LAYOUTC, PLAIN, STOCK

Row = dict[str, Any]
Results = dict[str, Any]

_LIBRARY = "library"
_SUITES = {"matmul": "matmul", "attention": "attention", "field": "field kernels"}
_COLOURS = {PLAIN.name: "#a0a4ab", _LIBRARY: "#e69f00", LAYOUTC.name: "#0072b2"}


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
    from matplotlib.figure import Figure

    groups: dict[str, list[Row]] = {}
    for row in results["rows"]:
        groups.setdefault(_SUITES.get(row["suite"], row["name"]), []).append(row)
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    axes = figure.subplots()
    for slot, (contender, colour) in enumerate(_COLOURS.items()):
        speeds = {i: _speed(rows, contender, PLAIN.name) for i, rows in enumerate(groups.values())}
        bars = {i + (slot - 1) * 0.28: speed for i, speed in speeds.items() if speed}
        label = "cuBLAS, cuDNN or torch.compile" if contender == _LIBRARY else contender
        drawn = axes.bar(list(bars), list(bars.values()), 0.27, color=colour, label=label)
        if contender != PLAIN.name:
            axes.bar_label(drawn, fmt="%.2f", fontsize=8)
    names = [
        name.replace("_", "\n") + f"\n({len(rows)})" * (len(rows) > 1)
        for name, rows in groups.items()
    ]
    axes.set_xticks(range(len(groups)), names)
    axes.set_ylabel("speed, with plain Triton as 1")
    axes.set_title(results["machine"], fontsize=9, loc="right")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)
