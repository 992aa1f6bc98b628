"""The tensor core: `wgmma` on Hopper; `tcgen05` and tensor memory on Blackwell."""

from __future__ import annotations

from typing import ClassVar

from layoutc.dialects.interfaces import DotOp, MmaOp
from layoutc.dialects.tt.tensors import PRECISIONS, SCALED_FORMATS, require_product
from layoutc.dialects.ttg.memory import Alloc, View, require_mutable, require_same_tile
from layoutc.ir import (
    Access,
    BufferType,
    Like,
    MemoryOp,
    Op,
    TensorType,
    boolean,
    flag,
    integer,
    keyword,
    operand,
    operand_list,
    optional_operand,
    optional_result,
    require,
    result_list,
    single_result,
)
from layoutc.ir.parser import Parser
from layoutc.ir.printer import Printer
from layoutc.ir.types import I1, TOKEN, ShapedType
from layoutc.target import TritonVersion

_TOKEN = "(`[` has($token) $dependency? `]`)?"
_COMPLETION = "(`,` $barriers `[` $barrier_predicates `]`)*"


class WarpGroupDot(MemoryOp, DotOp, name="ttng.warp_group_dot"):
    """`a @ b + c`, with `b` in shared memory and `a` there or in registers."""

    syntax = "$a `,` $b `,` $c (`,` $use_c)? attr-dict `:` type($a) `*` type($b) `->` type($result)"
    buffer_operands = "a", "b"
    a = operand(ShapedType, Access.READ)
    b = operand(BufferType, Access.READ)
    c = operand(Like("result"))
    use_c = optional_operand(I1)
    result = single_result(TensorType)
    precision = keyword("inputPrecision", PRECISIONS, default="ieee")
    imprecise_products = integer("maxNumImpreciseAcc", 0)
    is_async = boolean("isAsync")

    def verify(self, version: TritonVersion) -> None:
        require_product(self.a.type, self.b.type, self.result.type)


class WarpGroupDotWait(Op, name="ttng.warp_group_dot_wait"):
    """Blocks until at most `pending` dots are unfinished, and returns its operands unchanged."""

    values = operand_list()
    outputs = result_list()
    pending = integer("pendings")

    @classmethod
    def parse(cls, parser: Parser) -> Op:
        values, attributes = parser.values(), parser.attributes()
        parser.expect(":")
        parser.types_of(values)
        return cls.create(*(value.type for value in values), values=values, attributes=attributes)

    def print(self, printer: Printer) -> None:
        values, attributes = printer.values(self.operands), printer.attributes(self)
        printer.write(f"{self.name} {values} {attributes} : {printer.types(self.operands)}")

    def verify(self, version: TritonVersion) -> None:
        same = [v.type for v in self.operands] == [v.type for v in self.results]
        require(same, "its results must have the types of its operands")


class TmemAlloc(Alloc, name="ttng.tmem_alloc"):
    token = optional_result(TOKEN)


class TmemLoad(MemoryOp, name="ttng.tmem_load"):
    syntax = (
        f"$source {_TOKEN} attr-dict `:` type($source) `->` type($result) (`,` type($reduced))?"
    )
    source = operand(BufferType, Access.READ)
    dependency = optional_operand(TOKEN)
    result = single_result(TensorType)
    token = optional_result(TOKEN)
    reduced = optional_result()
    takes_magnitudes = boolean("abs")
    keeps_nan = boolean("NaN")

    def verify(self, version: TritonVersion) -> None:
        require_same_tile(self.source.type, self.result.type)


class TmemStore(MemoryOp, name="ttng.tmem_store"):
    syntax = (
        f"$source `,` $destination {_TOKEN} `,` $predicate attr-dict "
        "`:` type($source) `->` type($destination)"
    )
    destination = operand(BufferType, Access.WRITE)
    dependency = optional_operand(TOKEN)
    source = operand(TensorType)
    predicate = operand(I1)
    token = optional_result(TOKEN)

    def verify(self, version: TritonVersion) -> None:
        require_same_tile(self.source.type, self.destination.type)
        require_mutable(self.destination.type)


class TmemWait(Op, name="ttng.tmem_wait"):
    """Blocks until the warp's loads, or its stores, are done. Triton adds it on the way to LLVM."""

    syntax = "$kind attr-dict"
    kind = keyword("kind", "load store")


class TmemSubslice(View, name="ttng.tmem_subslice"):
    dimension = integer("dim", 1)
    _offset = integer("offset", 0)
    _offset_in_3_6 = integer("N", 0)

    @property
    def offset(self) -> int:
        return self._offset or self._offset_in_3_6


class TmemCopy(MemoryOp, name="ttng.tmem_copy"):
    """`tcgen05.cp`: from shared to tensor memory, in the MMAs' queue."""

    syntax = "$source `,` $destination (`,` $barrier)? attr-dict `:` type(operands)"
    source = operand(BufferType, Access.READ)
    destination = operand(BufferType, Access.WRITE)
    barrier = optional_operand(BufferType)


class QueuedMma(MemoryOp, MmaOp):
    """`accumulator = a @ b + (accumulator if accumulate else 0)`, in tensor memory."""

    buffer_operands: ClassVar[tuple[str, ...]] = "a", "b"
    a = operand(BufferType, Access.READ)
    b = operand(BufferType, Access.READ)
    accumulator = operand(BufferType, Access.UPDATE)
    dependency = optional_operand(TOKEN)
    accumulate = operand(I1)
    predicate = operand(I1)
    barriers = operand_list(BufferType, Access.UPDATE)
    barrier_predicates = operand_list(I1)
    token = optional_result(TOKEN)
    is_async = flag("is_async")
    multicast = flag("multicast")

    def verify(self, version: TritonVersion) -> None:
        require(self.accumulator.type.in_tensor_memory, "the accumulator must be in tensor memory")
        require(
            len(self.barriers) == len(self.barrier_predicates), "each barrier needs a predicate"
        )
        require(self.is_async or not self.barriers, "only an asynchronous MMA can have barriers")


class Mma(QueuedMma, name="ttng.tc_gen5_mma"):
    syntax = (
        f"$a `,` $b `,` $accumulator {_TOKEN} `,` $accumulate `,` $predicate {_COMPLETION} "
        "attr-dict `:` type($a) `,` type($b) `,` type($accumulator) (`,` type($barriers))?"
    )
    is_unsigned = flag("is_unsigned")

    def verify(self, version: TritonVersion) -> None:
        super().verify(version)
        require_product(self.a.type, self.b.type, self.accumulator.type)


class ScaledMma(QueuedMma, name="ttng.tc_gen5_mma_scaled"):
    syntax = (
        f"$a `,` $b `,` $accumulator {_TOKEN} `,` $a_scale `,` $b_scale `,` $accumulate `,` "
        f"$predicate `lhs` `=` $a_format `rhs` `=` $b_format {_COMPLETION} attr-dict "
        "`:` type($a) `,` type($b) `,` type($accumulator) `,` type($a_scale) `,` type($b_scale) "
        "(`,` type($barriers))?"
    )
    buffer_operands = "a", "b", "a_scale", "b_scale"
    a_scale = operand(BufferType, Access.READ, after="dependency")
    b_scale = operand(BufferType, Access.READ, after="a_scale")
    a_format = keyword("a_type", SCALED_FORMATS)
    b_format = keyword("b_type", SCALED_FORMATS)


class Commit(MemoryOp, name="ttng.tc_gen5_commit"):
    """Arrives on a barrier once everything in the partition's MMA queue is done."""

    syntax = (
        "$barrier (`,` $predicate)? (`descs` $buffers)? attr-dict "
        "`:` type($barrier) (`,` type($buffers))?"
    )
    barrier = operand(BufferType, Access.UPDATE)
    predicate = optional_operand(I1)
    buffers = operand_list(BufferType)
