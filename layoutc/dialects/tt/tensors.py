"""Ops that compute tensors: shapes, casts, dots, reductions."""

from __future__ import annotations

from layoutc.dialects import scf
from layoutc.dialects.arith import Binary, Cast, Elementwise, Unary, declare
from layoutc.dialects.interfaces import DotOp
from layoutc.ir import (
    Block,
    Effects,
    Like,
    Op,
    PureOp,
    TensorType,
    boolean,
    flag,
    integer,
    integers,
    keyword,
    operand,
    operand_list,
    optional_operand,
    require,
    result_list,
    single_result,
    string,
)
from layoutc.ir.types import I32, ShapedType, element_of
from layoutc.target import TritonVersion

ARROW_SYNTAX = "$source attr-dict `:` type($source) `->` type($result)"
PRECISIONS = "tf32 tf32x3 ieee bf16x3 bf16x6"
SCALED_FORMATS = "e4m3 e5m2 e2m3 e3m2 e2m1 bf16 fp16"


class _Axis(PureOp):
    syntax = "$axis attr-dict `:` type($result)"
    axis = keyword("axis", "x y z")
    result = single_result(I32)


class ProgramId(_Axis, name="tt.get_program_id"):
    pass


class NumPrograms(_Axis, name="tt.get_num_programs"):
    pass


class MakeRange(PureOp, name="tt.make_range"):
    syntax = "attr-dict `:` type($result)"
    end = integer("end")
    start = integer("start")
    result = single_result(TensorType)

    def verify(self, version: TritonVersion) -> None:
        fits = self.result.type.shape == (self.end - self.start,)
        require(fits, "the result must have one element for each number in the range")


class Splat(PureOp, name="tt.splat"):
    syntax = ARROW_SYNTAX
    source = operand(Like("result", element_of))
    result = single_result(TensorType)


class Unsplat(PureOp, name="tt.unsplat"):
    syntax = "$source attr-dict `:` type($source)"
    source = operand(TensorType)
    result = single_result(Like("source", element_of))


class Rearrangement(PureOp):
    """The same elements in another shape, order or layout, perhaps repeated."""

    syntax = ARROW_SYNTAX
    source = operand(TensorType)
    result = single_result(TensorType)

    def verify(self, version: TritonVersion) -> None:
        source, result = self.source.type, self.result.type
        require(source.element is result.element, "may not change the element type")
        require(self.fits(source, result), "the result has the wrong shape")

    def fits(self, source: ShapedType, result: ShapedType) -> bool:
        return source.shape == result.shape


class ExpandDims(Rearrangement, name="tt.expand_dims"):
    axis = integer("axis")

    def fits(self, source: ShapedType, result: ShapedType) -> bool:
        return result.shape == (*source.shape[: self.axis], 1, *source.shape[self.axis :])


class Broadcast(Rearrangement, name="tt.broadcast"):
    def fits(self, source: ShapedType, result: ShapedType) -> bool:
        pairs = zip(source.shape, result.shape, strict=False)
        return len(source.shape) == len(result.shape) and all(a in (1, b) for a, b in pairs)


class Reshape(Rearrangement, name="tt.reshape"):
    syntax = (
        "$source ($may_reorder)? ($is_efficient)? attr-dict `:` type($source) `->` type($result)"
    )
    may_reorder = flag("allow_reorder")
    is_efficient = flag("efficient_layout")

    def fits(self, source: ShapedType, result: ShapedType) -> bool:
        return source.size == result.size


def is_transposed(source: ShapedType, order: tuple[int, ...], result: ShapedType) -> bool:
    is_permutation = sorted(order) == list(range(len(source.shape)))
    return is_permutation and result.shape == tuple(source.shape[d] for d in order)


class Trans(Rearrangement, name="tt.trans"):
    order = integers("order")

    def fits(self, source: ShapedType, result: ShapedType) -> bool:
        return is_transposed(source, self.order, result)


class _Pair(PureOp):
    syntax = "$lhs `,` $rhs attr-dict `:` type($lhs) `->` type($result)"
    lhs = operand(TensorType)
    rhs = operand(Like("lhs"))
    result = single_result(TensorType)


class Join(_Pair, name="tt.join"):
    pass


class Cat(_Pair, name="tt.cat"):
    pass


class Split(PureOp, name="tt.split"):
    syntax = "$source attr-dict `:` type($source) `->` type($first)"
    source = operand(TensorType)
    first = single_result(TensorType)
    second = single_result(Like("first"))


class Gather(PureOp, name="tt.gather"):
    syntax = "$source `[` $indices `]` attr-dict `:` functional-type"
    source = operand(TensorType)
    indices = operand(TensorType)
    result = single_result(TensorType)
    axis = integer("axis")

    def verify(self, version: TritonVersion) -> None:
        source, indices, axis = self.source.type.shape, self.indices.type.shape, self.axis
        require(0 <= axis < len(source) == len(indices), f"both operands must have an axis {axis}")
        fits = source[:axis] == indices[:axis] and source[axis + 1 :] == indices[axis + 1 :]
        require(fits and self.result.type.shape == indices, "the shapes do not match")


class Histogram(PureOp, name="tt.histogram"):
    syntax = "$source (`,` $mask)? attr-dict `:` type($source) `->` type($result)"
    source = operand(TensorType)
    mask = optional_operand()
    result = single_result(TensorType)


class _ArrowCast(Cast):
    syntax = ARROW_SYNTAX


IntToPtr, PtrToInt, Bitcast = (
    declare(_ArrowCast, f"tt.{name}") for name in ("int_to_ptr", "ptr_to_int", "bitcast")
)
MulHiUI = declare(Binary, "tt.mulhiui")
for _name in "precise_divf", "approx_divf":
    declare(Binary, f"tt.{_name}")
declare(Unary, "tt.precise_sqrt")


class FpToFp(Cast, name="tt.fp_to_fp"):
    syntax = (
        "$source attr-dict (`,` `rounding` `=` $rounding)? `:` type($source) `->` type($result)"
    )
    rounding = keyword("rounding", "rtz rtne", default="rtne")


class Clamp(Elementwise, name="tt.clampf"):
    syntax = "$source `,` $low `,` $high `,` `propagateNan` `=` $nans attr-dict `:` type($source)"
    source = operand()
    low = operand(Like("source"))
    high = operand(Like("source"))
    result = single_result(Like("source"))
    nans = keyword("propagateNan", "none all=65535")


class Foreign(Elementwise):
    """Code from outside the IR, which says for itself whether it is pure."""

    sources = operand_list()
    is_pure = boolean("pure")

    @property
    def effects(self) -> Effects:
        return Effects.NONE if self.is_pure else Effects.UNKNOWN


class ExternElementwise(Foreign, name="tt.extern_elementwise"):
    syntax = "$sources attr-dict `:` functional-type"
    function = string("symbol")
    result = single_result()


class InlineAsm(Foreign, name="tt.elementwise_inline_asm"):
    syntax = "$text attr-dict ($sources `:` type($sources))? `->` type($outputs)"
    text = string("asm_string")
    constraints = string("constraints", "")
    packed = integer("packed_element", 1)
    outputs = result_list()


class Dot(PureOp, DotOp, name="tt.dot"):
    syntax = (
        "$a `,` $b `,` $c (`,` `inputPrecision` `=` $precision)? attr-dict "
        "`:` type($a) `*` type($b) `->` type($result)"
    )
    a = operand(TensorType)
    b = operand(TensorType)
    c = operand(Like("result"))
    result = single_result(TensorType)
    precision = keyword("inputPrecision", PRECISIONS, default="ieee")

    def verify(self, version: TritonVersion) -> None:
        require_product(self.a.type, self.b.type, self.result.type)


def require_product(a: ShapedType, b: ShapedType, result: ShapedType) -> None:
    fits = len(a.shape) == len(b.shape) >= 2 and a.shape[-1] == b.shape[-2]
    require(fits and result.shape == (*a.shape[:-1], b.shape[-1]), "the shapes do not multiply")


class DotScaled(PureOp, DotOp, name="tt.dot_scaled"):
    syntax = (
        "$a (`scale` $a_scale)? `,` $b (`scale` $b_scale)? `,` $c "
        "`lhs` `=` $a_format `rhs` `=` $b_format attr-dict "
        "`:` type($a) (`,` type($a_scale))? `*` type($b) (`,` type($b_scale))? `->` type($result)"
    )
    a = operand(TensorType)
    b = operand(TensorType)
    c = operand(Like("result"))
    a_scale = optional_operand(TensorType)
    b_scale = optional_operand(TensorType)
    result = single_result(TensorType)
    a_format = keyword("a_elem_type", SCALED_FORMATS)
    b_format = keyword("b_elem_type", SCALED_FORMATS)
    a_packed_along_k = boolean("lhs_k_pack", True)
    b_packed_along_k = boolean("rhs_k_pack", True)


class ReduceReturn(scf.Return, name="tt.reduce.return"):
    syntax = "$values attr-dict `:` type($values)"


class ScanReturn(scf.Return, name="tt.scan.return"):
    syntax = ReduceReturn.syntax


class Fold(PureOp):
    """Combines elements along an axis, with the function in its region."""

    region_count = 1
    sources = operand_list(TensorType)
    outputs = result_list()
    axis = integer("axis")

    @property
    def body(self) -> Block:
        return self.regions[0].blocks[0]

    def _verify_fold(self, terminator: type[Op]) -> None:
        elements = [element_of(source.type) for source in self.sources]
        body = scf.require_body(self.regions[0], terminator, elements)
        require(scf.types_of(body.arguments) == elements * 2, "its region must take two of each")
        require(0 < len(self.sources) == len(self.results), "needs one result for each operand")
        source = self.sources[0].type
        assert isinstance(source, TensorType)
        require(0 <= self.axis < len(source.shape), f"the operand has no axis {self.axis}")


class Reduce(Fold, name="tt.reduce"):
    def verify(self, version: TritonVersion) -> None:
        self._verify_fold(ReduceReturn)


class Scan(Fold, name="tt.scan"):
    reverse = boolean("reverse")

    def verify(self, version: TritonVersion) -> None:
        self._verify_fold(ScanReturn)


class Assert(Op, name="tt.assert"):
    syntax = "$condition `,` $message attr-dict `:` type($condition)"
    condition = operand()
    message = string("message")


class Print(Op, name="tt.print"):
    syntax = "$prefix attr-dict (`:` $values `:` type($values))?"
    prefix = string("prefix")
    values = operand_list()
