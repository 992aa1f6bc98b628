"""Makes a kernel persistent without changing its launch, so that loads run ahead across tiles.

The first programs of the grid, one for each multiprocessor, do the work of all. The others return.
"""

from __future__ import annotations

from dataclasses import dataclass

from layoutc.analysis.dataflow import free_values, merged_into
from layoutc.analysis.effects import orders_everything
from layoutc.analysis.kernel import loops_around
from layoutc.analysis.prefetchable_loads import tile_loads
from layoutc.analysis.slices import reachable
from layoutc.analysis.special_registers import why_tied_to_program
from layoutc.dialects import arith, lc, scf, tt, ttng
from layoutc.dialects.launch import AXES
from layoutc.ir import AnyValue, Builder, Effects, Op
from layoutc.ir.attributes import UNIT
from layoutc.ir.types import I32
from layoutc.passmanager import option
from layoutc.rewrite.scalars import Scalar, Scalars

from .. import marks
from ..step import HopperStep, Kernel
from .extend_scope import ops_to_take_in, take_in
from .size_consumers import runs_twice_at_once

MULTIPROCESSORS_HELP = "on Hopper, makes kernels persistent for a GPU with this many (0: never)"
_MEMORY = "memory"
_BAND = 16
"""The programs along x that share the cache with those along y."""


@dataclass(frozen=True)
class DealTiles(HopperStep, name="deal-tiles"):
    """Lets one program on each multiprocessor loop over the whole grid's tiles."""

    multiprocessors: int | None = option(None, MULTIPROCESSORS_HELP, minimum=0)

    def rewrite(self, kernel: Kernel) -> None:
        given = self.multiprocessors
        count = kernel.module.multiprocessors if given is None else given
        if not count or len(kernel.scopes()) != 1 or len(kernel.module.find(tt.Func)) != 1:
            return
        (scope,) = kernel.scopes()
        if marks.UNDEALT in scope.attributes or not _is_worth_it(kernel, scope):
            return
        uneven = _sources(_bounds(scope))
        ops = ops_to_take_in(scope, _is_invariant)
        if ops is None or _MEMORY in uneven or len(uneven) > 1:
            return
        if any(orders_everything(inner) for op in ops for inner in op.walk()):
            return
        if any(map(_knows_its_program, kernel.function.walk())):
            return
        take_in(kernel, scope, ops)
        _deal(scope, count, next(iter(uneven), None))
        scope.attributes[marks.DEALT] = UNIT
        kernel.fallbacks.append(marks.UNDEALT)
        kernel.remarks.applied(scope, f"the first {count} programs do the whole grid's work")


def _is_invariant(op: Op) -> bool:
    return op.effects is Effects.NONE and not isinstance(op, tt.ProgramId)


def _knows_its_program(op: Op) -> bool:
    """Whether the op may wait for another program, or asks the hardware which one it is in."""
    spins = isinstance(op, scf.While) and bool(op.find(tt.Atomic))
    return spins or isinstance(op, tt.Print) or bool(why_tied_to_program(op))


def _is_worth_it(kernel: Kernel, scope: lc.Scope) -> bool:
    """A multiprocessor with one program stands idle while that starts and ends."""
    if scope.parent is not kernel.function or len(kernel.function.regions[0].blocks) > 1:
        return False
    if any(map(deals_out_work, scope.find(scf.For))):
        return False
    return bool(scope.find(ttng.WarpGroupDot)) and not runs_twice_at_once(kernel, scope)


def deals_out_work(loop: scf.For) -> bool:
    """Whether the loop already shares its trips among the programs."""
    return isinstance(loop.lower.op, tt.ProgramId) or arith.known_integer(loop.step) is None


def _bounds(scope: lc.Scope) -> list[AnyValue]:
    """The values that decide how many dots a program does."""
    holders = {op for dot in scope.find(ttng.WarpGroupDot) for op in dot.ancestors()}
    loops = [op.operands[:3] for op in holders if isinstance(op, scf.For)]
    return [*sum(loops, ()), *(op.condition for op in holders if isinstance(op, scf.If))]


def _sources(values: list[AnyValue]) -> set[str]:
    """The axes of the grid that some values depend on, and whether they depend on memory."""
    ops = [value.op for value in reachable(values, _data_and_control) if value.op]
    axes = {op.axis for op in ops if isinstance(op, tt.ProgramId)}
    return axes | {_MEMORY for op in ops if op.effects is Effects.DECLARED}


def _data_and_control(value: AnyValue) -> list[AnyValue]:
    """What a value is made from, with the bounds or the condition of the op that merges it."""
    op = value.op or value.block.op
    assert op is not None
    operands = op.operands[:3] if isinstance(op, scf.For) else op.operands
    return [*(merged_into(value) or ()), *operands]


def _shares_tiles_both_ways(scope: lc.Scope) -> bool:
    """Whether, as in a matmul, one stream of tiles goes by x alone and another by y alone."""
    streams = (load for load in tile_loads(scope) if loops_around(load, scope))
    axes = [_sources(free_values(load)) & {"x", "y"} for load in streams]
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
    band, in_band = divmod(in_plane, sizes["y"] * _BAND)
    start = band * _BAND
    y, x = divmod(in_band, (sizes["x"] - start).at_most(_BAND))
    return {"x": start + x, "y": y, "z": z}
