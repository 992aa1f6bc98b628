"""Lays a piece of code's tensors out over another number of warps."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from layoutc.analysis.dataflow import tensors_of
from layoutc.analysis.special_registers import only_controls_the_grid, why_tied_to_thread
from layoutc.analysis.views import step_of
from layoutc.dialects import amdg, arith, tt, ttg, ttng
from layoutc.ir import AnyValue, Builder, Op, TensorType, Type, UnknownOp
from layoutc.ir.attributes import Dense
from layoutc.ir.verbatim import VerbatimOp
from layoutc.layouts import Blocked, DotOperand, Linear, LinearLayout, NvidiaMma, Slice
from layoutc.layouts.linear import Shape
from layoutc.layouts.pairs import paired, unpaired
from layoutc.layouts.registers import RegisterEncoding
from layoutc.target import TritonVersion

_TIED_TO_THEIR_LAYOUTS = (
    tt.Cat
    | tt.Gather
    | tt.Histogram
    | tt.MapElementwise
    | ttg.Fp4ToFp
    | ttg.IndexedAccess
    | ttng.AsyncSharedStore
    | ttng.TryCancelSync
)


def pins_layouts(ops: Iterable[Op]) -> Op | None:
    """An op whose tensors cannot be laid out anew, if there is any."""
    for op in ops:
        types = [v.type for v in (*op.operands, *op.results) if isinstance(v.type, TensorType)]
        is_packed = isinstance(op, tt.InlineAsm) and op.packed > 1
        if types and (
            is_packed or isinstance(op, _TIED_TO_THEIR_LAYOUTS | tt.StrongAccess | UnknownOp)
        ):
            return op
        if not all(isinstance(type_.encoding, RegisterEncoding) for type_ in types):
            return op
        if depends_on_its_threads(op):
            return op
    return None


def depends_on_its_threads(op: Op) -> bool:
    """Every thread that holds a copy of an element runs foreign code for it, effects and all."""
    if only_controls_the_grid(op):  # To do that twice is to do it once.
        return False
    has_effects = isinstance(op, tt.Print | tt.Call) or (
        isinstance(op, tt.Foreign) and not op.is_pure
    )
    return has_effects or bool(why_tied_to_thread(op))


def on_warps(encoding: RegisterEncoding, warps: int) -> RegisterEncoding:
    """Equal encodings stay equal, and so does every op's rule that ties them together."""
    while encoding.warp_count > warps:
        encoding = _halved(encoding)
    while encoding.warp_count < warps:
        encoding = _doubled(encoding)
    return encoding


def _halved(encoding: RegisterEncoding) -> RegisterEncoding:
    if isinstance(encoding, Slice | DotOperand):
        return replace(encoding, parent=_halved(encoding.base))
    if isinstance(encoding, Linear):
        *kept, freed = encoding.warp
        return replace(
            encoding, warp=tuple(kept), register=encoding.register + (freed,) * any(freed)
        )
    assert isinstance(encoding, Blocked | NvidiaMma)
    # The four warps of a `wgmma` lie along the rows, so the columns give theirs up first.
    order = encoding.order if isinstance(encoding, Blocked) else range(encoding.rank)
    axis = next(d for d in reversed(order) if encoding.warps[d] > 1)
    return replace(encoding, warps=tuple(n >> (d == axis) for d, n in enumerate(encoding.warps)))


def _doubled(encoding: RegisterEncoding) -> RegisterEncoding:
    """The new warps take over rows."""
    if isinstance(encoding, Slice | DotOperand):
        return replace(encoding, parent=_doubled(encoding.base))
    if isinstance(encoding, Linear):
        *kept, taken = encoding.register or ((0,) * encoding.rank,)
        return replace(encoding, register=tuple(kept), warp=(*encoding.warp, taken))
    assert isinstance(encoding, Blocked | NvidiaMma)
    axis = encoding.order[-1] if isinstance(encoding, Blocked) else encoding.rank - 2
    return replace(encoding, warps=tuple(n << (d == axis) for d, n in enumerate(encoding.warps)))


def lay_out_anew(
    ops: Sequence[Op],
    warps: int,
    version: TritonVersion,
    shapes: Mapping[AnyValue, Shape] | None = None,
) -> None:
    """Retypes every tensor that `ops` define. Those in `shapes` get another shape as well."""
    for value in tensors_of(ops):
        assert isinstance(value.type, TensorType)
        assert isinstance(value.type.encoding, RegisterEncoding)
        shape = (shapes or {}).get(value, value.type.shape)
        retype(value, TensorType(shape, value.type.element, on_warps(value.type.encoding, warps)))
    for op in ops:
        if isinstance(op, tt.Trans | tt.Reshape):
            _follow_source(op, version)
        elif isinstance(op, tt.Join | tt.Split):
            _follow_halves(op, version)


def _follow_source(op: tt.Trans | tt.Reshape, version: TritonVersion) -> None:
    """These ops move no data, so their source's layout decides their result's."""
    step, wanted = step_of(op), op.result.type
    assert step is not None
    layout = step.apply(op.source.type.layout(version))
    if layout != wanted.layout(version):
        _give_in(op, layout)


def _follow_halves(op: tt.Join | tt.Split, version: TritonVersion) -> None:
    """A thread must hold both elements of a pair, and the halves must lie as the pairs do."""
    half, pairs = (op.lhs, op.result) if isinstance(op, tt.Join) else (op.first, op.source)
    layout = half.type.layout(version)
    if unpaired(pairs.type.layout(version)) == layout:
        return
    if isinstance(op, tt.Join):
        _give_in(op, paired(layout))
    else:
        type_ = replace(pairs.type, encoding=Linear.of(paired(layout)))
        op.source = Builder.before(op).value(ttg.ConvertLayout, type_, source=pairs)


def _give_in(op: tt.Trans | tt.Reshape | tt.Join, layout: LinearLayout) -> None:
    """Lays the result out so, and converts it back for its users."""
    wanted, users = op.result.type, list(op.result.uses)
    op.result.type = replace(wanted, encoding=Linear.of(layout))
    restored = Builder.after(op).value(ttg.ConvertLayout, wanted, source=op.result)
    op.result.replace_uses(restored, users)


def converted(builder: Builder, value: AnyValue, type_: Type) -> AnyValue:
    """The value itself, if it has that type already."""
    return value if value.type is type_ else builder.value(ttg.ConvertLayout, type_, source=value)


def retype(value: AnyValue, type_: TensorType) -> None:
    """Changes a tensor's type. A constant's attribute and AMD's ops, which repeat it, follow."""
    value.type = type_
    if isinstance(value.op, arith.Constant) and isinstance(value.op.value, Dense):
        value.op.attributes["value"] = Dense(value.op.value.literal, type_)
    for op in value.op, *value.uses:
        if isinstance(op, VerbatimOp) and amdg.accessed_tensor(op) is value:
            op.end_with(type_)
