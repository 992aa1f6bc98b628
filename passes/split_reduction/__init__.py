"""`--split-reduction`."""

from __future__ import annotations

from dataclasses import dataclass

from layoutc.analysis.affine.bounds import axes_read, programs_needed
from layoutc.analysis.affine.polynomials import Polynomials
from layoutc.analysis.resources.loop_buffers import pipeline_usage
from layoutc.analysis.triton_pipeliner import NUM_STAGES
from layoutc.dialects import arith, scf, tt
from layoutc.dialects.launch import AXES, Launch, Workspace
from layoutc.heuristics import MOST_PREFETCHED_BYTES, PARTIALS_AT_ONCE
from layoutc.ir import AnyValue, Builder, Module, TensorType
from layoutc.ir.attributes import Integer
from layoutc.ir.types import I32, I64
from layoutc.passmanager import Remarks, option
from layoutc.rewrite.dead_code import erase_dead_code
from layoutc.rewrite.reductions import below, combine, neutral, reduce
from layoutc.rewrite.scalars import Scalar, Scalars

from ..scheduling.access_order import synchronize_second_kernel
from ..scheduling.launch_plans import install, require_one_launch
from ..scheduling.loop_splitting import Cut, static_extent, trips_of
from ..scheduling.partial_results import Partial
from ..scheduling.reduction_loops import reduction_loops, why_dynamic
from ..scheduling.scheduling_pass import (
    SMS_HELP,
    Obstacle,
    SchedulingPass,
    multiprocessors,
)
from .cost_model import choose_splits


@dataclass(frozen=True)
class SplitReduction(SchedulingPass, name="split-reduction"):
    """Shares a long reduction among many programs, and combines their results in a second kernel.

    ```mlir
    tt.func @sum(%x, %out) {
      %sums = scf.for %i = %c0 to %length ...
      tt.store %out, ...
    }
    ```
    becomes, with a launch plan on the module,
    ```mlir
    tt.func @sum(%x, %out, %partials) {
      %sums = scf.for %i = %begin to %end ...      // This program's share.
      tt.store %own_slot, ...
    }
    tt.func @sum_combine(%x, %out, %partials) {
      %parts = tt.load %all_slots
      tt.store %out, ...
    }
    ```
    """

    sms: int | None = option(None, SMS_HELP, minimum=1, maximum=4096)
    programs: int | None = option(
        None, "those of the grid (default: the launch's, else going by a store's mask)", minimum=1
    )
    splits: int | None = option(
        None, "split this many ways, whatever the length and the grid", minimum=1, maximum=65535
    )
    stages: int = option(
        4, "the trips whose loads are in flight, unless the loop says", minimum=1, maximum=8
    )
    reorder_floats: bool = option(True, "false admits only minima, maxima and integers")

    def rewrite(self, module: Module, function: tt.Func, remarks: Remarks) -> None:
        loops = reduction_loops(function)
        try:
            require_one_launch(module)
            if not loops:
                raise Obstacle("the kernel has no reduction loop")
            cut = Cut.of(function, loops[0])
            axis = self._check(cut)
            splits, reason = self._choose(module, cut)
        except Obstacle as obstacle:
            culprit = obstacle.op or next(iter(loops), function)
            remarks.declined(culprit, f"not split: {obstacle.reason}")
            return
        if any(accumulator.reorders_floats for accumulator in cut.accumulators):
            reason += "; the float sum is reordered"
        remarks.applied(loops[0], f"split {splits} ways: {reason}")
        second = Cut.of(function, loops[0])
        _prefetch(cut.loop, self.stages)
        workspaces = _make_first(cut, axis, splits)
        _make_second(second, splits, module.num_warps)
        name, given = function.function_name, tuple(range(len(workspaces)))
        grid = tuple(splits if other == axis else other for other in AXES)
        launches = Launch(name, grid, given), Launch(f"{name}_combine", AXES, given)
        functions = cut.function, second.function
        install(module, function, workspaces, list(zip(functions, launches, strict=True)))

    def _check(self, cut: Cut) -> str:
        """Returns the axis of the grid along which the splits go."""
        if any(op.find(scf.For) or op.find(scf.While) for op in cut.epilogue):
            raise Obstacle(
                "another loop follows, which the few programs of the grid would still run"
            )
        if not self.reorder_floats and any(a.reorders_floats for a in cut.accumulators):
            raise Obstacle("it would reorder a float sum, and reorder-floats is false")
        free = [axis for axis in AXES if axis not in axes_read(cut.function)]
        if not free:
            raise Obstacle("the kernel uses all three axes of the grid")
        return free[0]

    def _choose(self, module: Module, cut: Cut) -> tuple[int, str]:
        extent = static_extent(cut.loop, Polynomials())
        if self.splits:
            return self.splits, "as asked"
        if extent is None:
            reason, can_bind = why_dynamic(cut.loop, cut.function)
            raise Obstacle(f"{reason} ({'use bind-args, or ' * can_bind}give splits)")
        programs = self.programs or module.programs or programs_needed(cut.function)
        known = programs if isinstance(programs, int) else None
        return choose_splits(cut, extent, known, multiprocessors(module, self.sms))


def _prefetch(loop: scf.For, stages: int) -> None:
    """Left to itself, ptxas keeps only one or two of a thread's loads in flight."""
    if (
        0 < pipeline_usage(loop, stages).rings <= MOST_PREFETCHED_BYTES
        and len(loop.find(scf.For)) == 1
    ):
        loop.attributes.setdefault(NUM_STAGES, Integer(stages, I32))


def _first_slot(do: Scalars, axes: set[str], splits: int) -> Scalar:
    """Programs that differ only along an axis that the kernel ignores share their slots."""
    rank = do(0)
    for axis in sorted(axes, reverse=True):
        rank = rank * do.of_grid(tt.NumPrograms, axis) + do.of_grid(tt.ProgramId, axis)
    return rank * splits


def _make_first(cut: Cut, axis: str, splits: int) -> list[Workspace]:
    function, axes, epilogue = cut.function, axes_read(cut.function), cut.epilogue
    partials = [Partial.add_to(function, each, reduced=True) for each in cut.accumulators]
    do = Scalars(Builder.before(cut.loop))
    split, trips = do.of_grid(tt.ProgramId, axis), trips_of(do, cut.loop)
    nominal = trips.at_least(1)  # One split alone must begin at 0, and take the starting value.
    share = nominal.over(splits)
    begin = (split * share).at_most(nominal)
    cut.restrict(do, begin, (begin + share).at_most(trips))
    do.builder = Builder.after(cut.loop)
    slot = _first_slot(do, axes, splits) + split
    for partial in partials:
        partial.store(slot)
    for op in reversed([*epilogue, *(op for block in cut.detours for op in list(block)[:-1])]):
        op.erase()
    erase_dead_code(function)
    return [Workspace(p.element, p.size * splits, per_program=True) for p in partials]


def _make_second(cut: Cut, splits: int, warps: int) -> None:
    cut.drop_checked_assertions()
    partials = [Partial.add_to(cut.function, each, reduced=True) for each in cut.accumulators]
    do = Scalars(Builder.before(cut.loop))
    cut.finish_advances(do)
    first = _first_slot(do, axes_read(cut.function), splits)
    for partial in partials:
        partial.hand_over(do.builder, _gather(do, partial, first, splits))
    cut.loop.erase()
    erase_dead_code(cut.function)
    synchronize_second_kernel(cut.function, [partial.workspace for partial in partials], warps)


def _gather(do: Scalars, partial: Partial, first: Scalar, splits: int) -> AnyValue:
    """Combines a program's slots in a fixed order, as many at a time as registers hold."""
    kind, outside = partial.accumulator.kind, do.builder
    rows = min(1 << (splits - 1).bit_length(), max(PARTIALS_AT_ONCE // partial.size, 1))
    type_ = TensorType((rows, *partial.shape), partial.element)
    blank = neutral(outside, partial.accumulator, type_)

    def load(start: Scalar) -> AnyValue:
        mask = below(do.builder, type_.shape, 0, (do(splits) - start).to(I32))
        pointers = partial.pointers(first + start, type_.shape)
        return do.builder.value(tt.Load, pointer=pointers, mask=mask, other=blank)

    if rows >= splits:
        return reduce(outside, kind, load(do(0)), 0)
    loop = scf.For.build(
        outside, [arith.constant(outside, n, I64) for n in (0, splits, rows)], [blank]
    )
    do.builder = Builder.at_end(loop.body)
    total = combine(do.builder, kind, loop.carried[0], load(do(loop.counter)))
    loop.body.terminator.set_operands([total])
    do.builder = outside
    return reduce(outside, kind, loop.results[0], 0)
