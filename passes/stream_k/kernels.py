"""The two kernels of stream-K.

Of T tiles on U multiprocessors, those of the full waves stay whole. Each of the R others is cut
along K into up to U / R segments. All tiles are cut at the same steps, so that programs that run
at once read the same operands, and find them in the cache.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from layoutc.analysis.affine.algebra import Polynomial
from layoutc.analysis.affine.polynomials import Polynomials
from layoutc.analysis.dataflow import free_values
from layoutc.dialects import scf, tt
from layoutc.dialects.launch import AXES, Workspace
from layoutc.ir import AnyValue, Block, Builder, Effects, Op, TensorType
from layoutc.ir.types import I32
from layoutc.rewrite.dead_code import erase_dead_code
from layoutc.rewrite.reductions import combine, neutral
from layoutc.rewrite.rematerialize import recompute
from layoutc.rewrite.scalars import Scalar, Scalars

from ..scheduling.access_order import synchronize_second_kernel
from ..scheduling.loop_splitting import Cut
from ..scheduling.partial_results import Partial
from .waves import Division, Waves


@dataclass
class _Frame:
    """What both kernels work out before anything else."""

    do: Scalars
    partials: list[Partial]
    body: list[Op]
    """The original kernel, less what is the same for all tiles."""
    grid: dict[str, Scalar]
    steps: Scalar
    division: Division

    @classmethod
    def write(cls, cut: Cut, waves: Waves) -> _Frame:
        function, entry = cut.function, cut.function.regions[0].blocks[0]
        partials = [Partial.add_to(function, each, reduced=False) for each in cut.accumulators]
        extents = {axis: function.add_argument(I32, f"grid_{axis}") for axis in AXES}
        for op in function.find(tt.NumPrograms):
            op.replace_with(extents[op.axis])
        body = _varying(entry)
        do = Scalars(Builder.at_end(entry))
        copies: dict[Any, Any] = {}
        for value in decides_steps(cut):
            recompute(value, function, do.builder, copies)
        step = do(copies.get(cut.loop.step, cut.loop.step))
        # An early return may have kept the original from a loop whose step is 0.
        steps = do.evaluate(_span(cut), copies).at_least(0).over(step.at_least(1))
        grid = {axis: do(extent) for axis, extent in extents.items()}
        division = waves.divide(grid["x"] * grid["y"] * grid["z"], steps)
        return cls(do, partials, body, grid, steps, division)

    def replay(self, tile: Scalar) -> None:
        """Moves the original kernel to the builder, where it works on this tile."""
        rest, x = divmod(tile, self.grid["x"])
        z, y = divmod(rest, self.grid["y"])
        ids = {axis: index.to(I32) for axis, index in zip(AXES, (x, y, z), strict=True)}
        for op in self.body:
            self.do.builder.insert(op)
        for old in [inner for op in self.body for inner in op.find(tt.ProgramId)]:
            old.replace_with(ids[old.axis])


def _span(cut: Cut) -> Polynomial:
    polynomials = Polynomials()
    return polynomials[cut.loop.upper] - polynomials[cut.loop.lower]


def decides_steps(cut: Cut) -> list[AnyValue]:
    """What a tile's number of steps depends on. Where its loop starts may cancel out."""
    return [*(atom.value for atom in _span(cut).atoms if atom.value), cut.loop.step]


def _varying(entry: Block) -> list[Op]:
    """Descriptors are to be made once, which Triton does not see to."""
    found: dict[Op, None] = {}
    for op in list(entry)[:-1]:
        is_fixed = op.effects is Effects.NONE and not isinstance(op, tt.ProgramId)
        is_small = not any(isinstance(value.type, TensorType) for value in op.results)
        if not (is_fixed and is_small) or any(value.op in found for value in free_values(op)):
            found[op] = None
    return list(found)


def make_first(cut: Cut, waves: Waves, programs: int) -> list[Workspace]:
    """The programs take turns at the whole tiles, then at the segments. Segment n has slot n."""
    epilogue, frame = cut.epilogue, _Frame.write(cut, waves)
    do, steps, (whole, rest, segments, share) = frame.do, frame.steps, frame.division
    bounds = do.of_grid(tt.ProgramId, "x"), whole + rest * segments, do(programs)
    loop = scf.For.build(do.builder, [bound.to(I32) for bound in bounds])
    do.builder = Builder.at_end(loop.body)
    item = do(loop.counter)
    is_whole, slot = do.test(item, "slt", whole), item - whole
    segment, tile = divmod(slot, rest.at_least(1))
    start = do.choose(is_whole, 0, segment * share)
    stop = do.choose(is_whole, steps, (start + share).at_most(steps))
    frame.replay(do.choose(is_whole, item, whole + tile))
    do.builder = Builder.before(cut.loop)
    cut.restrict(do, start, stop)
    for detour in cut.detours:
        if ops := list(detour)[:-1]:
            guard = scf.If.build(Builder.at_end(detour), is_whole)
            for op in ops:
                Builder.at_end(guard.then).insert(op)
    branch = scf.If.build(Builder.after(cut.loop), is_whole)
    for op in epilogue:
        Builder.at_end(branch.then).insert(op)
    do.builder = Builder.at_end(branch.otherwise())
    for partial in frame.partials:
        partial.store(slot)
    erase_dead_code(cut.function)
    return [Workspace(partial.element, partial.size * waves.sms) for partial in frame.partials]


def make_second(cut: Cut, waves: Waves, warps: int) -> None:
    """Program r adds up the segments of the r-th tile that was cut, in order."""
    cut.drop_checked_assertions()
    frame = _Frame.write(cut, waves)
    do, (whole, rest, segments, _) = frame.do, frame.division
    tile = do.of_grid(tt.ProgramId, "x")
    do.builder = Builder.at_end(scf.If.build(do.builder, do.test(tile, "slt", rest)).then)
    frame.replay(whole + tile)
    outside = do.builder = Builder.before(cut.loop)
    cut.finish_advances(do)
    blanks = [neutral(outside, p.accumulator, p.type) for p in frame.partials]
    loop = scf.For.build(outside, [n.to(I32) for n in (tile, rest * segments, rest)], blanks)
    inside = do.builder = Builder.at_end(loop.body)
    totals = []
    for partial, total, result in zip(frame.partials, loop.carried, loop.results, strict=True):
        part = inside.value(tt.Load, pointer=partial.pointers(do(loop.counter), partial.shape))
        totals.append(combine(inside, partial.accumulator.kind, total, part))
        partial.hand_over(outside, result)
    loop.body.terminator.set_operands(totals)
    cut.loop.erase()
    erase_dead_code(cut.function)
    synchronize_second_kernel(cut.function, [p.workspace for p in frame.partials], warps)
