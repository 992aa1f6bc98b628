"""The tensor memory of a function, in columns of 128 words."""

from __future__ import annotations

from math import prod

from layoutc.analysis.resources.accounting import Memory
from layoutc.dialects import ttng
from layoutc.ir import BufferType, Op
from layoutc.layouts import TensorMemoryScales
from layoutc.layouts.encoding import modelled
from layoutc.target import TritonVersion


class TensorMemory(Memory):
    name, unit = "tensor memory", "columns"

    def of_buffer(self, buffer: BufferType) -> int:
        return tensor_memory_columns(buffer, self.version)

    def of_op(self, op: Op) -> int:
        """Triton copies a scaled MMA's shared-memory scales to tensor memory of its own."""
        if not isinstance(op, ttng.ScaledMma):
            return 0
        scales = [s.type for s in (op.a_scale, op.b_scale) if not s.type.in_tensor_memory]
        layouts = (TensorMemoryScales().layout(scale.shape, self.version) for scale in scales)
        return sum(layout.size("col") // 4 for layout in layouts)


def tensor_memory_columns(buffer: BufferType, version: TritonVersion) -> int:
    if not buffer.in_tensor_memory:
        return 0
    columns = buffer.layout(version).size("col") * buffer.element.bits // 32
    return max(columns, 1) * prod(buffer.shape[: -modelled(buffer.encoding).rank])
