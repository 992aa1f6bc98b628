"""Computes values again in another place, by cloning their backward slice."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from layoutc.analysis.slices import inputs_of, postorder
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

    for value in postorder(values, lambda value: inputs_of(value) if is_wanted(value) else ()):
        if value.op is not None and is_wanted(value):
            builder.insert(value.op.clone(mapping))
    return mapping


def recompute(
    value: AnyValue, within: Op, builder: Builder, copies: dict[Any, Any] | None = None
) -> AnyValue:
    """A copy, at the builder, of a value that pure ops compute inside `within`."""
    copy: AnyValue = rematerialize([value], builder, within.contains, copies).get(value, value)
    return copy
