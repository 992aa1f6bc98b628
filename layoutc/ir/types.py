"""The types of values. Equal types are the same object."""

from __future__ import annotations

from dataclasses import dataclass, replace
from math import prod

from layoutc.ir.attributes import Attribute, BuiltinAttribute, Opaque
from layoutc.layouts.encoding import Speller, modelled
from layoutc.layouts.linear import LinearLayout, Shape
from layoutc.target import TritonVersion

SHARED_MEMORY = Opaque(("#ttg.shared_memory",))
TENSOR_MEMORY = Opaque(("#ttng.tensor_memory",))


@dataclass(frozen=True, eq=False)
class Type(BuiltinAttribute):
    @property
    def bits(self) -> int:
        """The width of a scalar of this type; 0 for what is not a scalar."""
        return 0


@dataclass(frozen=True, eq=False)
class IntegerType(Type):
    width: int
    sign: str = ""
    """`s`, `u`, or nothing for the signless integers that arithmetic uses."""

    @property
    def bits(self) -> int:
        return self.width

    def spell(self, nested: Speller = str) -> str:
        return f"{self.sign}i{self.width}"


@dataclass(frozen=True, eq=False)
class FloatType(Type):
    name: str
    width: int

    @property
    def bits(self) -> int:
        return self.width

    def spell(self, nested: Speller = str) -> str:
        return self.name


@dataclass(frozen=True, eq=False)
class OpaqueType(Type):
    """A type that layoutc knows only by its text."""

    text: Opaque

    def spell(self, nested: Speller = str) -> str:
        return self.text.spell(nested)


I1, I8, I32, I64 = IntegerType(1), IntegerType(8), IntegerType(32), IntegerType(64)
F32 = FloatType("f32", 32)
INDEX = OpaqueType(Opaque(("index",)))
TOKEN = OpaqueType(Opaque(("!ttg.async.token",)))
UNKNOWN = OpaqueType(Opaque(("<unknown>",)))
"""The type of a verbatim op's result, until a use spells it."""


@dataclass(frozen=True, eq=False)
class FunctionType(Type):
    inputs: tuple[Type, ...]
    results: tuple[Type, ...]

    def spell(self, nested: Speller = str) -> str:
        return f"({', '.join(map(nested, self.inputs))}) -> {spell_results(self.results, nested)}"


def spell_results(types: tuple[Type, ...], nested: Speller) -> str:
    if len(types) == 1 and not isinstance(types[0], FunctionType):
        return nested(types[0])
    return f"({', '.join(map(nested, types))})"


@dataclass(frozen=True, eq=False)
class PointerType(Type):
    pointee: Type
    space: str = ""
    """The address space as written; nothing for global memory."""

    @property
    def bits(self) -> int:
        return 64

    def spell(self, nested: Speller = str) -> str:
        return f"!tt.ptr<{nested(self.pointee)}{', ' if self.space else ''}{self.space}>"


@dataclass(frozen=True, eq=False)
class ShapedType(Type):
    shape: Shape
    element: Type
    encoding: Attribute | None = None

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def bytes(self) -> int:
        """The bytes of data, without any padding."""
        return self.size * max(self.element.bits, 8) // 8

    def layout(self, version: TritonVersion) -> LinearLayout:
        return modelled(self.encoding).layout(self.shape, version)

    def _spell_body(self, nested: Speller) -> str:
        sizes = "".join([f"{size}x" for size in self.shape])
        encoding = f", {nested(self.encoding)}" if self.encoding else ""
        return f"{sizes}{nested(self.element)}{encoding}"


@dataclass(frozen=True, eq=False)
class TensorType(ShapedType):
    def spell(self, nested: Speller = str) -> str:
        return f"tensor<{self._spell_body(nested)}>"


@dataclass(frozen=True, eq=False)
class DescriptorType(ShapedType):
    """A TMA descriptor: the block that it moves, and how that lies in shared memory."""

    wrapped: bool = False
    """Triton 3.6 writes the block as a tensor type."""

    def spell(self, nested: Speller = str) -> str:
        body = self._spell_body(nested)
        return f"!tt.tensordesc<tensor<{body}>>" if self.wrapped else f"!tt.tensordesc<{body}>"


@dataclass(frozen=True, eq=False)
class Im2colType(Type):
    """A TMA descriptor of images, whose block is so many pixels by so many channels."""

    block: DescriptorType

    def spell(self, nested: Speller = str) -> str:
        return "!ttng.tensordesc_im2col" + self.block.spell(nested).removeprefix("!tt.tensordesc")


@dataclass(frozen=True, eq=False)
class BufferType(ShapedType):
    """`!ttg.memdesc`: a buffer in shared or tensor memory, or a view of one."""

    space: Attribute = SHARED_MEMORY
    mutable: bool = False
    whole: Shape | None = None
    """The shape of the allocation, if the view is only a part of it."""

    @property
    def in_tensor_memory(self) -> bool:
        return self.space is TENSOR_MEMORY

    def layout(self, version: TritonVersion) -> LinearLayout:
        """The layout of one whole tile of the allocation: a leading dimension counts tiles."""
        encoding = modelled(self.encoding)
        return encoding.layout((self.whole or self.shape)[-encoding.rank :], version)

    def spell(self, nested: Speller = str) -> str:
        mutable = ", mutable" if self.mutable else ""
        whole = f", {'x'.join(map(str, self.whole))}" if self.whole else ""
        return f"!ttg.memdesc<{self._spell_body(nested)}, {nested(self.space)}{mutable}{whole}>"


def element_of(type_: Type) -> Type:
    """A tensor's element type; any other type is its own."""
    return type_.element if isinstance(type_, TensorType) else type_


def with_element(type_: Type, element: Type) -> Type:
    """A tensor like `type_` of other elements, or just the element if `type_` is a scalar."""
    return replace(type_, element=element) if isinstance(type_, TensorType) else element
