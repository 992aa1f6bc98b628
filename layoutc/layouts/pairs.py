"""The layouts on the two sides of a `tt.join` or `tt.split`, which move nothing between threads."""

from __future__ import annotations

from layoutc.layouts.linear import LinearLayout


def paired(half: LinearLayout) -> LinearLayout:
    """With a new last axis of two, which each thread holds in adjacent registers."""
    doubled = {name: [column << 1 for column in half[name]] for name in half.inputs}
    doubled["register"].insert(0, 1)
    outputs = (*half.outputs, f"dim{len(half.shape)}")
    return LinearLayout(half.inputs, tuple(map(tuple, doubled.values())), outputs, (*half.shape, 2))


def unpaired(pairs: LinearLayout) -> LinearLayout | None:
    """Without the last axis of two. None unless each thread holds both elements of its pairs."""
    if 1 not in pairs["register"] or sum(column & 1 for column in pairs.all_columns) > 1:
        return None
    columns = tuple(tuple(c >> 1 for c in listed if c != 1) for listed in pairs.columns)
    return LinearLayout(pairs.inputs, columns, pairs.outputs[:-1], pairs.shape[:-1])
