"""`--stream-k`."""

from __future__ import annotations

from dataclasses import dataclass
from math import prod
from typing import Literal

from layoutc.analysis.affine.bounds import programs_needed
from layoutc.analysis.affine.polynomials import Polynomials
from layoutc.analysis.dataflow import shape_of
from layoutc.analysis.kernel import loops_around
from layoutc.analysis.loops import arguments_behind
from layoutc.analysis.resources.loop_buffers import pipeline_usage
from layoutc.analysis.slices import backward_slice
from layoutc.analysis.triton_pipeliner import requested_stages
from layoutc.dialects import scf, tt
from layoutc.dialects.interfaces import DotOp
from layoutc.dialects.launch import AXES, Launch
from layoutc.heuristics import COMBINING_WARPS, FEWEST_SEGMENT_STEPS, FULL_TILE_AREA
from layoutc.ir import Block, Builder, Effects, Module
from layoutc.passmanager import Remarks, option
from layoutc.rewrite.scalars import Scalars
from layoutc.target import TARGETS

from ..scheduling.launch_plans import install, require_one_launch
from ..scheduling.loop_splitting import Cut, static_extent
from ..scheduling.scheduling_pass import SMS_HELP, Obstacle, SchedulingPass, multiprocessors
from .kernels import decides_steps, make_first, make_second
from .pipeline_depth import deepen
from .waves import Waves


@dataclass(frozen=True)
class StreamK(SchedulingPass, name="stream-k"):
    """Evens out a matmul's last wave, by sharing the steps of its tiles among all multiprocessors.

    ```mlir
    tt.func @matmul(...) {
      %sum = scf.for %k = %c0 to %K ... { tt.dot ... }
      tt.store ...
    }
    ```
    becomes, with a launch plan on the module,
    ```mlir
    tt.func @matmul(..., %partials, %grid_x, %grid_y, %grid_z) {
      scf.for %item = %id to %items step %c132 {
        %sum = scf.for %k = %start to %stop ... { tt.dot ... }
        scf.if %is_whole { tt.store ... } else { tt.store %own_slot, %sum }
      }
    }
    tt.func @matmul_combine(...) { ... }
    ```
    A second kernel adds up the tiles that were cut, and runs their epilogues.
    """

    sms: int | None = option(None, SMS_HELP, minimum=1, maximum=4096)
    per_sm: int = option(1, "the programs on each multiprocessor", minimum=1, maximum=8)
    dynamic: Literal["skip", "bounded"] = option(
        "skip", "bounded also rewrites a dynamic shape, and decides when the kernel runs"
    )
    tiles: int | None = option(
        None, "those of the grid (default: the launch's, else going by a store's mask)", minimum=1
    )

    weigh: bool | None = option(
        None,
        "also decline where the second kernel costs more than is saved (default: unless sms is given)",
    )

    def rewrite(self, module: Module, function: tt.Func, remarks: Remarks) -> None:
        dots = function.find(DotOp)
        loops = list(dict.fromkeys(loop for op in dots for loop in loops_around(op)[:1]))
        try:
            require_one_launch(module)
            if len(loops) != 1:
                raise Obstacle(f"the kernel has {len(loops) or 'no'} loops with a dot, not one")
            cut = Cut.of(function, loops[0])
            _check(cut)
            _check_room(module, cut)
            waves = self._waves(module, loops[0])
            which = self._decide(module, cut, waves)
        except Obstacle as obstacle:
            culprit = obstacle.op or next(iter(loops), function)
            remarks.declined(culprit, f"skipped: {obstacle.reason}")
            return
        programs, second = waves.sms * self.per_sm, Cut.of(function, loops[0])
        if self.per_sm == 1:
            deepen(module, cut.loop)
        workspaces = make_first(cut, waves, programs)
        warps = COMBINING_WARPS if waves.area >= FULL_TILE_AREA else COMBINING_WARPS // 2
        make_second(second, waves, warps)
        mebibytes = sum(w.count * w.element.bits // 8 for w in workspaces) / 2**20
        message = f"streamed {which} over {waves.sms} SMs, workspace {mebibytes:.3g} MiB"
        remarks.applied(loops[0], message)
        name, given = function.function_name, (*range(len(workspaces)), *AXES)
        launches = [
            (cut.function, Launch(name, (programs, 1, 1), given)),
            (
                second.function,
                Launch(f"{name}_combine", (max(waves.sms // 2, 1), 1, 1), given, warps),
            ),
        ]
        install(module, function, workspaces, launches)

    def _waves(self, module: Module, loop: scf.For) -> Waves:
        dots = loop.find(DotOp)
        area = sum(prod(shape_of(dot.result)) for dot in dots)
        products = sum(prod(shape_of(dot.result)) * shape_of(dot.a)[-1] for dot in dots)
        weighs = self.sms is None if self.weigh is None else self.weigh
        return Waves(multiprocessors(module, self.sms), area, max(products, 1), weighs)

    def _decide(self, module: Module, cut: Cut, waves: Waves) -> str:
        """Says what is streamed. The kernel decides again, by the grid that it is really given."""
        extent = static_extent(cut.loop, Polynomials())
        tiles = self.tiles or (extent and module.programs) or programs_needed(cut.function)
        if extent and (steps := -(-extent[0] // extent[1])) <= FEWEST_SEGMENT_STEPS:
            raise Obstacle(f"a tile has only {steps} steps")
        if extent and isinstance(tiles, int):
            return _decide_now(waves, tiles, steps)
        if self.dynamic == "bounded":
            return "a badly filled last wave"
        unknown = [*([] if isinstance(tiles, int) else tiles), *decides_steps(cut)]
        if names := arguments_behind(unknown, cut.function):
            raise Obstacle(
                f"the shape is dynamic ({', '.join(names)}); use bind-args or dynamic=bounded"
            )
        if not extent:
            raise Obstacle("the number of steps depends on the grid; use dynamic=bounded")
        raise Obstacle("no store's mask shows the number of tiles; give tiles or dynamic=bounded")


def _decide_now(waves: Waves, tiles: int, steps: int) -> str:
    do, last = Scalars(Builder.at_end(Block())), tiles % waves.sms
    if not 0 < 2 * last < waves.sms:
        raise Obstacle(f"the last wave is {(last or waves.sms) / waves.sms:.0%} full")
    _, rest, segments, share = (number.known for number in waves.divide(do(tiles), do(steps)))
    if not rest:
        raise Obstacle(
            f"cutting {last} of {tiles} tiles from {steps} steps to {share} would save less than it costs"
        )
    return f"{rest} of {tiles} tiles, in {segments} segments each,"


def _check(cut: Cut) -> None:
    if not cut.accumulators:
        raise Obstacle("the loop accumulates nothing")
    if prints := cut.function.find(tt.Print):
        raise Obstacle("a print would name other programs, and be done by more threads", prints[0])
    for value in backward_slice(decides_steps(cut)):
        op = value.op
        if isinstance(op, tt.ProgramId | scf.Structured) or (op and op.effects is not Effects.NONE):
            raise Obstacle("the tiles may differ in their number of steps")


def _check_room(module: Module, cut: Cut) -> None:
    """In a loop over tiles, Triton no longer lets a TMA store reuse the operands' shared memory."""
    stored = [store.source.type for store in cut.function.find(tt.DescriptorWrite)]
    stages = requested_stages(cut.loop) or module.num_stages or 1
    needed = pipeline_usage(cut.loop, stages, stored).data
    target = TARGETS.get(module.capability)
    if stored and target and needed > target.shared_bytes:
        raise Obstacle(
            f"{stages} stages and the stored tile would need {needed} bytes of shared memory, "
            f"and {target} has {target.shared_bytes}"
        )
