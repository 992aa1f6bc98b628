"""Computes a value again in another place."""

from __future__ import annotations

from typing import Any

from layoutc.analysis.dataflow import free_values
from layoutc.ir import AnyValue, Builder, Op


def recompute(value: AnyValue, within: Op, builder: Builder, known: dict[Any, Any]) -> AnyValue:
    """A copy, at the builder, of a value that pure ops compute inside `within`."""
    needed, pending = set(), [value]
    while pending:
        op = (source := pending.pop()).op
        if op is not None and source not in known and op not in needed and within.contains(op):
            needed.add(op)
            pending += free_values(op)
    for op in filter(needed.__contains__, within.walk()):
        builder.insert(op.clone(known))
    copy: AnyValue = known.get(value, value)
    return copy
