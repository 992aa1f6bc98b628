"""Erases ops whose results nothing needs."""

from __future__ import annotations

from collections.abc import Iterable

from layoutc.analysis.effects import is_removable
from layoutc.ir import Op


def erase_unused(ops: Iterable[Op | None]) -> None:
    """Erases those of these ops that nothing needs, then whatever only they used, and so on."""
    pending = list(ops)
    while pending:
        op = pending.pop()
        if op is not None and op.block is not None and is_dead(op):
            pending += [value.op for inner in op.walk() for value in inner.operands]
            op.erase()


def is_dead(op: Op) -> bool:
    return not any(result.uses for result in op.results) and is_removable(op)


def erase_dead_code(function: Op) -> None:
    erase_unused(op for op in function.walk()[1:] if op.results)
