"""Estimates of what a loop asks of a multiprocessor: registers, shared memory and arithmetic."""

from __future__ import annotations

from itertools import accumulate
from math import prod

from layoutc.analysis.dataflow import tensors_of, text_order
from layoutc.analysis.kernel import innermost_loops, loops_around
from layoutc.analysis.prefetchable_loads import tile_loads
from layoutc.analysis.slices import web_of
from layoutc.analysis.views import computing_users
from layoutc.dialects import arith, scf, tt, ttg, ttng
from layoutc.ir import AnyValue, FloatType, Op, TensorType
from layoutc.layouts import NvidiaMma
from layoutc.target import WARP_GROUP, TritonVersion

SPARE_REGISTERS = 32
"""For addresses, counters and temporaries."""
CONSUMER_REGISTERS = 232
"""What each of two groups of warps can have beside a loader."""
_PER_BLOCK_BYTES = 1024
"""The driver's share of shared memory."""
_MULTIPROCESSOR_BYTES = 233_472
_EXPONENTIALS_A_CYCLE = 16
_PRODUCT_BITS_A_CYCLE = 2048 * 16
"""A multiprocessor multiplies and adds 2,048 pairs of halves in a cycle."""


def blocks_that_fit(shared_bytes: int) -> int:
    return _MULTIPROCESSOR_BYTES // (shared_bytes + _PER_BLOCK_BYTES)


def registers_of(value: AnyValue, version: TritonVersion) -> int:
    assert isinstance(value.type, TensorType)
    elements = 1 << sum(map(bool, value.type.layout(version)["register"]))
    return -(-elements * value.type.element.bits // 32)


def _stays_in_registers(value: AnyValue) -> bool:
    """The compiler makes indices, masks and repeated elements where it needs them."""
    assert isinstance(value.type, TensorType)
    if isinstance(value.op, arith.Constant | tt.Splat | tt.Broadcast):
        return False
    if isinstance(value.op, tt.DescriptorRead | tt.Load) and not computing_users(value):
        return False
    is_sum = isinstance(value.type.encoding, NvidiaMma) and not isinstance(
        value.op, arith.Elementwise
    )
    return isinstance(value.type.element, FloatType) or (is_sum and value.type.element.bits == 32)


def peak_registers(root: Op, version: TritonVersion) -> int:
    """The most registers of a thread that tensors take at once, in the innermost loops."""
    order = text_order(root)
    ends = {op: order[op.walk()[-1]] for op in order if op.regions}
    changes = [0] * (len(order) + 2)
    unseen = dict.fromkeys(filter(_stays_in_registers, tensors_of(order)))
    while unseen:
        value, _ = unseen.popitem()
        spans = [_span(value, root, order, ends)]
        for other in _sharing_registers(value):
            if unseen.pop(other, value) is None:
                spans.append(_span(other, root, order, ends))
        reached = 0
        for start, end in sorted(spans):
            changes[max(start, reached)] += registers_of(value, version)
            reached = max(end, reached)
            changes[reached] -= registers_of(value, version)
    live = list(accumulate(changes))
    # A branch without dots, such as an epilogue, works through its tensors bit by bit.
    blocks = {loop.body for loop in innermost_loops(root)}
    blocks |= {dot.block for dot in root.find(ttng.WarpGroupDot) if dot.block}
    return max((live[order[op]] for block in blocks for op in block), default=0)


def _span(value: AnyValue, root: Op, order: dict[Op, int], ends: dict[Op, int]) -> tuple[int, int]:
    owner = value.op or value.block.op
    assert owner is not None
    start = end = ends.get(owner, order[owner]) if value.op else order[owner]
    for user in (user for user in value.uses if user in order):
        repeats = [loop for loop in loops_around(user, root) if not loop.contains(value)]
        end = max(end, ends[repeats[-1]] if repeats else order[user])
    return start, end


def _sharing_registers(value: AnyValue) -> list[AnyValue]:
    """A sum stays where it is through loops, branches and the dots that add to it."""
    web = web_of([value], ends_at=arith.Constant)
    adding = (u for v in web for u in v.uses if isinstance(u, ttng.WarpGroupDot) and u.c is v)
    return web + [dot.result for dot in adding]


def ring_bytes(root: Op, stages: int) -> int:
    """About what the rings of a scope or loop will take, with the tiles it reads from outside."""
    loads = (load for load in tile_loads(root) if loops_around(load, root.parent))
    streamed = [load.results[0].type for load in loads]
    operands = {value for op in root.find(ttng.WarpGroupDot) for value in (op.a, op.b)}
    resident = [
        v.type for v in operands if isinstance(v.op, ttg.LocalAlloc) and not root.contains(v)
    ]
    sizes = [[t.bytes for t in types if hasattr(t, "bytes")] for types in (streamed, resident)]
    return sum(sizes[0]) * stages + sum(sizes[1])


def fits_twice(root: Op, stages: int, warps: int, version: TritonVersion) -> bool:
    """Whether a multiprocessor has the registers and shared memory for two such programs."""
    operands = [dot.a for dot in root.find(ttng.WarpGroupDot) if isinstance(dot.a.type, TensorType)]
    needed = peak_registers(root, version) + SPARE_REGISTERS
    needed += sum(registers_of(value, version) for value in operands)
    has_registers = needed * warps <= CONSUMER_REGISTERS * WARP_GROUP
    return has_registers and blocks_that_fit(ring_bytes(root, stages)) > 1


def is_bound_by_exponentials(loop: scf.For) -> bool:
    results = (op.results[0].type for op in loop.walk() if op.name in ("math.exp", "math.exp2"))
    exponentials = sum(prod(t.shape) for t in results if isinstance(t, TensorType))
    products = sum(
        prod(dot.result.type.shape) * dot.b.type.shape[0] * dot.b.type.element.bits
        for dot in loop.find(ttng.WarpGroupDot)
    )
    return exponentials / _EXPONENTIALS_A_CYCLE >= products / _PRODUCT_BITS_A_CYCLE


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
