"""Asks the installed Triton about encodings."""

from functools import cache
from tempfile import NamedTemporaryFile

import triton
from triton._C.libtriton import gluon_ir, ir

from layoutc.bridge.toolchain import Toolchain
from layoutc.target import TRITON_3_6, TritonVersion

VERSION = triton.__version__
IS_OLDEST = TritonVersion.parse(VERSION) == TRITON_3_6


@cache
def _scratch():
    """Triton 3.9 crashes on some questions unless the builder stands in a function."""
    module = Toolchain.create(100).parse("module {}")
    builder = gluon_ir.GluonOpBuilder(module.context)
    function = builder.get_or_insert_function(
        module, "f", builder.get_function_ty([], []), "public", False
    )
    module.push_back(function)
    builder.set_insertion_point_to_start(function.add_entry_block())
    return builder, module


def _parse(text):
    with NamedTemporaryFile("w", suffix=".mlir") as file:
        print(text, file=file, flush=True)
        return ir.parse_mlir_module(file.name, _scratch()[1].context)


def _type(encoding, shape):
    body = f"{'x'.join(map(str, shape))}xi8, {encoding}"
    if "ttng" in encoding:
        return f"!ttg.memdesc<{body}, #ttng.tensor_memory>"
    return (
        f"!ttg.memdesc<{body}, #ttg.shared_memory>" if "shared" in encoding else f"tensor<{body}>"
    )


def reprinted(encoding, shape):
    """An encoding's text, as Triton prints it."""
    module = _parse(f"tt.func @f(%x: {_type(encoding, shape)}) {{ tt.return }}")
    printed = str(module.get_function("f").args(0).get_type()).split(", ", 1)[1]
    return printed.removesuffix(">").removesuffix(", #ttg.shared_memory")


def gluon_layout(encoding, shape):
    """The object that Triton itself makes of an encoding's text."""
    builder, type_ = _scratch()[0], _type(encoding, shape)
    module = _parse(f"tt.func @f(%x: {type_}) {{ tt.return }}")
    value = module.get_function("f").args(0)
    if type_.startswith("tensor"):
        return builder.get_gluon_layout_from_tensor(value)
    return builder.get_gluon_layout_from_memdesc(value)


def same_buffer(a, b, shape):
    """Whether the verifier lets one shared encoding be a view of the other."""
    order = ", ".join(map(str, range(len(shape))))
    a, b = _type(a, shape), _type(b, shape)
    view = f"%y = ttg.memdesc_trans %x {{order = array<i32: {order}>}} : {a} -> {b}"
    function = f"tt.func @f(%x: {a}) {{\n{view}\ntt.return }}"
    blocks = 2 if "CGALayout" in a else 1
    try:
        _parse(f'module attributes {{"ttg.num-ctas" = {blocks} : i32}} {{ {function} }}')
    except RuntimeError:
        return False
    return True


def bases_of(layout, shape):
    """Triton 3.6 answers only for registers."""
    builder, _ = _scratch()
    linear = builder.to_linear_layout(layout._to_ir(builder), list(shape))
    if hasattr(linear, "rows"):
        return {"row": linear.rows, "col": linear.cols, "block": []}
    if hasattr(linear, "offset_bases"):
        return {"offset": linear.offset_bases, "block": linear.block_bases}
    threads = {"register": linear.reg_bases, "lane": linear.lane_bases, "warp": linear.warp_bases}
    return threads | {"block": linear.block_bases}


def bases(encoding, shape):
    return bases_of(gluon_layout(encoding, shape), shape)


def spelling(layout, shape):
    """The text that Triton prints for a Gluon layout."""
    builder, _ = _scratch()
    type_ = builder.get_distributed_ty(builder.get_int8_ty(), list(shape), layout._to_ir(builder))
    return str(type_).split(", ", 1)[1].removesuffix(">")


def bank_conflicts(registers, shared, shape, bits):
    builder, _ = _scratch()
    attributes = (gluon_layout(text, shape)._to_ir(builder) for text in (registers, shared))
    return builder.get_shared_bank_conflicts(*attributes, list(shape), bits)
