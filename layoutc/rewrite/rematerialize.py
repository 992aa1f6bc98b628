"""Computes values again in another place, by cloning their backward slice."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from layoutc.analysis.dataflow import in_text_order
from layoutc.analysis.slices import backward_slice
from layoutc.ir import AnyValue, Builder, Op


def rematerialize(
    values: Iterable[AnyValue],
    builder: Builder,
    is_copied: Callable[[AnyValue], object],
    copies: dict[Any, Any] | None = None,
) -> dict[Any, Any]:
    """Clones, at the builder, the ops behind these values whose results pass `is_copied`.

    Returns `copies`, which leads from each op and value to its clone. A value that it held
    beforehand is replaced by its entry, and not computed again.
    """
    mapping = {} if copies is None else copies

    def is_wanted(value: AnyValue) -> bool:
        return value.op is not None and value not in mapping and bool(is_copied(value))

    wanted = filter(is_wanted, backward_slice(values, is_wanted))
    for op in in_text_order({value.op for value in wanted if value.op}):
        builder.insert(op.clone(mapping))
    return mapping


def recompute(
    value: AnyValue, within: Op, builder: Builder, copies: dict[Any, Any] | None = None
) -> AnyValue:
    """A copy, at the builder, of a value that pure ops compute inside `within`."""
    copy: AnyValue = rematerialize([value], builder, within.contains, copies).get(value, value)
    return copy
