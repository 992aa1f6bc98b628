"""Finds the values that a loop only adds to, where to add is any op that may be reordered."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from layoutc.analysis.affine.polynomials import uniform_integer
from layoutc.analysis.dataflow import shape_of
from layoutc.analysis.slices import reachable
from layoutc.dialects import arith, scf, tt
from layoutc.dialects.interfaces import DotOp
from layoutc.ir import AnyValue, FloatType, IntegerType, Op, Type
from layoutc.ir.types import element_of

_FLOAT_IDENTITIES = {"addf": -0.0, "mulf": 1.0, "maximumf": -math.inf, "minimumf": math.inf}
_FLOAT_IDENTITIES |= dict.fromkeys(("maxnumf", "minnumf"), math.nan)
_USUAL_IDENTITIES = {"addf": 0.0, "maxnumf": -math.inf, "minnumf": math.inf}
"""Each changes only -0 or NaN, which an accumulator that starts from another number never holds."""
_INTEGER_IDENTITIES = {
    "addi": 0,
    "muli": 1,
    "andi": -1,
    "ori": 0,
    "xori": 0,
    "maxui": 0,
    "minui": -1,
}
_KINDS = {*_FLOAT_IDENTITIES, *_INTEGER_IDENTITIES, "maxsi", "minsi"}
_SUBTRACTIONS = {"arith.subf": "addf", "arith.subi": "addi"}
_ARITHMETIC_FLOATS = ("f16", "bf16", "f32", "f64")
_CHOSEN_BY = {"sgt": "maxsi", "slt": "minsi", "ugt": "maxui", "ult": "minui"}
_CHOSEN_OR_NAN = {"ogt": "maximumf", "olt": "minimumf"}


def identity(kind: str, element: Type) -> float:
    """The number that changes nothing. `kind` is the name of an `arith` op."""
    if kind in ("maxsi", "minsi"):
        half = 1 << element.bits - 1
        return -half if kind == "maxsi" else half - 1
    return (_FLOAT_IDENTITIES | _INTEGER_IDENTITIES)[kind]


def _holds(value: AnyValue, number: float) -> bool:
    """Floats go by their spelling, which tells the zeros apart, and makes NaN equal itself."""
    if isinstance(element_of(value.type), FloatType):
        return repr(arith.known_float(value)) == repr(number)
    return uniform_integer(value) == number


class Combination(NamedTuple):
    kind: str
    lhs: AnyValue
    rhs: AnyValue
    ops: list[Op]


def combination(value: AnyValue) -> Combination | None:
    """Also knows a minimum or maximum that is spelled as a comparison, as Inductor's are."""
    op = value.op
    if isinstance(op, arith.Binary) and (kind := op.name.removeprefix("arith.")) in _KINDS:
        return Combination(kind, op.lhs, op.rhs, [op])
    if not isinstance(op, arith.Select) or (test := op.condition.op) is None:
        return None
    pair, ops, kinds = (op.if_true, op.if_false), [op, test], _CHOSEN_BY
    if test.name == "arith.ori":
        tests = [side.op for side in test.operands if isinstance(side.op, arith.CmpF)]
        nans = [t for t in tests if t.predicate in ("une", "uno") and {*t.operands} == {pair[0]}]
        if len(tests) != 2 or len(nans) != 1:
            return None
        test, kinds = next(t for t in tests if t not in nans), _CHOSEN_OR_NAN
        ops += tests
    elif not isinstance(test, arith.CmpI):
        return None
    assert isinstance(test, arith.CmpI | arith.CmpF)
    relation = test.predicate.replace("ge", "gt").replace("le", "lt")
    if test.operands == pair[::-1]:
        relation = relation.translate(str.maketrans("gl", "lg"))
    is_of_pair = test.operands in (pair, pair[::-1])
    return Combination(kinds[relation], *pair, ops) if is_of_pair and relation in kinds else None


def kind_of(op: Op) -> str | None:
    """What a `tt.reduce` combines with, if that is one plain op."""
    if not isinstance(op, tt.Reduce) or len(op.sources) != 1:
        return None
    found = combination(op.body.terminator.operands[0])
    return found.kind if found and {found.lhs, found.rhs} == {*op.body.arguments} else None


def keeps_shape(op: Op) -> bool:
    """Whether it is the reshape that `tl.sum` with no axis gives even a flat tensor."""
    return isinstance(op, tt.Reshape) and op.source.type is op.result.type


def _flattens(op: Op) -> bool:
    return isinstance(op, tt.Reshape) and len(op.result.type.shape) == 1


class Term(NamedTuple):
    """What a trip adds: a value, where each of the conditions has the truth given with it."""

    value: AnyValue
    conditions: tuple[tuple[AnyValue, bool], ...] = ()
    is_subtracted: bool = False
    factor: AnyValue | None = None
    """What a fused multiply-add multiplies the value by."""


@dataclass(frozen=True)
class Accumulator:
    initial: AnyValue
    result: AnyValue
    index: int
    kind: str
    terms: list[Term]
    """A dot that adds to the accumulator is not among them."""
    ops: list[Op]
    """Those that update it. Nothing else in the loop reads it, or any of them."""

    @property
    def reorders_floats(self) -> bool:
        return self.kind in ("addf", "mulf")

    def identity(self, element: Type) -> float:
        """A number that it may take in any number of times, with no change to its result."""
        exact = identity(self.kind, element)
        if arith.known_float(self.initial) is None or _holds(self.initial, exact):
            return exact
        return _USUAL_IDENTITIES.get(self.kind, exact)

    @property
    def starts_at_identity(self) -> bool:
        return _holds(self.initial, self.identity(element_of(self.initial.type)))

    def closing_reductions(self) -> list[tt.Reduce]:
        """All its users, if they reduce it with its own op, along one axis or all of them."""
        readers = [
            reader
            for user in self.result.uses
            for reader in (user.results[0].uses if _flattens(user) else [user])
        ]
        users = [reader for reader in readers if isinstance(reader, tt.Reduce)]
        is_all = len(users) == len(readers) and len(set(map(self.axes_of, users))) == 1
        return users if is_all and all(kind_of(user) == self.kind for user in users) else []

    def axes_of(self, closing: tt.Reduce) -> tuple[int, ...]:
        """Those of its own that a closing reduction takes away, from the last to the first."""
        if closing.sources[0] is self.result:
            return (closing.axis,)
        return tuple(reversed(range(len(shape_of(self.result)))))

    def inner_reductions(self) -> list[tt.Reduce]:
        """The reductions that give its terms, if each term is one, with its own op."""
        found = []
        for term in self.terms:
            op = term.value.op
            while isinstance(op, tt.ExpandDims | tt.Splat):
                op = op.source.op
            if isinstance(op, tt.Reduce) and kind_of(op) == self.kind and not term.factor:
                found.append(op)
        return found if len(found) == len(self.terms) else []

    @property
    def width(self) -> int:
        """The lanes that a trip works on, going by the nearest reduction of any kind."""
        makers = [term.value.op for term in self.terms if term.value.op]
        found = (
            next(iter(self.inner_reductions()), None)
            or _nearest_reduction(list(self.result.uses), _users)
            or _nearest_reduction(makers, lambda op: [v.op for v in op.operands if v.op])
        )
        return shape_of(found.sources[0])[found.axis] if found else 1


def _users(op: Op) -> list[Op]:
    return [user for result in op.results for user in result.uses]


def _nearest_reduction(starts: list[Op], beyond: Callable[[Op], list[Op]]) -> tt.Reduce | None:
    passes_on = arith.Elementwise | tt.Rearrangement | tt.Splat
    ops = reachable(starts, lambda op: beyond(op) if isinstance(op, passes_on) else ())
    return next((op for op in ops if isinstance(op, tt.Reduce)), None)


def accumulator_of(loop: scf.For, carried: AnyValue) -> Accumulator | None:
    index, element = loop.carried.index(carried), element_of(carried.type)
    if not isinstance(element, IntegerType) and str(element) not in _ARITHMETIC_FLOATS:
        return None
    walk = _Walk(_reached_from(carried, loop))
    if not walk.follow(loop.yielded[index], carried, ()) or len(walk.kinds) != 1:
        return None
    results = [carried, *(result for op in walk.ops for result in op.results)]
    readers = {user for value in results for user in value.uses} - {*walk.ops, loop.body.terminator}
    if readers or sum(value in results for value in loop.yielded) != 1:
        return None
    if any(op.block is not loop.body for op in walk.ops):
        return None
    return Accumulator(
        loop.initial[index], loop.results[index], index, walk.kinds.pop(), walk.terms, walk.ops
    )


def _reached_from(carried: AnyValue, loop: scf.For) -> set[AnyValue]:
    """The results of the body's own ops that depend on it, in the same trip."""

    def results_of_users(value: AnyValue) -> list[AnyValue]:
        holders = (user.ancestor_in(loop.body) for user in value.uses)
        return [result for holder in holders if holder for result in holder.results]

    return set(reachable([carried], results_of_users))


class _Walk:
    """Goes back from a later value of the accumulator to an earlier one."""

    def __init__(self, reached: set[AnyValue]) -> None:
        self._reached = reached
        self.kinds: set[str] = set()
        self.terms: list[Term] = []
        self.ops: list[Op] = []

    def follow(
        self, value: AnyValue, goal: AnyValue, conditions: tuple[tuple[AnyValue, bool], ...]
    ) -> bool:
        while value is not goal:
            earlier = self._step(value, conditions)
            if earlier is None:
                return False
            value = earlier
        return True

    def _step(
        self, value: AnyValue, conditions: tuple[tuple[AnyValue, bool], ...]
    ) -> AnyValue | None:
        op, reached = value.op, self._reached
        if op is None or value not in reached:
            return None
        if found := combination(value):
            earlier, term = sorted((found.lhs, found.rhs), key=lambda v: v not in reached)
            self.kinds.add(found.kind)
            self.terms.append(Term(term, conditions))
            self.ops += found.ops
            return None if term in reached else earlier
        self.ops.append(op)
        if op.name in _SUBTRACTIONS:
            earlier, term = op.operands
            self.kinds.add(_SUBTRACTIONS[op.name])
            self.terms.append(Term(term, conditions, is_subtracted=True))
            return None if term in reached else earlier
        if op.name == "math.fma":
            term, factor, earlier = op.operands
            self.kinds.add("addf")
            self.terms.append(Term(term, conditions, factor=factor))
            return earlier if reached.isdisjoint((term, factor)) else None
        if isinstance(op, DotOp):
            self.kinds.add("addf" if isinstance(element_of(value.type), FloatType) else "addi")
            return op.c if sum(operand in reached for operand in op.operands) == 1 else None
        if not isinstance(op, arith.Select) or op.condition in reached:
            return None
        is_true = _comes_after(op.if_true, op.if_false)
        later, earlier = (op.if_true, op.if_false) if is_true else (op.if_false, op.if_true)
        is_masked = self.follow(later, earlier, (*conditions, (op.condition, is_true)))
        return earlier if is_masked else None


def _comes_after(value: AnyValue, other: AnyValue) -> bool:
    op = value.op
    while op is not None and op is not other.op:
        op = op.previous
    return op is other.op
