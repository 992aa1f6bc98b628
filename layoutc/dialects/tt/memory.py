"""Global memory, through pointers and through TMA descriptors."""

from __future__ import annotations

from layoutc.dialects.arith import Elementwise, mask_for
from layoutc.dialects.interfaces import LoadOp, PointerAccessOp
from layoutc.ir import (
    Access,
    DescriptorType,
    Effects,
    Like,
    MemoryOp,
    Op,
    PointerType,
    PureOp,
    TensorType,
    Type,
    boolean,
    integer,
    keyword,
    operand,
    operand_list,
    optional_operand,
    require,
    single_result,
)
from layoutc.ir.types import I32, I64, element_of, with_element
from layoutc.target import TritonVersion

REDUCTIONS = "add min max inc dec and or xor"


def loaded_from(pointer: Type) -> Type:
    """The type that a pointer, or a tensor of them, points to."""
    element = element_of(pointer)
    require(isinstance(element, PointerType), f"{pointer} is not a pointer type")
    assert isinstance(element, PointerType)
    return with_element(pointer, element.pointee)


class AddPtr(Elementwise, name="tt.addptr"):
    syntax = "$pointer `,` $offset attr-dict `:` type($pointer) `,` type($offset)"
    pointer = operand()
    offset = operand()
    result = single_result(Like("pointer"))

    def verify(self, version: TritonVersion) -> None:
        loaded_from(self.pointer.type)
        same_shape = mask_for(self.pointer.type) is mask_for(self.offset.type)
        require(same_shape, "pointers and offsets must have one shape and encoding")


class Load(MemoryOp, LoadOp, PointerAccessOp, name="tt.load"):
    syntax = "$pointer (`,` $mask)? (`,` $other)? attr-dict `:` type($pointer)"
    pointer = operand(Type, Access.READ)
    mask = optional_operand(Like("pointer", mask_for))
    other = optional_operand(Like("pointer", loaded_from))
    result = single_result(Like("pointer", loaded_from))
    is_volatile = boolean("isVolatile")

    @property
    def effects(self) -> Effects:
        return Effects.UNKNOWN if self.is_volatile else Effects.DECLARED


class Store(MemoryOp, PointerAccessOp, name="tt.store"):
    syntax = "$pointer `,` $value (`,` $mask)? attr-dict `:` type($pointer)"
    pointer = operand(Type, Access.WRITE)
    value = operand(Like("pointer", loaded_from))
    mask = optional_operand(Like("pointer", mask_for))


class Atomic(MemoryOp, PointerAccessOp):
    pointer = operand(Type, Access.UPDATE)
    ordering = keyword("sem", "relaxed acquire release acq_rel", first=1)
    scope = keyword("scope", "gpu cta sys", first=1)
    result = single_result()

    @property
    def acquires(self) -> bool:
        """Whether later loads must see what other programs wrote before they released."""
        return self.ordering in ("acquire", "acq_rel")


class AtomicRmw(Atomic, name="tt.atomic_rmw"):
    syntax = (
        "$kind `,` $ordering `,` $scope `,` $pointer `,` $value (`,` $mask)? "
        "attr-dict `:` functional-type"
    )
    kind = keyword("atomic_rmw_op", "and or xor add fadd max min umax umin exch", first=1)
    value = operand(Like("pointer", loaded_from))
    mask = optional_operand(Like("pointer", mask_for))


class AtomicCas(Atomic, name="tt.atomic_cas"):
    syntax = (
        "$ordering `,` $scope `,` $pointer `,` $expected `,` $value attr-dict `:` functional-type"
    )
    expected = operand(Like("pointer", loaded_from))
    value = operand(Like("pointer", loaded_from))


class StrongAccess(Op):
    """Triton 3.9's atomics that only read or only write. Nothing may move past one."""

    pointer = operand(Type)
    ordering = keyword("sem", "relaxed acquire release acq_rel", first=1)
    scope = keyword("scope", "gpu cta sys", first=1)


class AtomicLoad(StrongAccess, name="tt.atomic_load"):
    syntax = "$ordering `,` $scope `,` $pointer (`,` $mask)? attr-dict `:` functional-type"
    mask = optional_operand(Like("pointer", mask_for))
    result = single_result()


class AtomicStore(StrongAccess, name="tt.atomic_store"):
    syntax = (
        "$ordering `,` $scope `,` $pointer `,` $value (`,` $mask)? attr-dict `:` type($pointer)"
    )
    value = operand(Like("pointer", loaded_from))
    mask = optional_operand(Like("pointer", mask_for))


class AtomicPoll(StrongAccess, name="tt.atomic_poll"):
    """Waits until each element is `expected`, or for `timeout` nanoseconds, and says which are."""

    syntax = (
        "$ordering `,` $scope `,` $pointer `,` $expected (`timeout` $timeout)? attr-dict "
        "`:` type($pointer) `,` type($expected) `->` type($result)"
    )
    expected = operand()
    timeout = optional_operand(I64)
    result = single_result()


class MakeDescriptor(PureOp, name="tt.make_tensor_descriptor"):
    syntax = (
        "$base `,` `[` $shape `]` `,` `[` $strides `]` attr-dict `:` type($base) `,` type($result)"
    )
    base = operand(PointerType)
    shape = operand_list(I32)
    strides = operand_list(I64)
    result = single_result(DescriptorType)
    padding = integer("padding", 1)
    """What is read outside the tensor: 1 for zero, 2 for NaN."""

    @property
    def pads_with_nan(self) -> bool:
        return self.padding == 2


class DescriptorRead(MemoryOp, LoadOp):
    descriptor = operand(DescriptorType, Access.READ)
    result = single_result(TensorType)


class DescriptorLoad(DescriptorRead, name="tt.descriptor_load"):
    syntax = "$descriptor `[` $indices `]` attr-dict `:` type($descriptor) `->` type($result)"
    indices = operand_list(I32)

    def verify(self, version: TritonVersion) -> None:
        _require_block(self.descriptor.type, len(self.indices), self.result.type)


class DescriptorGather(DescriptorRead, name="tt.descriptor_gather"):
    syntax = "$descriptor `[` $rows `,` $column `]` attr-dict `:` functional-type"
    rows = operand(TensorType)
    column = operand(I32)


class DescriptorWrite(MemoryOp):
    descriptor = operand(DescriptorType, Access.WRITE)
    source = operand(TensorType)
    indices = operand_list(I32)

    def verify(self, version: TritonVersion) -> None:
        _require_block(self.descriptor.type, len(self.indices), self.source.type)


_WRITE_SYNTAX = (
    "$descriptor `[` $indices `]` `,` $source attr-dict `:` type($descriptor) `,` type($source)"
)


class DescriptorStore(DescriptorWrite, name="tt.descriptor_store"):
    syntax = _WRITE_SYNTAX


class DescriptorReduce(DescriptorWrite, name="tt.descriptor_reduce"):
    syntax = f"$kind `,` {_WRITE_SYNTAX}"
    kind = keyword("kind", REDUCTIONS, first=1)


class DescriptorScatter(MemoryOp, name="tt.descriptor_scatter"):
    syntax = "$descriptor `[` $rows `,` $column `]` `,` $source attr-dict `:` type(operands)"
    descriptor = operand(DescriptorType, Access.WRITE)
    rows = operand(TensorType)
    column = operand(I32)
    source = operand(TensorType)


def _require_block(block: DescriptorType, indices: int, tensor: TensorType) -> None:
    require(indices == len(block.shape), f"needs {len(block.shape)} indices, not {indices}")
    fits = block.size == tensor.size and block.element.bits == tensor.element.bits
    require(fits, "the tensor does not match the descriptor's block")


class GridDependencyWait(Op, name="tt.grid_dependency_wait"):
    """Waits for the kernel before this one in the stream. No global access may move past it."""

    syntax = "attr-dict"


class LaunchDependents(Op, name="tt.grid_dependency_launch_dependents"):
    """Lets the next kernel in the stream start."""

    syntax = "attr-dict"
