"""Shared memory, element by element. All effects are taken as unknown."""

from __future__ import annotations

from layoutc.dialects.arith import mask_for
from layoutc.ir import (
    Access,
    BufferType,
    Like,
    Op,
    TensorType,
    integer,
    keyword,
    operand,
    optional_operand,
    require,
    single_result,
)
from layoutc.ir.types import TOKEN
from layoutc.target import TritonVersion


class IndexedAccess(Op):
    """Each element has its own place in the buffer, but for its index along `axis`."""

    buffer = operand(BufferType, Access.UPDATE)
    indices = operand(TensorType)
    axis = integer("axis")

    def verify(self, version: TritonVersion) -> None:
        rank = len(self.buffer.type.shape)
        require(len(self.indices.type.shape) == rank, "the indices must have the buffer's rank")
        require(0 <= self.axis < rank, "the buffer has no such axis")
        tensors = [
            v.type for v in (*self.operands, *self.results) if isinstance(v.type, TensorType)
        ]
        require(len({type_.shape for type_ in tensors}) == 1, "its tensors must have one shape")


class LocalGather(IndexedAccess, name="ttg.local_gather"):
    syntax = (
        "$buffer `[` $indices `]` (`token` $token)? attr-dict "
        "`:` type($buffer) `,` type($indices) `->` type($result)"
    )
    buffer = operand(BufferType, Access.READ)
    token = optional_operand(TOKEN)
    result = single_result(TensorType)


class LocalScatter(IndexedAccess, name="ttg.local_scatter"):
    syntax = (
        "$buffer `[` $indices `]` `,` $values (`token` $token)? attr-dict "
        "`:` type($buffer) `,` type($indices) `,` type($values)"
    )
    buffer = operand(BufferType, Access.WRITE)
    values = operand(TensorType, after="buffer")
    token = optional_operand(TOKEN)


class LocalAtomic(IndexedAccess, name="ttg.local_atomic_scatter_rmw"):
    syntax = (
        "$kind `,` $buffer `[` $indices `]` `,` $values (`,` $mask)? attr-dict `:` functional-type"
    )
    values = operand(TensorType, after="buffer")
    mask = optional_operand(Like("indices", mask_for))
    result = single_result(TensorType)
    kind = keyword("atomic_rmw_op", "and or xor add fadd max min umax umin exch", first=1)
