"""Asks the installed Triton about encodings."""

from tempfile import NamedTemporaryFile

import triton
from triton._C.libtriton import ir

from layoutc.target import TRITON_3_6, TritonVersion
from tools.swizzles.compat import scratch

VERSION = triton.__version__
IS_OLDEST = TritonVersion.parse(VERSION) == TRITON_3_6


def _parse(text):
    with NamedTemporaryFile("w", suffix=".mlir") as file:
        print(text, file=file, flush=True)
        return ir.parse_mlir_module(file.name, scratch()[1].context)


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
    builder, type_ = scratch()[0], _type(encoding, shape)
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
    builder, _ = scratch()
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
    builder, _ = scratch()
    type_ = builder.get_distributed_ty(builder.get_int8_ty(), list(shape), layout._to_ir(builder))
    return str(type_).split(", ", 1)[1].removesuffix(">")


def bank_conflicts(registers, shared, shape, bits):
    builder, _ = scratch()
    attributes = (gluon_layout(text, shape)._to_ir(builder) for text in (registers, shared))
    return builder.get_shared_bank_conflicts(*attributes, list(shape), bits)
