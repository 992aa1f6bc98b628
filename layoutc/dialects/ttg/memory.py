"""Shared memory, views of buffers, and layout conversion."""

from __future__ import annotations

from layoutc.dialects.arith import mask_for
from layoutc.dialects.tt.memory import loaded_from
from layoutc.dialects.tt.tensors import ARROW_SYNTAX, Rearrangement, is_transposed
from layoutc.ir import (
    Access,
    BufferType,
    Like,
    MemoryOp,
    Op,
    PointerType,
    PureOp,
    TensorType,
    integer,
    integers,
    operand,
    operand_list,
    optional_operand,
    require,
    single_result,
)
from layoutc.ir.attributes import Opaque
from layoutc.ir.parser import Parser
from layoutc.ir.printer import Printer
from layoutc.ir.types import I32, TOKEN, ShapedType
from layoutc.target import TritonVersion


def require_same_tile(a: ShapedType, b: ShapedType) -> None:
    fits = a.shape == b.shape and a.element is b.element
    require(fits, "source and destination must have one shape and element type")


def require_mutable(buffer: BufferType) -> None:
    require(buffer.mutable, "cannot write to a buffer that is not mutable")


class ConvertLayout(Rearrangement, name="ttg.convert_layout"):
    pass


class Fp4ToFp(PureOp, name="ttg.fp4_to_fp"):
    syntax = ARROW_SYNTAX
    source = operand(TensorType)
    result = single_result(TensorType)
    axis = integer("axis")


class Alloc(MemoryOp):
    """Allocates a buffer, filled from `source` if there is one."""

    syntax = "$source? attr-dict `:` functional-type"
    source = optional_operand(TensorType)
    result = single_result(BufferType)

    def verify(self, version: TritonVersion) -> None:
        if self.source:
            require_same_tile(self.source.type, self.result.type)
        else:
            require(self.result.type.mutable, "a buffer with no contents must be mutable")


class LocalAlloc(Alloc, name="ttg.local_alloc"):
    alignment = integer("alignment", 0)


class LocalDealloc(MemoryOp, name="ttg.local_dealloc"):
    syntax = "$buffer attr-dict `:` type($buffer)"
    buffer = operand(BufferType, Access.WRITE)


class LocalLoad(MemoryOp, name="ttg.local_load"):
    syntax = "$source (`token` $token)? attr-dict `:` type($source) `->` type($result)"
    source = operand(BufferType, Access.READ)
    token = optional_operand(TOKEN)
    result = single_result(TensorType)

    def verify(self, version: TritonVersion) -> None:
        require_same_tile(self.source.type, self.result.type)


class LocalStore(MemoryOp, name="ttg.local_store"):
    syntax = "$source `,` $destination attr-dict `:` type($source) `->` type($destination)"
    source = operand(TensorType)
    destination = operand(BufferType, Access.WRITE)

    def verify(self, version: TritonVersion) -> None:
        require_same_tile(self.source.type, self.destination.type)
        require_mutable(self.destination.type)


class View(PureOp):
    """Another way to see a buffer's memory. No data moves."""

    syntax = ARROW_SYNTAX
    source = operand(BufferType)
    result = single_result(BufferType)


class MemdescIndex(View, name="ttg.memdesc_index"):
    syntax = "$source `[` $index `]` attr-dict `:` type($source) `->` type($result)"
    index = operand(I32)

    def verify(self, version: TritonVersion) -> None:
        fits = self.source.type.shape[1:] == self.result.type.shape
        require(fits, "the result must have the source's shape without its first dimension")


class MemdescSubslice(View, name="ttg.memdesc_subslice"):
    syntax = "$source `[` $offsets `]` attr-dict `:` type($source) `->` type($result)"
    offsets = integers("offsets")

    def verify(self, version: TritonVersion) -> None:
        whole, part = self.source.type.shape, self.result.type.shape
        require(len(whole) == len(part) == len(self.offsets), "needs one offset a dimension")
        spans = zip(self.offsets, part, whole, strict=True)
        inside = all(0 <= start <= limit - size for start, size, limit in spans)
        require(inside, "the slice lies outside its source")


class MemdescTrans(View, name="ttg.memdesc_trans"):
    order = integers("order")

    def verify(self, version: TritonVersion) -> None:
        fits = is_transposed(self.source.type, self.order, self.result.type)
        require(fits, "the result has the wrong shape")


class MemdescReshape(View, name="ttg.memdesc_reshape"):
    def verify(self, version: TritonVersion) -> None:
        require(self.source.type.size == self.result.type.size, "the result has the wrong size")


class MemdescReinterpret(View, name="ttg.memdesc_reinterpret"):
    pass


class AsyncCopy(MemoryOp, name="ttg.async_copy_global_to_local"):
    """`cp.async`: each thread copies its elements to shared memory, some time later."""

    syntax = (
        "$pointer `,` $destination (`mask` $mask)? (`other` $other)? attr-dict "
        "`:` type($pointer) `->` type($destination)"
    )
    pointer = operand(TensorType, Access.READ)
    destination = operand(BufferType, Access.WRITE)
    mask = optional_operand(Like("pointer", mask_for))
    other = optional_operand(Like("pointer", loaded_from))
    token = single_result(TOKEN)
    contiguity = integer("contiguity", 1)


class AsyncCommitGroup(Op, name="ttg.async_commit_group"):
    syntax = "(`tokens` $tokens)? attr-dict"
    tokens = operand_list(TOKEN)
    token = single_result(TOKEN)


class AsyncWait(Op, name="ttg.async_wait"):
    syntax = "$tokens attr-dict"
    tokens = operand_list(TOKEN)
    token = single_result(TOKEN)
    pending = integer("num")


class GlobalScratchAlloc(MemoryOp, name="ttg.global_scratch_alloc"):
    syntax = "attr-dict `:` type($result)"
    result = single_result(PointerType)
    alignment = integer("alignment")
    size = integer("nbytes")


class WarpId(Op, name="ttg.warp_id"):
    """The one scalar that is not the same in all the threads of a partition."""

    syntax = "attr-dict"
    result = single_result(I32)


class LocalBarrier(Op, name="ttg.local_barrier"):
    """Triton 3.6's `ttg.barrier local`."""

    syntax = "attr-dict"


class Barrier(Op, name="ttg.barrier"):
    """All warps of the partition meet. The words after it name the memories that it orders."""

    @classmethod
    def parse(cls, parser: Parser) -> Op:
        words = [parser.word("a kind of memory")]
        while parser.accept("|"):
            words.append(parser.word("a kind of memory"))
        return cls((), (), {"addrSpace": Opaque(("|".join(words),)), **parser.attributes()})

    def print(self, printer: Printer) -> None:
        attributes = printer.attributes(self, ["addrSpace"], " ")
        printer.write(f"{self.name} {self.attributes['addrSpace']}{attributes}")
