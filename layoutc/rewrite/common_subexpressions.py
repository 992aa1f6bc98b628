"""Replaces a pure op with an earlier one that computes the same."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Hashable

from layoutc.analysis.special_registers import why_tied_to_thread
from layoutc.ir import Block, Effects, Op


def eliminate_common_subexpressions(block: Block, is_wanted: Callable[[Op], object] = bool) -> int:
    """Among the wanted ops of a block and of those inside it. Returns how many have gone."""
    return _eliminate(block, ChainMap(), is_wanted)


def _eliminate(
    block: Block, known: ChainMap[Hashable, Op], is_wanted: Callable[[Op], object]
) -> int:
    """`known` holds the ops whose results can be used here."""
    count = 0
    for op in block:
        for region in op.regions:
            outer = ChainMap[Hashable, Op]() if op.is_isolated(region) else known
            for inner in region.blocks:
                count += _eliminate(inner, outer.new_child(), is_wanted)
        if is_wanted(op) and _depends_on_operands_alone(op):
            types = tuple(result.type for result in op.results)
            key = op.name, op.operands, op.segments, types, frozenset(op.attributes.items())
            if (earlier := known.setdefault(key, op)) is not op:
                op.replace_with(*earlier.results)
                count += 1
    return count


def _depends_on_operands_alone(op: Op) -> bool:
    is_pure = op.effects is Effects.NONE and not why_tied_to_thread(op)
    return is_pure and bool(op.results) and not op.regions
