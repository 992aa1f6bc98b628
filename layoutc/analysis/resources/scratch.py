"""The shared memory that an op takes while it runs, once Triton has finished with it."""

from __future__ import annotations

from layoutc.dialects import tt, ttg
from layoutc.ir import Op, TensorType
from layoutc.layouts.linear import log2
from layoutc.target import TritonVersion

_VECTOR_BYTES = 16


def scratch_bytes(op: Op, version: TritonVersion) -> int:
    """An upper estimate of the shared memory that an op uses while it runs."""
    if isinstance(op, ttg.ConvertLayout):
        # A conversion next to a copy from or to shared memory is folded into that copy.
        folded = ttg.LocalAlloc | ttg.LocalStore | tt.DescriptorWrite
        is_loaded = isinstance(op.source.op, ttg.LocalLoad)
        if is_loaded or all(isinstance(user, folded) for user in op.result.uses):
            return 0
        if isinstance(op.source.op, tt.Broadcast):  # Triton converts before it broadcasts.
            return op.source.op.source.type.bytes
        return _conversion_bytes(op.source.type, op.result.type, version)
    tensors = [v.type for v in op.operands if isinstance(v.type, TensorType)]
    if isinstance(op, tt.Reduce):
        return sum(t.bytes // t.shape[op.axis] * _warps_along(t, op.axis, version) for t in tensors)
    if isinstance(op, tt.DescriptorRead):
        return op.result.type.bytes + _VECTOR_BYTES
    if isinstance(op, tt.Atomic):
        return sum(tensor.bytes for tensor in tensors[1:2]) if op.result.uses else 0
    whole = tt.Scan | tt.Gather | tt.Histogram | tt.DescriptorWrite | tt.DescriptorScatter
    return sum(tensor.bytes for tensor in tensors) if isinstance(op, whole) else 0


def _warps_along(tensor: TensorType, axis: int, version: TritonVersion) -> int:
    """The warps that must share their partial results; 0 if one has them all."""
    bits = sum(bool(basis[axis]) for basis in tensor.layout(version).bases["warp"])
    return 1 << bits if bits else 0


def _conversion_bytes(source: TensorType, result: TensorType, version: TritonVersion) -> int:
    """Triton converts in rounds, one for each value of the register bits that both layouts share."""
    before, after = source.layout(version), result.layout(version)
    if before["lane"] == after["lane"] and before["warp"] == after["warp"]:
        return 0
    shared = set(filter(None, before["register"])) & set(after["register"])
    vector_bits = log2(_VECTOR_BYTES * 8 // max(source.element.bits, 8))
    return source.bytes >> max(0, len(shared) - vector_bits)
