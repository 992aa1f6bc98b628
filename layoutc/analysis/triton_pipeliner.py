"""What Triton's own pipeliner would do to a loop's global accesses, whatever they overlap.

Where it is in doubt, this says that they stay in order. A test holds it against Triton.
"""

from __future__ import annotations

from layoutc.analysis.affine.axis_info import AxisInfo
from layoutc.analysis.effects import orders_everything
from layoutc.analysis.slices import backward_slice
from layoutc.dialects import builtin, scf, tt, ttg, ttng
from layoutc.dialects.interfaces import LoadOp, LoopOp, MmaOp, buffer_operands
from layoutc.ir import AnyValue, Module, Op, TensorType
from layoutc.ir.attributes import integer_value
from layoutc.layouts import Blocked, NvmmaShared
from layoutc.target import LEAST_COPY_BYTES

NUM_STAGES = "tt.num_stages"


def stages_of(loop: scf.For, module: Module) -> int:
    """The loop's own, or else the kernel's."""
    stages = requested_stages(loop)
    return module.num_stages if stages is None else stages


def prefetched_loads(loop: scf.For) -> set[Op]:
    """The loads that it starts in an earlier trip: dots' operands, and what gives their addresses."""
    stops_it = LoopOp | tt.Assert | tt.Print
    if any(isinstance(op, stops_it) or orders_everything(op) for op in loop.walk()[1:]):
        return set()
    if any(value.op is None for value in loop.yielded):
        return set()
    found: set[Op] = set()
    axis_info = AxisInfo()
    for load in _loads_feeding_dots(loop):
        if not _is_copied_ahead(load, axis_info):
            continue
        sources = filter(loop.contains, backward_slice(load.operands, loop.contains))
        needed = [inner for value in sources if value.op for inner in value.op.walk()]
        if not any(isinstance(op, MmaOp | ttng.TmemLoad) for op in needed):
            found.update([load], (op for op in needed if isinstance(op, tt.Load)))
    return found


def could_prefetch(load: Op, loop: scf.For) -> bool:
    """Whether it would start a load in an earlier trip, had the loop a `num_stages` of its own.

    The loop may be pipelined already, so the waits and fences in it do not count.
    """
    stops_it = LoopOp | tt.Assert | tt.Print | builtin.Barrier | ttg.Barrier | ttg.LocalBarrier
    if any(isinstance(op, stops_it) for op in loop.walk()[1:]):
        return False
    is_in_every_trip = isinstance(load, tt.Load) and load.block is loop.body
    return is_in_every_trip and _is_copied_ahead(load, AxisInfo())


def _factors(op: Op) -> list[AnyValue]:
    return [op.a, op.b] if isinstance(op, tt.Dot) else [getattr(op, n) for n in buffer_operands(op)]


def _loads_feeding_dots(loop: scf.For) -> list[Op]:
    def follows(value: AnyValue) -> bool:
        ends = MmaOp | LoadOp | scf.If | ttng.TmemLoad
        return value.block is loop.body and value.op is not None and not isinstance(value.op, ends)

    factors = [value for op in loop.body for value in _factors(op)]
    ops = (value.op for value in backward_slice(factors, follows) if value.block is loop.body)
    return [op for op in ops if isinstance(op, LoadOp)]


def _is_copied_ahead(load: Op, axis_info: AxisInfo) -> bool:
    if not isinstance(load, tt.Load):
        return True
    tile = load.result.type
    if not isinstance(tile, TensorType) or not isinstance(tile.encoding, Blocked):
        return False
    axis, least = tile.encoding.order[0], max(8 * LEAST_COPY_BYTES // tile.element.bits, 1)
    if tile.encoding.per_thread[axis] < least:
        return False
    buffers = (op.result.type.encoding for op in load.result.uses if isinstance(op, ttg.LocalAlloc))
    for buffer in buffers if least > 1 else ():
        # A copy cannot turn a tile of narrow elements.
        if isinstance(buffer, NvmmaShared) and axis != (
            0 if buffer.transposed else buffer.rank - 1
        ):
            return False
    return axis_info.vector_width(load, axis, least) == least


def pipelined_loops(root: Op, default: int) -> list[scf.For]:
    """Those that Triton would pipeline, given the kernel's `num_stages`."""
    stages = {loop: integer_value(loop.attributes.get(NUM_STAGES)) for loop in root.find(scf.For)}
    return [loop for loop, count in stages.items() if (default if count is None else count) > 1]


def requested_stages(root: Op) -> int | None:
    """The `num_stages` of the innermost loop that gives one."""
    counts = (
        integer_value(loop.attributes.get(NUM_STAGES)) for loop in reversed(root.find(scf.For))
    )
    return next((count for count in counts if count is not None), None)
