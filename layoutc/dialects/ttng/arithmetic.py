"""Gluon's arithmetic on several numbers in one register, from Triton 3.8 on."""

from __future__ import annotations

from layoutc.ir import PureOp, TensorType, keyword, operand_list, require, single_result
from layoutc.ir.types import I8, FloatType
from layoutc.target import TritonVersion


class PackedArith(PureOp, name="ttng.packed_arith"):
    """Element by element, on floats of mixed types. An `i8` holds two `e2m1` numbers."""

    syntax = "$kind $sources attr-dict `:` functional-type"
    kind = keyword("op_kind", "add sub mul fma min max")
    sources = operand_list(TensorType)
    result = single_result(TensorType)

    def verify(self, version: TritonVersion) -> None:
        count, result = 2 + (self.kind == "fma"), self.result.type
        require(len(self.sources) == count, f"'{self.kind}' takes {count} operands")
        require(isinstance(result.element, FloatType), "the result must hold floats")
        for source in self.sources:
            assert isinstance(source.type, TensorType)
            require(_fits(source.type, result), "an operand does not match the result's shape")


def _fits(source: TensorType, result: TensorType) -> bool:
    if source.element is not I8:
        return source.shape == result.shape
    shape = source.shape
    doubled = [(*shape[:axis], 2 * size, *shape[axis + 1 :]) for axis, size in enumerate(shape)]
    return result.shape in doubled
