"""MLIR's `arith` dialect. Every op works on scalars, and on tensors element by element."""

from __future__ import annotations

import math
import struct
from typing import TypeVar

from layoutc.ir import (
    AnyValue,
    Builder,
    FloatType,
    Like,
    Op,
    PureOp,
    TensorType,
    Type,
    keyword,
    operand,
    require,
    single_result,
)
from layoutc.ir.attributes import Attribute, Bool, Dense, Float, Integer, integer_value
from layoutc.ir.parser import Parser
from layoutc.ir.printer import Printer
from layoutc.ir.types import I1, I32, I64, element_of, with_element
from layoutc.target import TritonVersion

E = TypeVar("E", bound="Elementwise")
_INFINITIES = {"f16": 0x7C00, "bf16": 0x7F80, "f32": 0x7F80_0000, "f64": 0x7FF << 52}
_PACKED_AS = {"f16": ">e", "bf16": ">f", "f32": ">f", "f64": ">d"}
"""For `struct`. A bf16 is the upper half of an f32."""


def mask_for(type_: Type) -> Type:
    return with_element(type_, I1)


class Constant(PureOp, name="arith.constant"):
    result = single_result()

    @property
    def value(self) -> Attribute:
        return self.attributes["value"]

    @classmethod
    def parse(cls, parser: Parser) -> Op:
        attributes = parser.attributes()
        position = parser.position
        attributes["value"] = parser.attribute()
        type_ = _type_of(attributes["value"])
        if type_ is None:
            raise parser.error("expected a constant with a type, such as 0 : i32", position)
        return cls((), [type_], attributes)

    def print(self, printer: Printer) -> None:
        attributes = printer.attributes(self, ["value"], " ")
        printer.write(f"{self.name}{attributes} {printer.spell(self.value)}")

    def verify(self, version: TritonVersion) -> None:
        typed = _type_of(self.attributes.get("value")) is self.result.type
        require(typed, "needs a value of the result's type")


def _type_of(value: Attribute | None) -> Type | None:
    if isinstance(value, Bool):
        return I1
    if isinstance(value, Integer | Float | Dense) and isinstance(value.type, Type):
        return value.type
    return {Integer: I64, Float: FloatType("f64", 64)}.get(type(value))  # type: ignore[arg-type]


def _float_literal(number: float, type_: FloatType) -> str:
    """MLIR has no word for infinity or NaN, only their bits."""
    if math.isfinite(number):
        return f"{number:.17e}" if number else f"{number:.6e}"
    infinity = _INFINITIES[type_.name]
    if math.isnan(number):
        return f"0x{infinity | infinity >> 1:X}"  # The fraction's top bit makes it quiet.
    return f"0x{infinity | (number < 0) << type_.width - 1:X}"


def constant_op(number: float, type_: Type) -> Constant:
    """A scalar constant, or a tensor filled with one number."""
    element = element_of(type_)
    value: Attribute
    if isinstance(element, FloatType):
        value = Float(_float_literal(number, element), element)
    else:
        value = Bool(bool(number)) if element is I1 else Integer(int(number), element)
    if isinstance(type_, TensorType):
        value = Dense(str(value).partition(" :")[0], type_)
    return Constant.create(type_, attributes={"value": value})


def constant(builder: Builder, number: float, type_: Type = I32) -> AnyValue:
    result = builder.insert(constant_op(number, type_)).result
    if type_ is I1:
        result.name = "true" if number else "false"
    else:
        result.name = f"c{int(number)}_{type_}" if type_ in (I32, I64) else "cst"
    return result


def known_integer(value: AnyValue) -> int | None:
    """The number, if the value is a scalar integer or boolean constant."""
    return integer_value(value.op.value) if isinstance(value.op, Constant) else None


def known_float(value: AnyValue) -> float | None:
    """The number in a float constant, or in every element of one."""
    constant = value.op.value if isinstance(value.op, Constant) else None
    element = element_of(value.type)
    if not isinstance(constant, Float | Dense) or not isinstance(element, FloatType):
        return None
    if isinstance(constant, Dense) and not constant.is_splat:
        return None
    if "x" not in constant.literal:
        return float(constant.literal)
    if (code := _PACKED_AS.get(element.name)) is None:
        return None
    bits = (int(constant.literal, 16) % (1 << element.bits)).to_bytes(element.bits // 8, "big")
    return float(struct.unpack(code, bits.ljust(struct.calcsize(code), b"\0"))[0])


def is_zero(value: AnyValue) -> bool:
    """Whether the value is a constant tensor of positive zeros."""
    constant = value.op.value if isinstance(value.op, Constant) else None
    return isinstance(constant, Dense) and not constant.literal.strip("0.e+")


class Elementwise(PureOp):
    """Each element of the result depends only on the operands' elements at the same place."""


class Unary(Elementwise):
    syntax = "$source attr-dict `:` type($source)"
    source = operand()
    result = single_result(Like("source"))


class Binary(Elementwise):
    syntax = "$lhs `,` $rhs attr-dict `:` type($lhs)"
    lhs = operand()
    rhs = operand(Like("lhs"))
    result = single_result(Like("lhs"))


class Cast(Elementwise):
    syntax = "$source attr-dict `:` type($source) `to` type($result)"
    source = operand()
    result = single_result()

    def verify(self, version: TritonVersion) -> None:
        expected = with_element(self.source.type, element_of(self.result.type))
        require(self.result.type is expected, "may change only the element type")


def declare(base: type[E], name: str) -> type[E]:
    """An op that differs from `base` in nothing but its name."""
    return type(name, (base,), {}, name=name)


AddI, SubI, MulI, DivSI, RemSI, CeilDivSI, MinSI, MaxSI, AndI, OrI, XOrI = (
    declare(Binary, f"arith.{name}")
    for name in "addi subi muli divsi remsi ceildivsi minsi maxsi andi ori xori".split()
)
ShLI, ShRSI, ShRUI, DivUI, MaxUI = (
    declare(Binary, f"arith.{name}") for name in "shli shrsi shrui divui maxui".split()
)
DIVISIONS = frozenset(
    f"arith.{name}" for name in "divsi divui remsi remui ceildivsi ceildivui floordivsi".split()
)
AddF, SubF, MulF, DivF = (declare(Binary, f"arith.{name}f") for name in "add sub mul div".split())
ExtSI, ExtUI, TruncI, ExtF, TruncF, Bitcast = (
    declare(Cast, f"arith.{name}") for name in "extsi extui trunci extf truncf bitcast".split()
)
for _name in "remui ceildivui floordivsi minui".split():
    declare(Binary, f"arith.{_name}")
for _name in "remf minnumf maxnumf minimumf maximumf".split():
    declare(Binary, f"arith.{_name}")
for _name in "sitofp uitofp fptosi fptoui index_cast index_castui".split():
    declare(Cast, f"arith.{_name}")
declare(Unary, "arith.negf")


class Compare(Elementwise):
    syntax = "$predicate `,` $lhs `,` $rhs attr-dict `:` type($lhs)"
    lhs = operand()
    rhs = operand(Like("lhs"))
    result = single_result(Like("lhs", mask_for))


class CmpI(Compare, name="arith.cmpi"):
    predicate = keyword("predicate", "eq ne slt sle sgt sge ult ule ugt uge", type_=I64)


class CmpF(Compare, name="arith.cmpf"):
    predicate = keyword(
        "predicate", "false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true", type_=I64
    )


class Select(Elementwise, name="arith.select"):
    condition = operand()
    if_true = operand()
    if_false = operand(Like("if_true"))
    result = single_result(Like("if_true"))

    @classmethod
    def parse(cls, parser: Parser) -> Op:
        operands = parser.values()
        if len(operands) != 3:
            raise parser.error("'arith.select' takes a condition and two values")
        attributes = parser.attributes()
        parser.expect(":")
        position, types = parser.position, parser.separated(parser.type)
        condition = types[0] if len(types) > 1 else I1
        for value, type_ in zip(operands, (condition, types[-1], types[-1]), strict=True):
            parser.check_type(value, type_, position)
        return cls(operands, types[-1:], attributes)

    def print(self, printer: Printer) -> None:
        typed = [self.result] if self.condition.type is I1 else [self.condition, self.result]
        operands, attributes = printer.values(self.operands), printer.attributes(self, (), " ")
        printer.write(f"{self.name} {operands}{attributes} : {printer.types(typed)}")

    def verify(self, version: TritonVersion) -> None:
        fits = self.condition.type in (I1, mask_for(self.result.type))
        require(fits, "the condition must be an i1, or one for each element")
