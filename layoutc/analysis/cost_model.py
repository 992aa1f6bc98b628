"""Which unit of a multiprocessor a loop keeps busy, and which it leaves idle."""

from __future__ import annotations

from layoutc.analysis.resources.loop_buffers import bytes_of, tile_bytes
from layoutc.analysis.resources.registers import held_elements
from layoutc.analysis.shared_copies import copies_of
from layoutc.analysis.slices import backward_slice
from layoutc.analysis.views import trace
from layoutc.dialects import arith, scf, tt, ttng
from layoutc.heuristics import RING_BYTES, ROOMY_RING, TURNED_SHARE
from layoutc.ir import FloatType, Op, TensorType
from layoutc.target import INSTRUCTIONS, LEAST_COPY_BYTES, TritonVersion


def waits_for_registers(loop: scf.For) -> bool:
    """Whether the tensor core would stand idle in each trip, while threads work on its data."""
    for dot in loop.find(ttng.WarpGroupDot):
        if isinstance(dot.a.type, TensorType) and loop.contains(dot.a):
            return True
        for user in dot.result.uses:
            adds_on = isinstance(user, ttng.WarpGroupDot) and user.c is dot.result
            if user.block is dot.block and not user.is_terminator and not adds_on:
                return True
    return False


def gains_by_tma_stores(loop: scf.For) -> bool:
    """Whether it is one product with block scales, whose epilogue is a large share of a tile's time.

    Its rings are deep enough to spare a buffer for the store. Attention's and large tiles' are not.
    """
    dots = loop.find(ttng.WarpGroupDot)
    if len(dots) != 1 or isinstance(dots[0].a.type, TensorType) or not waits_for_registers(loop):
        return False
    return tile_bytes(loop) * ROOMY_RING <= RING_BYTES


def chains_dots(loop: scf.For) -> bool:
    """Whether threads make one dot's left operand from another's result, as in attention."""
    dots = loop.find(ttng.WarpGroupDot)
    sources = backward_slice((dot.a for dot in dots), lambda v: bool(v.op) and loop.contains(v))
    return any(dot.result in sources for dot in dots)


def copies_an_operand(loop: scf.For) -> bool:
    """Whether threads compute a dot's right operand in each trip, and write it to shared memory."""
    return any(isinstance(op, arith.Elementwise | tt.Join) for op in _right_makers(loop))


def turned_loads(loop: scf.For, version: TritonVersion) -> list[tt.Load]:
    """Those of 32-bit operands that do not lie along K, if they are much of what a trip loads.

    Triton turns such a tile by `cp.async`, word by word and with many bank conflicts.
    """
    allocs = (
        trace(side).only_buffer for dot in loop.find(ttng.WarpGroupDot) for side in (dot.a, dot.b)
    )
    turned = []
    for alloc in dict.fromkeys(filter(None, allocs)):
        load, (copy,) = alloc.operands[0].op, copies_of(alloc, version)
        if isinstance(load, tt.Load) and loop.contains(load) and copy.bits == 32:
            access = copy.access()
            turned += [load] * (access.vector_bytes == LEAST_COPY_BYTES and access.ways > 2)
    is_much = bytes_of({load.result for load in turned}) >= TURNED_SHARE * tile_bytes(loop)
    return turned if is_much else []


def chooses_an_operand(loop: scf.For) -> bool:
    """Whether a right operand comes out of a branch. Each of two consumers would have to repeat that."""
    return any(isinstance(op, scf.If) for op in _right_makers(loop))


def _right_makers(loop: scf.For) -> list[Op | None]:
    """The loop's ops that give its dots' right operands, before any view."""
    tiles = (trace(dot.b).tile for dot in loop.find(ttng.WarpGroupDot))
    return [tile.op for tile in tiles if loop.contains(tile)]


def instructions_per_trip(loop: scf.For, version: TritonVersion) -> int:
    """Roughly, what a thread spends on tensors of floats."""
    total = 0
    for op in loop.find(arith.Elementwise):
        type_ = op.results[0].type
        if isinstance(type_, TensorType) and isinstance(type_.element, FloatType):
            total += held_elements(type_, version) * INSTRUCTIONS.get(op.name, 1)
    return total
