"""Describes passes from their docstrings and options, for the terminal and for the manual."""

from __future__ import annotations

import inspect
from collections.abc import Iterable

from layoutc.passmanager.base import Pass
from layoutc.passmanager.options import Option, options_of


def as_list(passes: Iterable[type[Pass]]) -> str:
    lines = []
    for kind in passes:
        lines.append(f"--{kind.name:<24}{kind.summary()}")
        for key, option in options_of(kind).items():
            lines.append(f"    {key:<22}{option.help} [{option.takes}]")
    return "\n".join(lines) + "\n"


def as_markdown(kind: type[Pass], level: int = 2) -> str:
    parts = [f"{'#' * level} `{kind.name}`", inspect.getdoc(kind) or ""]
    if kind.aliases:
        parts.append(f"Also called {' and '.join(f'`{alias}`' for alias in kind.aliases)}.")
    if rows := list(map(_row, options_of(kind).values())):
        parts.append("\n".join(["| Option | Takes | Default | Meaning |", "|---" * 4 + "|", *rows]))
    return "\n\n".join(parts) + "\n"


def _row(option: Option) -> str:
    is_shown = isinstance(option.default, int | float | str)
    default = str(option.default).lower() if is_shown else ""
    return f"| `{option.key}` | {option.takes} | {default} | {option.help} |"
