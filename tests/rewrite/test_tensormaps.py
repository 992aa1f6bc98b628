"""A descriptor is written as Triton's own lowering writes it."""

import pytest

import layoutc
from layoutc.bridge.compat import installed_version, text_of
from layoutc.bridge.toolchain import Toolchain
from layoutc.dialects import tt, ttng
from layoutc.ir import Builder
from layoutc.rewrite.tensormaps import allocate_tensormaps, write_tensormap

BITS = {"f16": 16, "bf16": 16, "f32": 32, "f64": 64, "f8E4M3FN": 8, "ui8": 8, "si8": 8}
BITS |= {"si16": 16, "ui32": 32, "si32": 32, "ui64": 64, "si64": 64, "i32": 32}


def kernel(shape, element, swizzle, padded, padding):
    rank, pointer = len(shape), f"!tt.ptr<{element.lstrip('su')}>"
    encoding = (
        f"#ttg.nvmma_shared<{{swizzlingByteWidth = {swizzle}, transposed = false, "
        f"elementBitWidth = {BITS[element]}, fp4Padded = {str(padded).lower()}, rank = {rank}}}>"
    )
    block = f"{'x'.join(map(str, shape))}x{element}, {encoding}"
    type_ = f"!tt.tensordesc<{block if installed_version() >= (3, 8) else f'tensor<{block}>'}>"
    sizes, strides = (", ".join(f"%{name}{i}" for i in range(rank)) for name in "ns")
    arguments = ", ".join(f"%n{i}: i32, %s{i}: i64" for i in range(rank))
    return f"""
module attributes {{"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:100"}} {{
tt.func public @kernel(%base: {pointer}, {arguments}) -> {type_} {{
%d = tt.make_tensor_descriptor %base, [{sizes}], [{strides}] {{padding = {padding} : i32}}
  : {pointer}, {type_}
tt.return %d : {type_}
}}}}"""


def lowered(text):
    toolchain = Toolchain.create(100)
    module = layoutc.parse(text_of(toolchain.back_half(toolchain.parse(text), {})))
    (write,) = module.find(ttng.TensormapCreate)

    def spell(value):
        if value.op is None:
            return value.block.arguments.index(value)
        return value.op.name, value.op.attributes, list(map(spell, value.op.operands))

    return write.attributes, list(map(spell, write.operands))


@pytest.mark.parametrize(
    "description",
    [
        *(((64, 128), element, 128, False, 1) for element in BITS),
        ((512, 32), "f16", 64, False, 2),
        ((8, 512), "f32", 0, False, 1),
        ((512,), "f32", 0, False, 1),
        ((2, 1, 4, 16, 64), "bf16", 32, False, 1),
        ((128, 128), "ui8", 128, True, 1),
    ],
    ids=str,
)
def test_every_field_is_tritons(description):
    text = kernel(*description)
    module = layoutc.parse(text)
    (make,) = module.find(tt.MakeDescriptor)
    write_tensormap(make, allocate_tensormaps(Builder.before(make), 1))
    assert lowered(str(module)) == lowered(text)
