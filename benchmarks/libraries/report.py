"""A run's results as Markdown tables and as a plot."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import geometric_mean
from textwrap import fill
from typing import Any

from benchmarks.libraries.model import EVERYDAY, GROUPS, LAYOUTC, PLAIN, VENDOR
from benchmarks.plotting import plot_speeds

Row = dict[str, Any]
"""A work's `name`, `group` and `trials`, and the `failure` that ended it, if any."""
Results = dict[str, Any]

_LABEL_WIDTH = 10


def failures(row: Row) -> list[str]:
    failed = (trial for trial in row["trials"] if trial["failure"])
    found = [f"{t['contender']}{_tile(t)}: {t['failure']}" for t in failed]
    return [f"{row['name']}: {failure}" for failure in [row["failure"], *found] if failure]


def _best(row: Row, contender: str) -> Row | None:
    """None if any of its tiles failed."""
    trials = [trial for trial in row["trials"] if trial["contender"] == contender]
    if any(trial["failure"] for trial in trials):
        return None
    return min(trials, key=lambda trial: trial["microseconds"], default=None)


def speed(rows: Sequence[Row], contender: str) -> float | None:
    """Over plain Triton: the geometric mean of the works on which both were timed."""
    pairs = [(_best(row, PLAIN.name), _best(row, contender)) for row in rows]
    ratios = [a["microseconds"] / b["microseconds"] for a, b in pairs if a and b]
    return geometric_mean(ratios) if ratios else None


def _means(rows: Sequence[Row]) -> dict[str, list[Row]]:
    groups = {group: [row for row in rows if row["group"] == group] for group in GROUPS}
    libraries = [row for row in rows if row["group"] != EVERYDAY]
    groups |= {"libraries": libraries, "all": list(rows)}
    return {name: members for name, members in groups.items() if members}


def _tile(trial: Row) -> str:
    return f" ({', '.join(map(str, trial['tile'].values()))})" if trial["tile"] else ""


def _cells(row: Row, contenders: Sequence[str]) -> list[str]:
    def time(contender: str) -> str:
        if best := _best(row, contender):
            is_left = not any(kernel["is_specialized"] for kernel in best["kernels"])
            mark = "*" if is_left and contender not in (PLAIN.name, VENDOR) else ""
            return f"{best['microseconds']:.1f}{mark}"
        has_run = any(trial["contender"] == contender for trial in row["trials"])
        return "fails" if has_run or row["failure"] else ""

    ratios = (speed([row], contender) for contender in contenders[1:])
    return [row["name"], *map(time, contenders), *(f"{r:.2f}" if r else "" for r in ratios)]


def _mean_cells(name: str, rows: Sequence[Row], contenders: Sequence[str]) -> list[str]:
    def mean(contender: str) -> str:
        value, count = speed(rows, contender), sum(bool(speed([r], contender)) for r in rows)
        return f"{value:.2f}" + f" (of {count})" * (count < len(rows)) if value else ""

    label = f"**{name}, geometric mean of {len(rows)}**"
    return [label, *[""] * len(contenders), *map(mean, contenders[1:])]


def _table(heads: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    rule = ["---"] * len(heads)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (heads, rule, *lines))


def progress(row: Row, contenders: Sequence[str]) -> str:
    return "; ".join(failures(row)) or " ".join(filter(None, _cells(row, contenders)))


def times(results: Results) -> str:
    rows, contenders = results["rows"], results["contenders"]
    heads = ["Work", *(f"{c}, µs" for c in contenders), *(f"{c}, speed" for c in contenders[1:])]
    lines = [_cells(row, contenders) for row in rows]
    lines += [_mean_cells(name, members, contenders) for name, members in _means(rows).items()]
    legend = "Speeds are over plain Triton. * marks a work of which no kernel was specialized."
    return f"{results['machine']}. {legend}\n\n{_table(heads, lines)}"


def _resources(kernel: Row) -> str:
    sizes = f"{kernel['warps']}w {kernel['registers']}r {kernel['spills']}s {kernel['shared']}B"
    return f"**{sizes}**" if kernel["is_specialized"] else sizes


def kernels(results: Results) -> str:
    """Those of each contender's best tile."""
    contenders = [name for name in results["contenders"] if name != VENDOR]
    lines = []
    for row in results["rows"]:
        cells: dict[str, dict[str, str]] = {}
        for contender in contenders:
            if (best := _best(row, contender)) is None:
                continue
            for kernel in best["kernels"]:
                reason = f": {kernel['reason']}" if kernel["reason"] else ""
                cell = _resources(kernel) + _tile(best) + reason
                cells.setdefault(kernel["name"], {})[contender] = cell
        for name, cell_of in cells.items():
            lines.append([row["name"], name, *(cell_of.get(c, "") for c in contenders)])
    legend = "Warps, registers, spills and shared bytes, in bold if the kernel was specialized."
    return f"{legend}\n\n{_table(['Work', 'Kernel', *contenders], lines)}"


def plot(results: Results, path: Path) -> None:
    bars = {fill(row["name"].replace("_", " "), _LABEL_WIDTH): [row] for row in results["rows"]}
    for name, rows in _means(results["rows"]).items():
        if rows not in bars.values():
            bars[f"mean of\n{name}"] = rows
    labels = {PLAIN.name: "plain Triton", VENDOR: "cuBLAS or cuDNN", LAYOUTC.name: LAYOUTC.name}

    def height(rows: list[Row], contender: str) -> float | None:
        """A mean is drawn only if it is of all the works."""
        is_complete = all(speed([row], contender) for row in rows)
        return speed(rows, contender) if is_complete else None

    speeds = {label: [height(rows, c) for rows in bars.values()] for c, label in labels.items()}
    plot_speeds(list(bars), speeds, results["machine"], path)
