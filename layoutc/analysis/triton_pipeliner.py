"""What Triton's own pipeliner would do to a loop's global accesses, whatever they overlap.

Where it is in doubt, this says that they stay in order. A test holds it against Triton.
"""

from __future__ import annotations

from layoutc.analysis.affine.axis_info import AxisInfo
from layoutc.analysis.dataflow import free_values
from layoutc.analysis.effects import orders_everything
from layoutc.analysis.slices import sources_of
from layoutc.dialects import scf, tt, ttng
from layoutc.dialects.interfaces import buffer_operands
from layoutc.ir import AnyValue, Op, TensorType
from layoutc.ir.attributes import integer_value
from layoutc.layouts import Blocked

_LEAST_COPY_BITS = 32
DOTS = tt.Dot | ttng.WarpGroupDot | ttng.QueuedMma


def prefetched_loads(loop: scf.For) -> set[Op]:
    """The loads that it starts in an earlier trip: dots' operands, and what gives their addresses."""
    stops_it = scf.For | scf.While | tt.Assert | tt.Print
    if any(isinstance(op, stops_it) or orders_everything(op) for op in loop.walk()[1:]):
        return set()
    if any(value.op is None for value in loop.yielded):
        return set()
    found: set[Op] = set()
    for load in filter(_is_copied_ahead, _loads_feeding_dots(loop)):
        sources = (value.op for value in sources_of(load.operands) if loop.contains(value))
        needed = [inner for op in sources if op for inner in op.walk()]
        if not any(isinstance(op, DOTS | ttng.TmemLoad) for op in needed):
            found.update([load], (op for op in needed if isinstance(op, tt.Load)))
    return found


def _factors(op: Op) -> list[AnyValue]:
    return [op.a, op.b] if isinstance(op, tt.Dot) else [getattr(op, n) for n in buffer_operands(op)]


def _loads_feeding_dots(loop: scf.For) -> list[Op]:
    seen: dict[Op, None] = {}
    pending = [value for op in loop.body for value in _factors(op)]
    while pending:
        op = pending.pop().op
        if op is not None and op.block is loop.body and op not in seen:
            seen[op] = None
            if not isinstance(op, DOTS | tt.Load | tt.DescriptorRead | scf.If | ttng.TmemLoad):
                pending += free_values(op)
    return [op for op in seen if isinstance(op, tt.Load | tt.DescriptorRead)]


def _is_copied_ahead(load: Op) -> bool:
    if not isinstance(load, tt.Load):
        return True
    tile = load.result.type
    if not isinstance(tile, TensorType) or not isinstance(tile.encoding, Blocked):
        return False
    axis, least = tile.encoding.order[0], max(_LEAST_COPY_BITS // tile.element.bits, 1)
    if tile.encoding.per_thread[axis] < least:
        return False
    function = next(op for op in load.ancestors() if isinstance(op, tt.Func))
    return AxisInfo(function).vector_width(load, axis, least) == least


NUM_STAGES = "tt.num_stages"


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
