"""Makes a kernel persistent without changing its launch, so that loads run ahead across tiles.

The first programs of the grid, one for each multiprocessor, do the work of all. The others return.
"""

from __future__ import annotations

from dataclasses import dataclass

from layoutc.analysis.dataflow import free_values
from layoutc.analysis.kernel import loops_around
from layoutc.analysis.prefetchable_loads import tile_loads
from layoutc.dialects import lc, scf, tt
from layoutc.dialects.launch import AXES
from layoutc.dialects.scope_plan import plan_of
from layoutc.heuristics import TILE_BAND
from layoutc.ir import Builder
from layoutc.ir.attributes import UNIT
from layoutc.ir.types import I32
from layoutc.passmanager import option
from layoutc.rewrite.scalars import Scalar, Scalars

from .. import marks
from ..kernel import Declined, Kernel
from ..plan_specialization.options import MULTIPROCESSORS_HELP
from ..plan_specialization.persistent_grid import grid_axes_behind, ops_of_one_tile, uneven_axes
from ..step import Step
from ..step_order import Form
from .extend_scope import take_in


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
    """

    takes = Form.SEQUENTIAL
    is_hopper_only = True
    multiprocessors: int | None = option(None, MULTIPROCESSORS_HELP, minimum=0)

    def rewrite(self, kernel: Kernel, scope: lc.Scope) -> None:
        if not plan_of(scope).persistent:
            return
        count, ops = plan_of(scope).options.multiprocessors, ops_of_one_tile(kernel, scope)
        if not count:
            raise Declined(scope, "the plan does not give the number of multiprocessors")
        if ops is None:
            raise Declined(scope, "its programs cannot be run as the trips of a loop")
        uneven = next(iter(uneven_axes(scope)), None)
        take_in(kernel, scope, ops)
        _deal(scope, count, uneven)
        kernel.remarks.applied(scope, f"the first {count} programs do the whole grid's work")


def _shares_tiles_both_ways(scope: lc.Scope) -> bool:
    """Whether, as in a matmul, one stream of tiles goes by x alone and another by y alone."""
    streams = (load for load in tile_loads(scope) if loops_around(load, scope))
    axes = [grid_axes_behind(free_values(load)) & {"x", "y"} for load in streams]
    return {"x"} in axes and {"y"} in axes


def _deal(scope: lc.Scope, count: int, uneven: str | None) -> None:
    """If tiles cost more along the axis `uneven`, each is paired with its mirror image."""
    assert scope.block is not None
    banded, work = uneven is None and _shares_tiles_both_ways(scope), list(scope.body)[:-1]
    setup = [op for op in scope.block if op is not scope.block.terminator]
    old_ids = scope.find(tt.ProgramId)
    do = Scalars(Builder.at_start(scope.block))
    sizes = {axis: do.of_grid(tt.NumPrograms, axis) for axis in AXES}
    rank, total = do(0), do(1)
    for axis in reversed(AXES):
        rank = rank * sizes[axis] + do.of_grid(tt.ProgramId, axis)
        total *= sizes[axis]
    branch = Builder.at_end(scf.If.build(do.builder, do.test(rank, "slt", count)).then)
    for op in setup:
        branch.insert(op)
    do.builder, each = Builder.at_start(scope.body), 2 if uneven else 1
    tile = _loop(do, rank * each, total, count * each)
    if uneven:
        tile = _loop(do, tile, (tile + each).at_most(total), 1)
    ids = _banded(tile, sizes) if banded else _in_order(tile, sizes, uneven)
    narrow = {axis: ids[axis].to(I32) for axis in AXES}
    for op in work:
        do.builder.insert(op)
    for op in old_ids:
        op.replace_with(narrow[op.axis])
    marks.keep_pipeliner_out(scope)


def _loop(do: Scalars, lower: Scalar, upper: Scalar, step: int) -> Scalar:
    """Leaves the builder inside the new loop, and returns its counter."""
    loop = scf.For.build(do.builder, [lower.to(), upper.to(), do(step).to()])
    loop.attributes[lc.PROGRAMS] = UNIT
    do.builder = Builder.at_end(loop.body)
    return do(loop.counter)


def _in_order(tile: Scalar, sizes: dict[str, Scalar], uneven: str | None) -> dict[str, Scalar]:
    do = tile.scalars
    first, second, third = sorted(AXES, key=lambda axis: axis != uneven)
    rest, index = divmod(tile, sizes[first])
    if uneven:
        half, is_odd = divmod(index, 2)
        index = do.choose(do.test(is_odd, "eq", 0), sizes[first] - 1 - half, half)
    return dict(zip((third, second, first), (*divmod(rest, sizes[second]), index), strict=True))


def _banded(tile: Scalar, sizes: dict[str, Scalar]) -> dict[str, Scalar]:
    z, in_plane = divmod(tile, sizes["x"] * sizes["y"])
    band, in_band = divmod(in_plane, sizes["y"] * TILE_BAND)
    start = band * TILE_BAND
    y, x = divmod(in_band, (sizes["x"] - start).at_most(TILE_BAND))
    return {"x": start + x, "y": y, "z": z}
