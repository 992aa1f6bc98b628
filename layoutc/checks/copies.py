"""Data that goes through registers from one buffer to another, where it need not."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from layoutc.analysis.dataflow import allocation_of, views_between
from layoutc.analysis.mma_layouts import readable_as
from layoutc.analysis.slices import all_users
from layoutc.analysis.views import ViewStep, compose, step_of, tma_buffer
from layoutc.checks.finding import FOR_ENGINEERS, Cause, Finding, Kind
from layoutc.dialects import tt, ttg, ttng
from layoutc.dialects.interfaces import buffer_operands
from layoutc.errors import LayoutError
from layoutc.ir import Access, AnyValue, BufferType, Effects, Module, Op, TensorType
from layoutc.ir.types import ShapedType
from layoutc.layouts import NvmmaShared, SharedEncoding
from layoutc.layouts.shared import SWIZZLES
from layoutc.target import Target, TritonVersion

_Reader = tuple[Op, str, list[ViewStep]]
"""An MMA, the operand that it reads, and the views on the way to that."""


def copies_into(module: Module, op: Op) -> Iterator[Finding]:
    """Looks at an op that puts a tensor where its consumer takes it from."""
    tensor, readers = _consumption(op)
    if tensor is None:
        return
    load, steps, moved = _origin(tensor)
    if isinstance(load, ttg.LocalLoad) and readers:
        yield from _copy_for_mmas(module, op, load.source.type, steps, readers, is_lowered=True)
    elif isinstance(load, ttg.LocalLoad):
        yield from _plain_copy(module, op, load, steps)
    elif isinstance(load, tt.DescriptorRead) and readers:
        # Triton itself loads straight into a `local_alloc` that takes the tile as it is.
        buffer = tma_buffer(load.descriptor.type, load.result.type)
        if buffer and (moved or not isinstance(op, ttg.LocalAlloc)):
            yield from _copy_for_mmas(module, op, buffer, steps, readers, is_lowered=False)
    else:
        yield from _loaded_scales(module, op, load, readers)


def trip_cycles(tensor: ShapedType, op: Op) -> int:
    """Roughly, for one warp to write its share of a tile to shared memory and to read it."""
    passes = tensor.bytes // (ttg.warp_count(op) or 1) // Target.shared_bytes_per_cycle
    return 2 * (passes + Target.synchronization_cycles + Target.shared_latency)


def _consumption(op: Op) -> tuple[AnyValue | None, list[_Reader]]:
    if isinstance(op, ttg.Alloc) and op.source:
        tensor, buffer = op.source, op.result
    elif isinstance(op, ttg.LocalStore | ttng.TmemStore):
        tensor, buffer = op.source, op.destination
    else:
        return None, []
    root, readers = allocation_of(buffer), []
    for user in all_users(root):
        for name in buffer_operands(user):
            operand = getattr(user, name)
            if isinstance(operand.type, BufferType) and allocation_of(operand) is root:
                steps = [step for view in views_between(operand) if (step := step_of(view))]
                readers.append((user, name, steps))
    is_viewed = any(map(step_of, views_between(buffer)))
    return tensor, [] if is_viewed else readers


def _origin(tensor: AnyValue) -> tuple[Op | None, list[ViewStep], bool]:
    """The op that gave the tensor's elements, the views since, and whether any op lies between."""
    ops: list[Op] = []
    while (op := tensor.op) and (step_of(op) or isinstance(op, ttg.ConvertLayout)):
        ops.append(op)
        tensor = op.operands[0]
    return tensor.op, [step for op in reversed(ops) if (step := step_of(op))], bool(ops)


def _is_readable(
    buffer: BufferType, steps: list[ViewStep], readers: list[_Reader], version: TritonVersion
) -> bool:
    try:
        layout = compose(buffer.layout(version), steps)
    except LayoutError:
        return False
    for mma, name, more in readers:
        seen = compose(layout, more)
        # A copy that deals the elements out among a cluster's CTAs in another way is needed.
        if seen["block"] != getattr(mma, name).type.layout(version)["block"]:
            return False
        if not readable_as(mma, name, seen):
            return False
    return True


def _copy_for_mmas(
    module: Module,
    op: Op,
    buffer: BufferType,
    steps: list[ViewStep],
    readers: list[_Reader],
    is_lowered: bool,
) -> Iterator[Finding]:
    encoding, cure = buffer.encoding, ""
    if buffer.whole or not isinstance(encoding, SharedEncoding) or encoding.padding:
        return
    if not _is_readable(buffer, steps, readers, module.version):
        width = _readable_swizzle(buffer, steps, readers, module.version)
        if width is None:
            return
        cure = f"load with a swizzle of {width} bytes, and "
    are_scales = readers[0][1].endswith("scale")
    cure += "give the MMA a view of the loaded buffer: layoutc.jit_hook() does so, or layoutc-opt "
    cure += "--optimize-scales" if are_scales else "--warp-specialize"
    cure += " on the IR from before pipelining" if is_lowered else ""
    noun = "these scales make" if are_scales else "this operand makes"
    reader = "tcgen05.cp" if are_scales else "the MMA"
    message = f"{noun} a needless round trip through registers: {reader} can read the loaded buffer"
    kind: Kind = "missed-tcgen05-cp" if are_scales and not is_lowered else "round-trip"
    yield Finding.at(module, op, kind, message, _of(readers, cure), trip_cycles(buffer, op))


def _of(readers: list[_Reader], cure: str) -> Cause:
    """One line of the source may copy both sides of a dot, which are no repeats of each other."""
    operand = readers[0][1]
    side = "left" if operand.startswith("a") else "right"
    return Cause(f"{side}-{'scales' if operand.endswith('scale') else 'tile'}", cure)


def _readable_swizzle(
    buffer: BufferType, steps: list[ViewStep], readers: list[_Reader], version: TritonVersion
) -> int | None:
    if isinstance(encoding := buffer.encoding, NvmmaShared):
        for width in SWIZZLES:
            other = replace(buffer, encoding=replace(encoding, swizzle=width))
            if _is_readable(other, steps, readers, version):
                return width
    return None


def _plain_copy(
    module: Module, op: Op, load: ttg.LocalLoad, steps: list[ViewStep]
) -> Iterator[Finding]:
    target = next(v for v in (*op.operands, *op.results) if isinstance(v.type, BufferType))
    first, second = load.source.type, target.type
    assert isinstance(second, BufferType)
    paddings = {getattr(buffer.encoding, "padding", None) for buffer in (first, second)}
    if first.whole or second.whole or len(paddings) > 1:
        return
    if compose(first.layout(module.version), steps) != second.layout(module.version):
        return
    # The copy is needed if it is a snapshot, a working copy, or a buffer that a caller owns.
    is_snapshot = any((w.position or 0) > (load.position or 0) for w in _writers(load.source))
    is_local = isinstance(allocation_of(target).op, ttg.Alloc)
    if is_local and not is_snapshot and all(writer is op for writer in _writers(target)):
        message = "a needless round trip through registers: the two buffers have equivalent layouts"
        cure = f"{FOR_ENGINEERS} use the first buffer, through a view if the spelling matters"
        yield Finding.at(module, op, "round-trip", message, cure, trip_cycles(first, op))


def _writers(buffer: AnyValue) -> Iterator[Op]:
    """The ops that may change a buffer's allocation, with those that hand it on to others."""
    root = allocation_of(buffer)
    for user in all_users(root) if isinstance(root.type, BufferType) and root.type.mutable else ():
        written = (allocation_of(v) for v, access in user.accesses() if access & Access.WRITE)
        may_write = user.effects is not Effects.DECLARED or root in written
        if may_write and not isinstance(user, ttg.LocalDealloc):
            yield user


def _loaded_scales(
    module: Module, op: Op, load: Op | None, readers: list[_Reader]
) -> Iterator[Finding]:
    scales = [getattr(mma, name).type for mma, name, _ in readers if name.endswith("scale")]
    is_large = any(t.in_tensor_memory and t.shape[0] >= 128 and t.shape[1] >= 4 for t in scales)
    if isinstance(load, tt.Load) and isinstance(load.result.type, TensorType) and is_large:
        message = "these scales reach tensor memory through registers, not by tcgen05.cp"
        cure = "store them in blocks of 128x4 as [32, 4, 4], and load them through a descriptor"
        cycles = trip_cycles(load.result.type, op)
        yield Finding.at(module, op, "missed-tcgen05-cp", message, _of(readers, cure), cycles)
