"""The two kernels of stream-K.

T tiles of I steps run on U programs. The first D tiles stay whole. The steps of the others are laid
end to end, and each program takes q of them, cut into segments where a tile ends. A segment that is
not a whole tile goes to the workspace: to slot 2u if program u starts with it, else to 2u + 1.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from layoutc.analysis.dataflow import free_values
from layoutc.dialects import scf, tt
from layoutc.dialects.launch import AXES, Workspace
from layoutc.ir import Block, Builder, Effects, Op, TensorType
from layoutc.ir.types import I32

from ..scalars import Scalar, Scalars
from .combining import combine, neutral
from .cutting import Cut, erase_dead_code, recompute, trips_of
from .partials import Partial
from .plans import add_parameter

FEWEST_STEPS = 8
"""A shorter segment costs more to start and to store than it saves."""


def whole_tiles(tiles: int, programs: int) -> int:
    """All waves but the last full one, so that every program's share is long."""
    return max(tiles // programs - 1, 0) * programs


@dataclass
class _Schedule:
    """What both kernels work out before anything else."""

    do: Scalars
    partials: list[Partial]
    body: list[Op]
    """The original kernel, less what is the same for all tiles."""
    grid: dict[str, Scalar]
    steps: Scalar
    whole: Scalar
    streamed_steps: Scalar
    share: Scalar

    @classmethod
    def write(cls, cut: Cut, programs: int, decides: bool) -> _Schedule:
        function, entry = cut.function, cut.function.regions[0].blocks[0]
        partials = [Partial.add_to(function, each, reduced=False) for each in cut.accumulators]
        extents = {axis: add_parameter(function, f"grid_{axis}", I32) for axis in AXES}
        for op in function.find(tt.NumPrograms):
            op.replace_with(extents[op.axis])
        body = _varying(entry)
        do = Scalars(Builder.at_end(entry))
        copies: dict[Any, Any] = {}
        for bound in cut.loop.operands[:3]:
            recompute(bound, function, do.builder, copies)
        steps, grid = trips_of(do, cut.loop, copies), {a: do(v) for a, v in extents.items()}
        tiles = grid["x"] * grid["y"] * grid["z"]
        waves, rest = divmod(tiles, programs)
        whole = (waves - 1).at_least(0) * programs
        if decides:
            is_ragged = do.both(do.test(0, "slt", rest), do.test(rest * 2, "slt", programs))
            pays = do.both(is_ragged, do.test(FEWEST_STEPS, "slt", steps))
            whole = do.choose(pays, whole, tiles)
        streamed = (tiles - whole) * steps
        share = streamed.over(programs).at_least(FEWEST_STEPS)
        return cls(do, partials, body, grid, steps, whole, streamed, share)

    def replay(self, tile: Scalar) -> None:
        """Moves the original kernel to the builder, where it works on this tile."""
        rest, x = divmod(tile, self.grid["x"])
        z, y = divmod(rest, self.grid["y"])
        ids = {axis: index.to(I32) for axis, index in zip(AXES, (x, y, z), strict=True)}
        for op in self.body:
            self.do.builder.insert(op)
        for old in [inner for op in self.body for inner in op.find(tt.ProgramId)]:
            old.replace_with(ids[old.axis])


def _varying(entry: Block) -> list[Op]:
    """Descriptors are to be made once, which Triton does not see to."""
    found: dict[Op, None] = {}
    for op in list(entry)[:-1]:
        is_fixed = op.effects is Effects.NONE and not isinstance(op, tt.ProgramId)
        is_small = not any(isinstance(value.type, TensorType) for value in op.results)
        if not (is_fixed and is_small) or any(value.op in found for value in free_values(op)):
            found[op] = None
    return list(found)


def make_first(cut: Cut, programs: int, decides: bool) -> list[Workspace]:
    epilogue, plan = cut.epilogue, _Schedule.write(cut, programs, decides)
    do, steps = plan.do, plan.steps
    program = do.of_grid(tt.ProgramId, "x")
    begin = (program * plan.share).at_most(plan.streamed_steps)
    end = (begin + plan.share).at_most(plan.streamed_steps)
    first = begin // steps.at_least(1)
    segments = do.choose(do.test(begin, "slt", end), end.over(steps.at_least(1)) - first, 0)
    # The counter is the tile while tiles are whole, and goes on in the same steps after them.
    turn = program + (plan.whole - program).at_least(0).over(programs) * programs
    bounds = program, turn + segments * programs, do(programs)
    loop = scf.For.build(do.builder, [bound.to(I32) for bound in bounds])
    do.builder = Builder.at_end(loop.body)
    counter = do(loop.counter)
    is_whole = do.test(counter, "slt", turn)
    streamed = first + (counter - turn) // programs
    start = do.choose(is_whole, 0, (begin - streamed * steps).at_least(0))
    stop = do.choose(is_whole, steps, (end - streamed * steps).at_most(steps))
    plan.replay(do.choose(is_whole, counter, plan.whole + streamed))
    do.builder = Builder.before(cut.loop)
    cut.restrict(do, start, stop)
    do.builder = Builder.after(cut.loop)
    branch = scf.If.build(do.builder, do.test(stop - start, "eq", steps))
    for op in epilogue:
        Builder.at_end(branch.then).insert(op)
    do.builder = Builder.at_end(branch.otherwise())
    slot = program * 2 + do.choose(do.test(counter, "eq", turn), 0, 1)
    for partial in plan.partials:
        partial.store(slot)
    erase_dead_code(cut.function)
    return [Workspace(partial.element, partial.size * 2 * programs) for partial in plan.partials]


def make_second(cut: Cut, programs: int, decides: bool) -> None:
    plan = _Schedule.write(cut, programs, decides)
    do = plan.do
    streamed = do.of_grid(tt.ProgramId, "x")
    begin = streamed * plan.steps
    first, last = begin // plan.share, (begin + plan.steps - 1) // plan.share
    was_cut = do.both(do.test(begin, "slt", plan.streamed_steps), do.test(first, "ne", last))
    do.builder = Builder.at_end(scf.If.build(do.builder, was_cut).then)
    plan.replay(plan.whole + streamed)
    outside = do.builder = Builder.before(cut.loop)
    cut.finish_advances(do)
    blanks = [neutral(outside, p.accumulator.kind, p.type) for p in plan.partials]
    loop = scf.For.build(outside, [first.to(I32), (last + 1).to(I32), do(1).to(I32)], blanks)
    inside = do.builder = Builder.at_end(loop.body)
    program = do(loop.counter)
    slot = program * 2 + do.choose(do.test(program * plan.share, "slt", begin), 1, 0)
    totals = []
    for partial, total, result in zip(plan.partials, loop.carried, loop.results, strict=True):
        part = inside.value(tt.Load, pointer=partial.pointers(slot, partial.shape))
        totals.append(combine(inside, partial.accumulator.kind, total, part))
        partial.hand_over(outside, result)
    loop.body.terminator.set_operands(totals)
    cut.loop.erase()
    erase_dead_code(cut.function)
