"""The shared memory of a function: what a buffer takes, and what a scope does."""

from __future__ import annotations

from math import prod

from layoutc.analysis.resources.accounting import Memory
from layoutc.analysis.resources.scratch import operand_buffer_bytes, scratch_bytes
from layoutc.analysis.views import tma_buffer
from layoutc.dialects import tt, ttg
from layoutc.ir import BufferType, Op
from layoutc.layouts import SharedEncoding
from layoutc.layouts.linear import is_power_of_two
from layoutc.layouts.shared import address
from layoutc.target import TritonVersion

_ALIGNMENT = 1024
"""The most that any buffer asks for."""
_BARRIERS = 64
"""A buffer this small is an array of barriers, or a few scalars."""


class SharedMemory(Memory):
    name, unit = "shared memory", "bytes"
    per_slot = 16  # Its `full` and `empty` barriers.
    bookkeeping = 1536

    def of_buffer(self, buffer: BufferType) -> int:
        return shared_bytes(buffer, self.version)

    def of_op(self, op: Op) -> int:
        return scratch_bytes(op, self.version)

    def allocated_by(self, op: Op) -> int:
        """Triton may leave a tile that TMA loads, or a dot's operand, in a buffer until it is used."""
        if isinstance(op, tt.DescriptorRead):
            return op.result.type.bytes
        if isinstance(op, ttg.ConvertLayout):
            return operand_buffer_bytes(op, self.version)
        return 0 if self.is_view(op) else super().allocated_by(op)

    def is_view(self, op: Op) -> bool:
        """A `local_alloc` of a tile that TMA has loaded is the buffer in which that tile landed."""
        load = op.source.op if isinstance(op, ttg.LocalAlloc) and op.source else None
        if not isinstance(load, tt.DescriptorRead):
            return super().is_view(op)
        return tma_buffer(load.descriptor.type, load.result.type) is op.results[0].type

    def _overhead(self, scratch: list[int], sizes: list[tuple[int, int]]) -> int:
        """The captures, and small conversions that Triton adds, share the room of other scratch."""
        is_aligned = all(size % _ALIGNMENT == 0 or size <= _BARRIERS for size, _ in sizes)
        shared = min(max(scratch), _ALIGNMENT) if is_aligned else 0
        return self.bookkeeping - shared + _hole(scratch, sizes)


def _hole(scratch: list[int], sizes: list[tuple[int, int]]) -> int:
    """Triton places large buffers first, and then moves each partition's scratch clear of the others'.

    Smaller buffers that are in the way move on, and leave a hole unless their sizes are powers of two.
    A ring may yet be cut to any depth.
    """
    moved = sum(scratch) - max(scratch)
    wholes = [size * slots for size, depth in sizes for slots in range(1, depth + 1)]
    return max((n for n in wholes if n < moved and not is_power_of_two(n)), default=0)


def shared_bytes(buffer: BufferType, version: TritonVersion) -> int:
    """The bytes of an allocation, with its padding."""
    encoding = buffer.encoding
    if buffer.in_tensor_memory:
        return 0
    if not isinstance(encoding, SharedEncoding) or buffer.shape[-1] == 1 == encoding.rank:
        return buffer.bytes
    last = buffer.layout(version).size("offset") * prod(buffer.shape[: -encoding.rank]) - 1
    return (address(last, encoding.padding) + 1) * max(buffer.element.bits, 8) // 8
