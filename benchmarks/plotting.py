"""Draws speeds over plain Triton as groups of bars."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import ceil
from pathlib import Path

_COLOURS = "#a0a4ab", "#e69f00", "#0072b2"
_GROUPS_A_LINE = 10
_TALLEST = 4.0
"""A bar is cut off here, so that it does not dwarf the others. Its label still has the speed."""


def plot_speeds(
    names: Sequence[str], speeds: Mapping[str, Sequence[float | None]], title: str, path: Path
) -> None:
    """`speeds` has plain Triton, the vendor and layoutc, in this order, each with a bar a name."""
    from matplotlib.figure import Figure

    lines = ceil(len(names) / _GROUPS_A_LINE)
    width = ceil(len(names) / lines)
    figure = Figure(figsize=(9, 1.6 + 1.8 * lines), layout="constrained")
    for line, axes in enumerate(figure.subplots(lines, squeeze=False)[:, 0]):
        shown = slice(line * width, (line + 1) * width)
        for slot, (label, values) in enumerate(speeds.items()):
            bars = {i + (slot - 1) * 0.28: speed for i, speed in enumerate(values[shown]) if speed}
            heights = [min(speed, _TALLEST) for speed in bars.values()]
            drawn = axes.bar(list(bars), heights, 0.27, color=_COLOURS[slot])
            drawn.set_label(label if line == 0 else "")
            if slot > 0:
                axes.bar_label(drawn, [f"{speed:.2f}" for speed in bars.values()], fontsize=7)
        axes.set_xticks(range(len(names[shown])), names[shown], fontsize=9)
        axes.set_xlim(-0.6, width - 0.4)
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set_title(title, fontsize=9, loc="right")
    figure.supylabel("speed, with plain Triton as 1", fontsize="medium")
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)
