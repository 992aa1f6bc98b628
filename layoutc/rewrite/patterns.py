"""Applies rewrite patterns until none applies any more."""

from __future__ import annotations

from collections.abc import Callable

from layoutc.ir import Module, Op

Pattern = Callable[[Op], bool]
"""Rewrites an op if it can, and says whether it did."""


def apply_patterns(root: Op | Module, *patterns: Pattern) -> None:
    """Goes through the ops in the order of the text, again and again."""
    has_changed = True
    while has_changed:
        has_changed = False
        for op in root.walk():
            if not _is_erased(op) and any(pattern(op) for pattern in patterns):
                has_changed = True


def _is_erased(op: Op) -> bool:
    return any(holder.block is None for holder in (op, *op.ancestors()))
