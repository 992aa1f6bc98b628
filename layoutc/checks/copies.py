"""Data that goes through registers from one buffer to another, where it need not."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from layoutc.analysis.dataflow import all_users, allocation_of, views_between
from layoutc.analysis.readable import readable_as
from layoutc.analysis.views import Step, compose, matrix_operands, step_of, tma_buffer
from layoutc.checks.finding import Finding
from layoutc.dialects import tt, ttg, ttng
from layoutc.errors import LayoutError
from layoutc.ir import AnyValue, BufferType, Module, Op, TensorType
from layoutc.layouts import NvmmaShared, SharedEncoding
from layoutc.layouts.shared import SWIZZLES
from layoutc.target import TritonVersion

_Reader = tuple[Op, str, list[Step]]
"""An MMA, the operand that it reads, and the views on the way to that."""


def copies_into(module: Module, op: Op) -> Iterator[Finding]:
    """Looks at an op that puts a tensor where its consumer takes it from."""
    tensor, readers = _consumption(op)
    if tensor is None:
        return
    load, steps, moved = _origin(tensor)
    if isinstance(load, ttg.LocalLoad):
        buffer = load.source.type
    elif isinstance(load, tt.DescriptorRead) and readers:
        buffer = tma_buffer(load.descriptor.type, load.result.type)  # type: ignore[assignment]
    else:
        yield from _loaded_scales(module, op, load, readers)
        return
    if buffer is None or buffer.whole or not isinstance(buffer.encoding, SharedEncoding):
        return
    is_before_lowering = isinstance(load, tt.DescriptorRead)
    if not readers:
        yield from _plain_copy(module, op, buffer, steps)
    elif not (is_before_lowering and not moved and isinstance(op, ttg.LocalAlloc)):
        yield from _copy_for_mmas(module, op, buffer, steps, readers, is_before_lowering)


def _consumption(op: Op) -> tuple[AnyValue | None, list[_Reader]]:
    if isinstance(op, ttg.Alloc) and op.source:
        tensor, buffer = op.source, op.result
    elif isinstance(op, ttg.LocalStore | ttng.TmemStore):
        tensor, buffer = op.source, op.destination
    else:
        return None, []
    root, readers = allocation_of(buffer), []
    for user in all_users(root):
        for name in matrix_operands(user):
            operand = getattr(user, name)
            if isinstance(operand.type, BufferType) and allocation_of(operand) is root:
                steps = [step for view in views_between(operand) if (step := step_of(view))]
                readers.append((user, name, steps))
    is_viewed = any(map(step_of, views_between(buffer)))
    return tensor, [] if is_viewed else readers


def _origin(tensor: AnyValue) -> tuple[Op | None, list[Step], bool]:
    """The op that gave the tensor's elements, the views since, and whether any op lies between."""
    ops: list[Op] = []
    while (op := tensor.op) and (step_of(op) or isinstance(op, ttg.ConvertLayout)):
        ops.append(op)
        tensor = op.operands[0]
    return tensor.op, [step for op in reversed(ops) if (step := step_of(op))], bool(ops)


def _is_readable(
    buffer: BufferType, steps: list[Step], readers: list[_Reader], version: TritonVersion
) -> bool:
    try:
        layout = compose(buffer.layout(version), steps)
    except LayoutError:
        return False
    return all(readable_as(mma, name, compose(layout, more)) for mma, name, more in readers)


def _copy_for_mmas(
    module: Module,
    op: Op,
    buffer: BufferType,
    steps: list[Step],
    readers: list[_Reader],
    is_before_lowering: bool,
) -> Iterator[Finding]:
    encoding, cure = buffer.encoding, ""
    if not isinstance(encoding, SharedEncoding) or encoding.padding:
        return
    if not _is_readable(buffer, steps, readers, module.version):
        widths = SWIZZLES if isinstance(encoding, NvmmaShared) else ()
        others = ((w, replace(buffer, encoding=replace(encoding, swizzle=w))) for w in widths)  # type: ignore[call-arg]
        width = next(
            (w for w, b in others if _is_readable(b, steps, readers, module.version)), None
        )
        if width is None:
            return
        cure = f"load with a swizzle of {width} bytes, and "
    are_scales = readers[0][1].endswith("scale")
    cure += "give the MMA a view of the loaded buffer: layoutc.jit_hook() does so, or layoutc-opt "
    cure += "--optimize-scales" if are_scales else "--warp-specialize"
    cure += "" if is_before_lowering else " on the IR from before pipelining"
    noun, reader = (
        ("these scales make", "tcgen05.cp") if are_scales else ("this operand makes", "the MMA")
    )
    message = f"{noun} a needless round trip through registers: {reader} can read the loaded buffer"
    kind = "missed-tcgen05-cp" if are_scales and is_before_lowering else "round-trip"
    yield Finding.at(module, op, kind, message, cure)  # type: ignore[arg-type]


def _plain_copy(module: Module, op: Op, source: BufferType, steps: list[Step]) -> Iterator[Finding]:
    target = next(v.type for v in (*op.operands, *op.results) if isinstance(v.type, BufferType))
    encodings = source.encoding, target.encoding
    if target.whole or len({getattr(encoding, "padding", None) for encoding in encodings}) > 1:
        return
    if compose(source.layout(module.version), steps) == target.layout(module.version):
        message = "a needless round trip through registers: the two buffers have equivalent layouts"
        cure = (
            "use the first buffer, through a view if the spelling matters, and hold it until then"
        )
        yield Finding.at(module, op, "round-trip", message, cure)


def _loaded_scales(
    module: Module, op: Op, load: Op | None, readers: list[_Reader]
) -> Iterator[Finding]:
    scales = [getattr(mma, name).type for mma, name, _ in readers if name.endswith("scale")]
    is_large = any(t.in_tensor_memory and t.shape[0] >= 128 and t.shape[1] >= 4 for t in scales)
    if isinstance(load, tt.Load) and isinstance(load.result.type, TensorType) and is_large:
        message = "these scales reach tensor memory through registers, not by tcgen05.cp"
        cure = "store them in blocks of 128x4 as [32, 4, 4], and load them through a descriptor"
        yield Finding.at(module, op, "missed-tcgen05-cp", message, cure)
