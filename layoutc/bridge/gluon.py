"""To and from Triton's own `LinearLayout`, and Gluon's layout objects."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import fields
from importlib import import_module
from typing import Any

from layoutc import layouts
from layoutc.bridge.compat import installed_version
from layoutc.errors import LayoutError
from layoutc.layouts import Encoding, LinearLayout
from layoutc.layouts.amd import AmdMatrix
from layoutc.layouts.encoding import modelled

_LANGUAGE = "triton.experimental.gluon.language"
_SUBMODULES = {layouts.TensorMemoryEncoding: ".nvidia.blackwell", AmdMatrix: ".amd"}
_TWINS: dict[type[Encoding], tuple[str, str]] = {
    layouts.Blocked: (
        "BlockedLayout",
        "size_per_thread=per_thread threads_per_warp=threads warps_per_cta=warps order=order",
    ),
    layouts.Slice: ("SliceLayout", "dim=dimension parent=parent"),
    layouts.DotOperand: ("DotOperandLayout", "operand_index=index parent=parent k_width=width"),
    layouts.Linear: (
        "DistributedLinearLayout",
        "reg_bases=register lane_bases=lane warp_bases=warp block_bases=block",
    ),
    layouts.NvidiaMma: (
        "NVMMADistributedLayout",
        "version=major,minor warps_per_cta=warps instr_shape=instruction",
    ),
    layouts.AmdMfma: (
        "AMDMFMALayout",
        "version=version instr_shape=instruction transposed=transposed warps_per_cta=warps "
        "element_bitwidth=element_bits tiles_per_warp=tiles",
    ),
    layouts.AmdWmma: (
        "AMDWMMALayout",
        "version=version transposed=transposed warp_bases=warp reg_bases=register "
        "instr_shape=instruction rank=dimensions",
    ),
    layouts.AmdWmmaGrid: (
        "AMDWMMALayout",
        "version=version transposed=transposed warps_per_cta=warps instr_shape=instruction "
        "tiles_per_warp=tiles",
    ),
    layouts.NvmmaShared: (
        "NVMMASharedLayout",
        "swizzle_byte_width=swizzle element_bitwidth=element_bits rank=dimensions "
        "transposed=transposed fp4_padded=fp4_padded",
    ),
    layouts.SwizzledShared: (
        "SwizzledSharedLayout",
        "vec=vector per_phase=per_phase max_phase=max_phase order=order",
    ),
    layouts.PaddedShared: (
        "PaddedSharedLayout",
        "interval_padding_pairs=gaps offset_bases=offset block_bases=block cga_layout=block",
    ),
    layouts.SharedLinear: (
        "SharedLinearLayout",
        "offset_bases=offset block_bases=block alignment=aligned_to",
    ),
    layouts.TensorMemory: (
        "TensorMemoryLayout",
        "block=block_m,block_n col_stride=column_stride two_ctas=two_ctas fp4_padded=fp4_padded "
        "cta_split_num=split_m,split_n",
    ),
    layouts.TensorMemoryScales: (
        "TensorMemoryScalesLayout",
        "cta_split_num=split_m,split_n block_rep_order=repeat_order",
    ),
}
"""Each encoding's Gluon class, and that class's fields in any version of Triton, with ours."""
_LEFT_TO_GLUON: tuple[object, ...] = ("cta_split_num", (1, 1)), ("tiles_per_warp", ([],))
"""Defaults that Gluon spells in another way."""


def _field_names(kind: type[Encoding]) -> dict[str, list[str]]:
    pairs = (pair.split("=") for pair in f"cga_layout=cluster {_TWINS[kind][1]}".split())
    return {theirs: ours.split(",") for theirs, ours in pairs}


def to_triton(layout: LinearLayout) -> Any:
    if not isinstance(layout, LinearLayout):
        raise LayoutError(f"expected layoutc's LinearLayout, not a {type(layout).__name__}")
    installed_version()
    from triton.tools import LinearLayout as Theirs

    return Theirs.from_bases(list(layout.bases.items()), layout.outputs, layout.shape, False)


def from_triton(layout: Any) -> LinearLayout:
    if not hasattr(layout, "out_dims"):
        raise LayoutError(f"expected Triton's LinearLayout, not a {type(layout).__name__}")
    outputs = dict(layout.out_dims)
    return LinearLayout.from_bases(dict(layout.bases), tuple(outputs.values()), tuple(outputs))


def to_gluon(encoding: Encoding, shape: Sequence[int] | None = None) -> Any:
    """`shape` is for the classes that list bases; it is what the encoding's span if not given."""
    version = installed_version()
    if isinstance(encoding, layouts.AmdRotatingShared):
        if shape is None:
            raise LayoutError(f"Gluon has no class for {encoding.kind}: give a shape for its bases")
        encoding = layouts.SharedLinear.of(encoding.layout(shape, version), encoding.alignment)
    kind = type(encoding)
    submodule = next((name for base, name in _SUBMODULES.items() if issubclass(kind, base)), "")
    twin = getattr(import_module(_LANGUAGE + submodule), _TWINS[kind][0])
    known, arguments = {field.name for field in fields(twin)}, {}
    unsaid = {
        field.name: field.metadata["key"]
        for field in fields(encoding)
        if "key" in field.metadata and getattr(encoding, field.name) != field.default
    }
    for theirs, ours in _field_names(kind).items():
        if theirs not in known:
            continue
        values = tuple(_listed(getattr(encoding, name)) for name in ours)
        if (theirs, values) not in _LEFT_TO_GLUON:
            arguments[theirs] = values[0] if len(ours) == 1 else values
        unsaid = {name: key for name, key in unsaid.items() if name not in ours}
    if kind is layouts.NvidiaMma:
        arguments["version"] = list(arguments["version"])
    if unsaid:
        keys = " or ".join(unsaid.values())
        raise LayoutError(f"the {twin.__name__} of Gluon {version} has no field for {keys}")
    if "shape" in known:
        arguments["shape"] = list(shape or encoding.own_shape or ())
    try:
        return twin(**arguments)
    except (AssertionError, ValueError) as refusal:
        raise LayoutError(f"Gluon {version} refuses {encoding} {refusal}".rstrip()) from None


def from_gluon(layout: Any) -> Encoding:
    name = type(layout).__name__
    kind = next((kind for kind, (twin, _) in _TWINS.items() if twin == name), None)
    if kind is None:
        raise LayoutError(f"layoutc has no model of {name}, so it cannot give its layout")
    if kind is layouts.AmdWmma and hasattr(layout, "warps_per_cta"):
        kind = layouts.AmdWmmaGrid
    arguments: dict[str, Any] = {}
    for theirs, ours in _field_names(kind).items():
        if (value := getattr(layout, theirs, None)) is not None:
            arguments |= zip(ours, [_tupled(value)] if len(ours) == 1 else value, strict=True)
    if kind is layouts.PaddedShared:
        arguments["dimensions"] = len(layout.shape)
    own = {field.name for field in fields(kind)}
    return kind(**{name: value for name, value in arguments.items() if name in own})


def _listed(value: Any) -> Any:
    if isinstance(value, tuple):
        return list(map(_listed, value))
    return value if isinstance(value, int | str) else to_gluon(modelled(value))


def _tupled(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return tuple(map(_tupled, value))
    return value if isinstance(value, int | str) else from_gluon(value)
