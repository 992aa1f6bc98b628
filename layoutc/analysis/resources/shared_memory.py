"""The shared memory of a function: what a buffer takes, and what a scope does."""

from __future__ import annotations

from math import prod

from layoutc.analysis.resources.accounting import Memory
from layoutc.analysis.resources.scratch import scratch_bytes, waits_in_a_buffer
from layoutc.ir import BufferType, Op
from layoutc.layouts import SharedEncoding
from layoutc.layouts.shared import address
from layoutc.target import TritonVersion


class SharedMemory(Memory):
    name, unit = "shared memory", "bytes"
    per_slot = 16  # Its `full` and `empty` barriers.
    bookkeeping = 1536

    def of_buffer(self, buffer: BufferType) -> int:
        return shared_bytes(buffer, self.version)

    def of_op(self, op: Op) -> int:
        return scratch_bytes(op, self.version)

    def _held(self, source: Op) -> int:
        return self.of_op(source) if waits_in_a_buffer(source) else super()._held(source)


def shared_bytes(buffer: BufferType, version: TritonVersion) -> int:
    """The bytes of an allocation, with its padding."""
    encoding = buffer.encoding
    if buffer.in_tensor_memory:
        return 0
    if not isinstance(encoding, SharedEncoding) or buffer.shape[-1] == 1 == encoding.rank:
        return buffer.bytes
    last = buffer.layout(version).size("offset") * prod(buffer.shape[: -encoding.rank]) - 1
    return (address(last, encoding.padding) + 1) * max(buffer.element.bits, 8) // 8
