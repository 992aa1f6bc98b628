"""Writes a descriptor to a chosen place in scratch memory. Triton would give each op just one."""

from __future__ import annotations

from layoutc.dialects import arith, tt, ttg, ttng
from layoutc.ir import AnyValue, Builder, DescriptorType, PointerType
from layoutc.ir.types import I8, I64
from layoutc.layouts import NvmmaShared
from layoutc.layouts.shared import SWIZZLES, TMA_BOX
from layoutc.target import DESCRIPTOR_BYTES

_FLOATS = {"f16": 6, "f32": 7, "f64": 9, "bf16": 10}
_UNSIGNED_BY_BITS = {8: 0, 16: 1, 32: 2, 64: 4}
_SIGNED = {"si32": 3, "si64": 5}
_PADDED_FP4 = 14
"""These are the codes of `.elemtype`, in PTX's `tensormap.replace`."""


def allocate_tensormaps(builder: Builder, count: int, name: str = "tensormaps") -> AnyValue:
    sizes = {"alignment": DESCRIPTOR_BYTES, "size": count * DESCRIPTOR_BYTES}
    return builder.value(ttg.GlobalScratchAlloc, PointerType(I8), name=name, **sizes)


def write_tensormap(make: tt.MakeDescriptor, address: AnyValue) -> None:
    """Replaces the op with a write to `address`, and the fence after which TMA sees that."""
    builder, type_ = Builder.before(make), make.result.type
    encoding = type_.encoding
    swizzle = encoding.swizzle if isinstance(encoding, NvmmaShared) else 0
    is_padded = isinstance(encoding, NvmmaShared) and encoding.fp4_padded
    shape = list(reversed(make.shape))
    if is_padded:  # TMA counts its 4-bit elements.
        shape[0] = builder.value(arith.MulI, lhs=shape[0], rhs=arith.constant(builder, 2))
    size = arith.constant(builder, type_.element.bits // 8, I64)
    strides = [builder.value(arith.MulI, lhs=s, rhs=size) for s in reversed(make.strides[:-1])]
    builder.add(
        ttng.TensormapCreate,
        destination=address,
        base=make.base,
        box=[arith.constant(builder, length) for length in reversed(_box(type_))],
        shape=shape,
        byte_strides=strides,
        element_strides=[arith.constant(builder, 1)] * len(shape),
        element_code=_PADDED_FP4 if is_padded else _element_code(type_),
        fill_mode=int(make.pads_with_nan),
        interleave_layout=0,
        swizzle_mode=SWIZZLES.index(swizzle),
    )
    builder.add(ttng.TensormapFence, pointer=address)
    name = make.result.name
    make.replace_with(builder.value(ttng.ReinterpretDescriptor, type_, pointer=address, name=name))


def _box(type_: DescriptorType) -> list[int]:
    """What one message moves. Triton cuts a larger block into several."""
    box, encoding = [min(length, TMA_BOX) for length in type_.shape], type_.encoding
    if isinstance(encoding, NvmmaShared) and encoding.swizzle:
        box[0 if encoding.transposed else -1] = 8 * encoding.swizzle // encoding.element_bits
    return box


def _element_code(type_: DescriptorType) -> int:
    return (_FLOATS | _SIGNED).get(str(type_.element), _UNSIGNED_BY_BITS[type_.element.bits])
