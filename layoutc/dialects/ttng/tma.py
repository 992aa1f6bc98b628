"""Asynchronous bulk copies between global and shared memory."""

from __future__ import annotations

from layoutc.dialects.tt.memory import REDUCTIONS
from layoutc.ir import (
    Access,
    BufferType,
    DescriptorType,
    MemoryOp,
    Op,
    PointerType,
    PureOp,
    TensorType,
    Type,
    flag,
    integer,
    keyword,
    operand,
    operand_list,
    single_result,
)
from layoutc.ir.types import I1, I32, I64


class TmaLoad(MemoryOp, name="ttng.async_tma_copy_global_to_local"):
    syntax = (
        "$descriptor `[` $indices `]` (`offsets` `=` `[` $offsets `]`)? "
        "$destination `,` $barrier `,` $predicate attr-dict "
        "`:` type($descriptor) `,` type($barrier) `->` type($destination)"
    )
    newer_operands = ("offsets",)
    descriptor = operand(Type, Access.READ)
    indices = operand_list(I32)
    offsets = operand_list()
    barrier = operand(BufferType, Access.UPDATE)
    destination = operand(BufferType, Access.WRITE)
    predicate = operand(I1)


class TmaGather(MemoryOp, name="ttng.async_tma_gather"):
    syntax = (
        "$descriptor `[` $rows `,` $column `]` $destination `,` $barrier `,` $predicate "
        "attr-dict `:` type(operands)"
    )
    descriptor = operand(DescriptorType, Access.READ)
    rows = operand(TensorType)
    column = operand(I32)
    barrier = operand(BufferType, Access.UPDATE)
    destination = operand(BufferType, Access.WRITE)
    predicate = operand(I1)


_WRITE_SYNTAX = (
    "$descriptor `[` $indices `]` $source attr-dict `:` type($descriptor) `,` type($source)"
)


class TmaWrite(MemoryOp):
    descriptor = operand(DescriptorType, Access.WRITE)
    indices = operand_list(I32)
    source = operand(BufferType, Access.READ)


class TmaStore(TmaWrite, name="ttng.async_tma_copy_local_to_global"):
    syntax = _WRITE_SYNTAX


class TmaReduce(TmaWrite, name="ttng.async_tma_reduce"):
    syntax = f"$kind `,` {_WRITE_SYNTAX}"
    kind = keyword("kind", REDUCTIONS, first=1)


class TmaScatter(MemoryOp, name="ttng.async_tma_scatter"):
    syntax = "$descriptor `[` $rows `,` $column `]` $source attr-dict `:` type(operands)"
    descriptor = operand(DescriptorType, Access.WRITE)
    rows = operand(TensorType)
    column = operand(I32)
    source = operand(BufferType, Access.READ)


class TmaStoreWait(Op, name="ttng.async_tma_store_wait"):
    syntax = "attr-dict"
    pending = integer("pendings")
    read_only = flag("read_only")


class TensormapCreate(MemoryOp, name="ttng.tensormap_create"):
    """Writes a descriptor to global memory. Its lists put the innermost dimension first."""

    syntax = (
        "$destination `,` $base `,` `[` $box `]` `,` `[` $shape `]` `,` `[` $byte_strides `]` `,` "
        "`[` $element_strides `]` attr-dict `:` functional-type"
    )
    destination = operand(PointerType, Access.WRITE)
    base = operand(PointerType)
    box = operand_list(I32)
    shape = operand_list(I32)
    byte_strides = operand_list(I64)
    element_strides = operand_list(I32)
    element_code = integer("elem_type")
    fill_mode = integer("fill_mode")
    interleave_layout = integer("interleave_layout")
    swizzle_mode = integer("swizzle_mode")


class TensormapFence(MemoryOp, name="ttng.tensormap_fenceproxy_acquire"):
    syntax = "$pointer attr-dict `:` type($pointer)"
    pointer = operand(PointerType, Access.UPDATE)


class ReinterpretDescriptor(PureOp, name="ttng.reinterpret_tensor_descriptor"):
    syntax = "$pointer attr-dict `:` type($pointer) `to` type($result)"
    pointer = operand(PointerType)
    result = single_result()
