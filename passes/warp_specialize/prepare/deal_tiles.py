"""Makes a kernel persistent without changing its launch, so that loads run ahead across tiles.

The first programs of the grid do the work of all, and the others return. Where the tiles' costs are
known to be even, there is one such program for each multiprocessor. Elsewhere they come in rounds:
the first round takes half of the tiles, the next a quarter, and so on. The hardware starts a later
round's program wherever one has ended, and so evens out what the earlier shares got wrong.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from layoutc.analysis.dataflow import free_values
from layoutc.analysis.kernel import loops_around
from layoutc.analysis.prefetchable_loads import tile_loads
from layoutc.analysis.slices import postorder
from layoutc.dialects import lc, scf, tt
from layoutc.dialects.launch import AXES
from layoutc.dialects.scope_plan import plan_of
from layoutc.heuristics import TILE_BAND
from layoutc.ir import AnyValue, Builder, Op
from layoutc.ir.attributes import UNIT
from layoutc.ir.types import I32
from layoutc.passmanager import option
from layoutc.rewrite.scalars import Scalar, Scalars

from .. import marks
from ..kernel import Declined, Kernel
from ..plan_specialization.options import DEAL_HELP, MULTIPROCESSORS_HELP
from ..plan_specialization.persistent_grid import is_invariant, ops_of_one_tile
from ..plan_specialization.uneven_tiles import Deal, deal_for, grid_axes_behind
from ..plan_specialization.whole_kernel import is_scalar
from ..step import Step
from ..step_order import Form
from .extend_scope import take_in

_LONGEST_SHIFT = 63


@dataclass(frozen=True)
class DealTiles(Step[lc.Scope], name="deal-tiles"):
    """Makes the kernel persistent: one program on each multiprocessor loops over the grid's tiles.

    ```mlir
    %x = tt.get_program_id x
    lc.scope { ... }
    tt.descriptor_store ...
    ```
    becomes
    ```mlir
    scf.if %is_among_the_first_132 {
      lc.scope {
        scf.for %tile = %rank to %programs step %c132 {
          %x = ... %tile ...
          ...
          tt.descriptor_store ...
        } {lc.programs}
      }
    }
    ```
    If the trips depend on memory, or some programs return early, the first 132 programs take only
    half of the tiles, and the next 132 half of the rest.
    """

    takes = Form.SEQUENTIAL
    is_hopper_only = True
    multiprocessors: int | None = option(None, MULTIPROCESSORS_HELP, minimum=0)
    deal: Literal["auto", "strided", "halving"] = option("auto", DEAL_HELP)

    def rewrite(self, kernel: Kernel, scope: lc.Scope) -> None:
        if not plan_of(scope).persistent:
            return
        count, ops = plan_of(scope).options.multiprocessors, ops_of_one_tile(kernel, scope)
        if not count:
            raise Declined(scope, "the plan does not give the number of multiprocessors")
        if ops is None:
            raise Declined(scope, "its programs cannot be run as the trips of a loop")
        deal = deal_for(kernel.function, plan_of(scope).options.deal)
        take_in(kernel, scope, ops)
        _hoist_descriptors(scope)
        _deal(scope, count, deal)
        work = "half of the grid's work, the next half of the rest, and so on"
        work = work if deal.shares == "halving" else "the whole grid's work"
        kernel.remarks.applied(scope, f"the first {count} programs do {work}")


def _hoist_descriptors(scope: lc.Scope) -> None:
    """Those behind an early return, if they are the same for all tiles."""

    def inputs(value: AnyValue) -> list[AnyValue]:
        return list(filter(scope.contains, value.op.operands if value.op else ()))

    for make in scope.find(tt.MakeDescriptor):
        ops = [value.op for value in postorder(make.results, inputs)]
        if all(op and is_invariant(op) and is_scalar(op) for op in ops):
            for op in filter(None, ops):
                op.move_before(scope)


def _shares_tiles_both_ways(scope: lc.Scope) -> bool:
    """Whether, as in a matmul, one stream of tiles goes by x alone and another by y alone."""
    streams = (load for load in tile_loads(scope) if loops_around(load, scope))
    axes = [grid_axes_behind(free_values(load)) & {"x", "y"} for load in streams]
    return {"x"} in axes and {"y"} in axes


def _deal(scope: lc.Scope, count: int, deal: Deal) -> None:
    assert scope.block is not None
    is_plain = deal == Deal(deal.shares) and deal.shares != "paired"
    banded, work = is_plain and _shares_tiles_both_ways(scope), list(scope.body)[:-1]
    setup = [op for op in scope.block if op is not scope.block.terminator]
    old_ids = scope.find(tt.ProgramId)
    do = Scalars(Builder.at_start(scope.block))
    sizes = {axis: do.of_grid(tt.NumPrograms, axis) for axis in AXES}
    rank, total = do(0), do(1)
    for axis in reversed(AXES):
        rank = rank * sizes[axis] + do.of_grid(tt.ProgramId, axis)
        total *= sizes[axis]
    if deal.shares == "halving":
        first, waves = _halving_share(rank, total, count)
        _only_if(do, do.test(first, "slt", total), setup, scope)
        wave = _loop(do, do(0), waves, 1)
        # Each wave moves on by one lane, or a grid whose period divides `count` would resonate.
        tile = (first // count + wave) * count + divmod(first + wave, count)[1]
    else:
        _only_if(do, do.test(rank, "slt", count), setup, scope)
        # Pairs would leave half of the multiprocessors idle where there is only a tile for each.
        each = do.choose(do.test(count, "slt", total), 2, 1) if deal.shares == "paired" else do(1)
        tile = _loop(do, rank * each, total, each * count)
        if deal.shares == "paired":
            tile = _loop(do, tile, (tile + each).at_most(total), 1)
    ids = _banded(tile, sizes) if banded else _in_order(tile, sizes, deal)
    narrow = {axis: ids[axis].to(I32) for axis in AXES}
    for op in work:
        do.builder.insert(op)
    for op in old_ids:
        op.replace_with(narrow[op.axis])
    marks.keep_pipeliner_out(scope)


def _halving_share(rank: Scalar, total: Scalar, count: int) -> tuple[Scalar, Scalar]:
    """A program's first tile, and its number of tiles: one from each of some waves of `count`.

    A round of programs leaves half of the waves that it finds, rounded down. So the last wave, which
    alone may be short, is a round's whole share, and there are no more rounds than waves.
    """
    waves, (round_, lane) = total.over(count), divmod(rank, count)
    left = waves >> round_.at_most(_LONGEST_SHIFT)
    return (waves - left) * count + lane, left - (left >> 1)


def _only_if(do: Scalars, condition: AnyValue, setup: list[Op], scope: lc.Scope) -> None:
    """Puts all of the kernel in a branch, and leaves the builder at the start of the scope."""
    branch = Builder.at_end(scf.If.build(do.builder, condition).then)
    for op in setup:
        branch.insert(op)
    do.builder = Builder.at_start(scope.body)


def _loop(do: Scalars, lower: Scalar, upper: Scalar, step: Scalar | int) -> Scalar:
    """Leaves the builder inside the new loop, and returns its counter."""
    loop = scf.For.build(do.builder, [lower.to(), upper.to(), do(step).to()])
    loop.attributes[lc.PROGRAMS] = UNIT
    do.builder = Builder.at_end(loop.body)
    return do(loop.counter)


def _in_order(tile: Scalar, sizes: dict[str, Scalar], deal: Deal) -> dict[str, Scalar]:
    do, (first, second, third) = tile.scalars, deal.order
    rest, index = divmod(tile, sizes[first])
    if deal.shares == "paired":
        half, is_odd = divmod(index, 2)
        index = do.choose(do.test(is_odd, "eq", 0), sizes[first] - 1 - half, half)
    ids = dict(zip((third, second, first), (*divmod(rest, sizes[second]), index), strict=True))
    if deal.backward:
        ids[deal.backward] = sizes[deal.backward] - 1 - ids[deal.backward]
    return ids


def _banded(tile: Scalar, sizes: dict[str, Scalar]) -> dict[str, Scalar]:
    z, in_plane = divmod(tile, sizes["x"] * sizes["y"])
    band, in_band = divmod(in_plane, sizes["y"] * TILE_BAND)
    start = band * TILE_BAND
    y, x = divmod(in_band, (sizes["x"] - start).at_most(TILE_BAND))
    return {"x": start + x, "y": y, "z": z}
