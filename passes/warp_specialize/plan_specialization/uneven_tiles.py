"""How the cost of a program depends on its place in the grid, and the deal that suits that."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from layoutc.analysis.dataflow import merged_into
from layoutc.analysis.kernel import loops_around
from layoutc.analysis.slices import reachable
from layoutc.dialects import scf, tt, ttng
from layoutc.dialects.launch import AXES
from layoutc.ir import AnyValue, Effects, Op

_MEMORY = "memory"


@dataclass(frozen=True)
class Deal:
    shares: Literal["strided", "paired", "halving"]
    """Equal shares of equal tiles; of tiles with their mirror images; or ever smaller shares."""
    order: tuple[str, ...] = AXES
    """The grid's axes, from the one that changes fastest."""
    backward: str | None = None
    """An axis that is walked from its far end, where the long tiles are."""


def deal_for(function: tt.Func, asked: str | None) -> Deal:
    holders = {op for dot in function.find(ttng.WarpGroupDot) for op in dot.ancestors()}
    loops = [op for op in holders if isinstance(op, scf.For)]
    branches = [op for op in holders if isinstance(op, scf.If)]
    bounds = [value for loop in loops for value in loop.operands[:3]]
    bounds += [branch.condition for branch in branches]
    causes = grid_axes_behind(bounds)
    uneven = [axis for axis in AXES if axis in causes]
    if not uneven:
        return Deal("halving" if asked == "halving" else "strided")
    guards = (branch.condition for branch in branches if not loops_around(branch))
    if asked in (None, "auto") and len(causes) == 1 and not grid_axes_behind(guards):
        return Deal("paired", tuple(sorted(AXES, key=lambda axis: axis not in uneven)))
    # A sequence's tiles stay together, so that any run of tiles has a smooth slope of costs.
    computed = _axes_of(reachable(bounds, _without_memory))
    position = min(computed or uneven, key=AXES.index)
    first = [axis for axis in AXES[: AXES.index(position)] if axis not in uneven]
    grows = any(
        position in grid_axes_behind([loop.upper]) - grid_axes_behind([loop.lower])
        for loop in loops
    )
    order = tuple(dict.fromkeys([*first, position, *AXES]))
    return Deal("strided" if asked == "strided" else "halving", order, position if grows else None)


def grid_axes_behind(values: Iterable[AnyValue]) -> set[str]:
    """The axes of the grid that some values depend on, and whether they depend on memory."""
    sources = sources_of(values)
    return _axes_of(sources) | {_MEMORY for value in sources if _is_loaded(value)}


def sources_of(values: Iterable[AnyValue]) -> list[AnyValue]:
    return reachable(values, _data_and_control)


def _axes_of(values: list[AnyValue]) -> set[str]:
    return {value.op.axis for value in values if isinstance(value.op, tt.ProgramId)}


def _is_loaded(value: AnyValue) -> bool:
    return value.op is not None and value.op.effects is Effects.DECLARED


def _without_memory(value: AnyValue) -> list[AnyValue]:
    return [] if _is_loaded(value) else _data_and_control(value)


def _data_and_control(value: AnyValue) -> list[AnyValue]:
    """What a value is made from, with the bounds or the condition of the op that merges it."""
    op: Op | None = value.op or value.block.op
    assert op is not None
    operands = op.operands[:3] if isinstance(op, scf.For) else op.operands
    return [*(merged_into(value) or ()), *operands]
