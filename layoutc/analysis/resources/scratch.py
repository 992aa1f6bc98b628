"""The shared memory that an op takes while it runs, once Triton has finished with it."""

from __future__ import annotations

from layoutc.analysis.kernel import target_name
from layoutc.analysis.resources.sliced_loads import bytes_after_slicing
from layoutc.dialects import arith, tt, ttg, ttng
from layoutc.ir import Op, TensorType
from layoutc.ir.types import element_of
from layoutc.layouts import Blocked, DotOperand
from layoutc.layouts.conversions import conversion, has_same_threads
from layoutc.target import DESCRIPTOR_BYTES, TritonVersion, banks_of

_BARRIER_BYTES = 16
_INTO_SHARED_MEMORY = ttg.LocalAlloc | ttg.LocalStore | tt.DescriptorWrite | tt.DescriptorScatter


def scratch_bytes(op: Op, version: TritonVersion) -> int:
    """An upper estimate: Triton may yet remove a conversion, or give it other layouts."""
    if isinstance(op, ttg.ConvertLayout):
        return 0 if _gives_operand(op) else _conversion_scratch(op, version)
    if isinstance(op, tt.DescriptorRead):
        return _BARRIER_BYTES
    if isinstance(op, tt.MakeDescriptor | ttng.TensormapCreate):
        return DESCRIPTOR_BYTES  # It is put together there, and then copied out.
    tensors = [v.type for v in op.operands if isinstance(v.type, TensorType)]
    if isinstance(op, tt.Reduce):
        return sum(t.bytes // t.shape[op.axis] * _warps_along(t, op.axis, version) for t in tensors)
    if isinstance(op, tt.Scan):
        return sum(_scan_scratch(tensor, op.axis, version) for tensor in tensors)
    if isinstance(op, tt.Atomic):
        return sum(tensor.bytes for tensor in tensors[1:2]) if op.result.uses else 0
    if isinstance(op, tt.Histogram):
        return sum(bins.type.bytes for bins in op.results if isinstance(bins.type, TensorType))
    whole = tt.Gather | tt.DescriptorWrite | tt.DescriptorScatter
    return sum(tensor.bytes for tensor in tensors) if isinstance(op, whole) else 0


def operand_buffer_bytes(op: ttg.ConvertLayout, version: TritonVersion) -> int:
    """A conversion to a dot's operand is not made in rounds: the whole tile goes through a buffer."""
    return op.source.type.bytes if _gives_operand(op) and _conversion_scratch(op, version) else 0


def _gives_operand(op: ttg.ConvertLayout) -> bool:
    return isinstance(op.result.type.encoding, DotOperand)


def _conversion_scratch(op: ttg.ConvertLayout, version: TritonVersion) -> int:
    maker, source = op.source.op, op.source.type
    # A conversion next to a copy from or to shared memory is folded into that copy.
    if all(isinstance(user, _INTO_SHARED_MEMORY) for user in op.result.uses):
        return 0
    if isinstance(maker, ttg.LocalLoad | arith.Constant | tt.Splat):
        return 0
    if isinstance(maker, tt.Broadcast):  # Triton converts before it broadcasts.
        return maker.source.type.bytes
    if (remaining := bytes_after_slicing(op, version)) is not None:
        return remaining
    # Triton may convert what is compared, and not the mask that comes of it.
    wide = element_of(maker.operands[0].type) if isinstance(maker, arith.CmpF) else source.element
    return conversion_bytes(op, wide.bits, version)


def conversion_bytes(op: ttg.ConvertLayout, bits: int, version: TritonVersion) -> int:
    """What it takes as it stands; the whole tile on a chip that layoutc does not know."""
    source, result = (value.type.layout(version) for value in (op.source, op.result))
    banks = banks_of(target_name(op))
    if banks and has_same_threads(source, result) and source.size("lane") == banks.lanes:
        return conversion(source, result, bits, version, banks=banks).scratch_bytes
    return op.source.type.size * max(bits, 8) // 8


def _warps_along(tensor: TensorType, axis: int, version: TritonVersion) -> int:
    """The warps that must share their partial results; 0 if one has them all."""
    bits = sum(bool(basis[axis]) for basis in tensor.layout(version).bases["warp"])
    return 1 << bits if bits else 0


def _scan_scratch(tensor: TensorType, axis: int, version: TritonVersion) -> int:
    """Each warp writes one total for each run of elements that it has scanned by itself."""
    encoding, layout = tensor.encoding, tensor.layout(version)
    if not isinstance(encoding, Blocked) or 0 in layout.all_columns:
        return tensor.bytes
    run = encoding.per_thread[axis] << sum(bool(basis[axis]) for basis in layout.bases["lane"])
    return tensor.bytes // run if _warps_along(tensor, axis, version) else 0
