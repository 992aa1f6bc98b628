"""Writes scalar integer arithmetic into IR with Python's operators, folding what is known."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from layoutc.analysis.affine.algebra import Polynomial, signed
from layoutc.dialects import arith
from layoutc.ir import AnyValue, Builder, Op, Type
from layoutc.ir.types import I1, I32, I64

_RELATIONS: dict[str, Callable[[int, int], bool]] = {
    "eq": operator.eq,
    "ne": operator.ne,
    "slt": operator.lt,
    "sge": operator.ge,
    "ult": lambda lhs, rhs: lhs % (1 << 64) < rhs % (1 << 64),
}


@dataclass
class Scalars:
    """On 64 bits, since a grid may have more programs than 32 can count."""

    builder: Builder
    """Where the next op goes. It may be changed."""

    def __call__(self, source: Scalar | AnyValue | int) -> Scalar:
        if isinstance(source, Scalar):
            return source
        if isinstance(source, int):
            return Scalar(self, source)
        known = arith.known_integer(source)
        if known is None and source.type is not I64:
            return Scalar(self, self.builder.value(arith.ExtSI, I64, source=source))
        return Scalar(self, source if known is None else signed(known, source.type.bits))

    def of_grid(self, kind: type[Op], axis: str) -> Scalar:
        return self(self.builder.value(kind, axis=axis))

    def evaluate(
        self, polynomial: Polynomial, copies: Mapping[AnyValue, AnyValue] | None = None
    ) -> Scalar:
        """Its unknowns must be scalar integers. Those that have copies are read from them."""
        total = self(0)
        for atoms, factor in polynomial.terms:
            term = self(1)
            for atom in atoms:
                assert atom.value is not None
                term *= self((copies or {}).get(atom.value, atom.value))
            total += term * factor
        return total

    def test(self, lhs: Scalar | int, predicate: str, rhs: Scalar | int) -> AnyValue:
        left, right = self(lhs), self(rhs)
        if left.known is not None and right.known is not None:
            return arith.constant(self.builder, _RELATIONS[predicate](left.known, right.known), I1)
        return self.builder.value(arith.CmpI, predicate=predicate, lhs=left.to(), rhs=right.to())

    def both(self, first: AnyValue, second: AnyValue) -> AnyValue:
        for one, other in (first, second), (second, first):
            if (known := arith.known_integer(one)) is not None:
                return other if known else one
        return self.builder.value(arith.AndI, lhs=first, rhs=second)

    def choose(self, condition: AnyValue, if_true: Scalar | int, if_false: Scalar | int) -> Scalar:
        if (known := arith.known_integer(condition)) is not None:
            return self(if_true if known else if_false)
        sides = {"if_true": self(if_true).to(), "if_false": self(if_false).to()}
        return self(self.builder.value(arith.Select, I64, name=None, condition=condition, **sides))


@dataclass(frozen=True)
class Scalar:
    """Division rounds toward zero."""

    scalars: Scalars
    source: AnyValue | int

    @property
    def known(self) -> int | None:
        return self.source if isinstance(self.source, int) else None

    def to(self, type_: Type = I64) -> AnyValue:
        builder, source = self.scalars.builder, self.source
        if isinstance(source, int):
            return arith.constant(builder, signed(source, type_.bits), type_)
        if isinstance(source.op, arith.ExtSI) and source.op.operands[0].type is type_:
            return source.op.operands[0]
        return source if type_ is I64 else builder.value(arith.TruncI, type_, source=source)

    def _apply(
        self,
        kind: type[Op],
        fold: Callable[[int, int], int],
        other: Scalar | int,
        neutral: int | None = None,
    ) -> Scalar:
        do = self.scalars
        rhs = do(other)
        if self.known is not None and rhs.known is not None:
            return do(fold(self.known, rhs.known))
        if neutral is not None and rhs.known == neutral:
            return self
        if kind in (arith.AddI, arith.MulI) and self.known == neutral:
            return rhs
        if kind is arith.MulI and 0 in (self.known, rhs.known):
            return do(0)
        return do(do.builder.value(kind, lhs=self.to(), rhs=rhs.to()))

    def __add__(self, other: Scalar | int) -> Scalar:
        return self._apply(arith.AddI, operator.add, other, 0)

    def __sub__(self, other: Scalar | int) -> Scalar:
        return self._apply(arith.SubI, operator.sub, other, 0)

    def __mul__(self, other: Scalar | int) -> Scalar:
        return self._apply(arith.MulI, operator.mul, other, 1)

    def __and__(self, other: Scalar | int) -> Scalar:
        return self._apply(arith.AndI, operator.and_, other)

    def narrowed(self) -> Scalar:
        """The same number, which must fit in 32 bits, in a form that shows LLVM that it does."""
        return self if self.known is not None else self.scalars(self.to(I32))

    def __floordiv__(self, other: Scalar | int) -> Scalar:
        return self._apply(arith.DivSI, quotient, other, 1)

    def __rshift__(self, other: Scalar | int) -> Scalar:
        return self._apply(arith.ShRSI, operator.rshift, other, 0)

    def __divmod__(self, other: Scalar | int) -> tuple[Scalar, Scalar]:
        whole = self // other
        return whole, self - whole * other

    def over(self, other: Scalar | int) -> Scalar:
        """The quotient, rounded up."""
        return (self + other - 1) // other

    def at_most(self, other: Scalar | int) -> Scalar:
        return self._apply(arith.MinSI, min, other)

    def at_least(self, other: Scalar | int) -> Scalar:
        return self._apply(arith.MaxSI, max, other)


def quotient(lhs: int, rhs: int) -> int:
    return abs(lhs) // abs(rhs) * (1 if (lhs < 0) == (rhs < 0) else -1)
