"""`--stream-k`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

from layoutc.analysis.bounds import programs_needed
from layoutc.analysis.kernel import loops_around
from layoutc.analysis.loops import arguments_behind, sources_of
from layoutc.analysis.polynomials import Polynomials
from layoutc.dialects import scf, tt
from layoutc.dialects.launch import AXES, Launch
from layoutc.ir import Effects, Module
from layoutc.passmanager import Remarks, option

from .base import SMS_HELP, Obstacle, SchedulingPass, multiprocessors
from .cutting import Cut, static_extent
from .plans import install, require_one_launch
from .segments import FEWEST_STEPS, make_first, make_second, whole_tiles

_DOTS = tt.Dot | tt.DotScaled


@dataclass(frozen=True)
class StreamK(SchedulingPass, name="stream-k"):
    """Evens out a matmul's last wave, by laying the steps of its last tiles end to end.

    Each program takes an equal share of them. A second kernel adds up the tiles that were cut, and
    runs their epilogues.
    """

    sms: int | None = option(None, SMS_HELP, minimum=1, maximum=4096)
    per_sm: int = option(1, "the programs on each multiprocessor", minimum=1, maximum=8)
    dynamic: Literal["skip", "bounded"] = option(
        "skip", "bounded also rewrites a dynamic shape, and decides when the kernel runs"
    )
    tiles: int | None = option(
        None, "those of the grid (default: the launch's, else going by a store's mask)", minimum=1
    )

    def rewrite(self, module: Module, function: tt.Func, remarks: Remarks) -> None:
        dots = [op for op in function.walk() if isinstance(op, _DOTS)]
        loops = list(dict.fromkeys(loop for op in dots for loop in loops_around(op)[:1]))
        programs = multiprocessors(module, self.sms) * self.per_sm
        try:
            require_one_launch(module)
            if len(loops) != 1:
                raise Obstacle(f"the kernel has {len(loops) or 'no'} loops with a dot, not one")
            cut = Cut.of(function, loops[0])
            _check(cut)
            tiles = self._tiles(module, cut, programs)
        except Obstacle as obstacle:
            culprit = obstacle.op or next(iter(loops), function)
            remarks.declined(culprit, f"skipped: {obstacle.reason}")
            return
        second = Cut.of(function, loops[0])
        workspaces = make_first(cut, programs, decides=tiles is None)
        make_second(second, programs, decides=tiles is None)
        which = "a badly filled last wave"
        if tiles is not None:
            which = f"{tiles - whole_tiles(tiles, programs)} of {tiles} tiles"
        mebibytes = sum(w.count * w.element.bits // 8 for w in workspaces) / 2**20
        message = f"streamed {which} over {programs} programs, workspace {mebibytes:.3g} MiB"
        remarks.applied(loops[0], message)
        name, given = function.function_name, (*range(len(workspaces)), *AXES)
        launches = [
            (cut.function, Launch(name, (programs, 1, 1), given)),
            (second.function, Launch(f"{name}_combine", (2 * programs, 1, 1), given)),
        ]
        install(module, function, workspaces, launches)

    def _tiles(self, module: Module, cut: Cut, programs: int) -> int | None:
        """None if the kernel is to decide for itself."""
        extent = static_extent(cut.loop, Polynomials(cut.function))
        tiles: Any = self.tiles or programs_needed(cut.function)
        if extent and module.programs and not self.tiles:
            # With `bounded`, one compilation is to serve every grid.
            tiles = module.programs if isinstance(tiles, int) or self.dynamic == "skip" else tiles
        if extent and (steps := -(-extent[0] // extent[1])) <= FEWEST_STEPS:
            raise Obstacle(f"a tile has only {steps} steps")
        if extent and isinstance(tiles, int):
            rest = tiles % programs
            if not 0 < 2 * rest < programs:
                raise Obstacle(f"the last wave is {(rest or programs) / programs:.0%} full")
            return tiles
        if self.dynamic == "bounded":
            return None
        unknown = [*([] if isinstance(tiles, int) else tiles), *cut.loop.operands[:3]]
        if names := arguments_behind(unknown, cut.function):
            raise Obstacle(
                f"the shape is dynamic ({', '.join(names)}); use bind-args or dynamic=bounded"
            )
        raise Obstacle("no store's mask shows the number of tiles; give tiles or dynamic=bounded")


def _check(cut: Cut) -> None:
    if not cut.accumulators:
        raise Obstacle("the loop accumulates nothing")
    for value in sources_of(cut.loop.operands[:3]):
        op = value.op
        if isinstance(op, tt.ProgramId | scf.Structured) or (op and op.effects is not Effects.NONE):
            raise Obstacle("the tiles may differ in their number of steps")
