"""What must hold of two programs, if one program with tiles of twice the rows is to do both.

The taller program runs on the first one's scalars. So each index must, in the added rows, go on to what
the second program would have had, and all else must be the same for both. Sums and products are read as
polynomials, and tested wherever they reach another kind of op. Such an op works row by row, so its
result is right if its operands are.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from math import prod
from typing import NamedTuple

from layoutc.analysis.affine.algebra import Atom, Monomial, Polynomial, lane
from layoutc.analysis.affine.polynomials import Polynomials, bits_of, long_axes
from layoutc.analysis.dataflow import shape_of
from layoutc.dialects import arith, tt
from layoutc.ir import AnyValue, IntegerType, Op

from ..warp_specialize.distribute.divide_rows.row_axes import Axes
from ..warp_specialize.kernel import Declined
from .foresight import Foresight


class Condition(NamedTuple):
    """That a form over both programs' scalars lies within `limit` of zero."""

    form: Polynomial
    limit: int = 0


def is_of_second(atom: Atom) -> bool:
    return atom.serial < 0


def conditions_of(function: tt.Func, axes: Axes, foresight: Foresight) -> list[Condition]:
    """Declines if one of them can never hold."""
    reader = _Reader(axes, foresight)
    for op in function.walk()[1:]:
        reader.read(op)
    return list(reader.conditions)


class _Reader:
    def __init__(self, axes: Axes, foresight: Foresight) -> None:
        self._axes, self._known = axes, foresight.known
        self._forms = Polynomials(exact=True, stops_at=self._is_foreseen_number)
        self._required: set[tuple[AnyValue, int]] = set()
        self.conditions: dict[Condition, None] = {}

    def _is_foreseen_number(self, value: AnyValue) -> bool:
        is_number = isinstance(value.type, IntegerType) and not isinstance(value.op, arith.Constant)
        return is_number and value in self._known

    def read(self, op: Op) -> None:
        result = op.results[0] if len(op.results) == 1 else None
        if result and (self._is_foreseen_number(result) or not self._forms.is_opaque(result)):
            return
        has_sign = isinstance(op, arith.CmpI) and op.predicate[0] != "u"
        if has_sign and any(map(self._counts_within_tile, op.operands)):
            # In `arange(64) < M - start`, only the difference of the sides goes on.
            lhs, rhs = (self._as_number(op, side) for side in op.operands)
            self._require_sequel(op, lhs - rhs, op.results[0])
            return
        operands = list(op.operands)
        if isinstance(op, tt.DescriptorLoad) and op.result in self._axes:
            axis = self._axes[op.result] - len(shape_of(op.result))
            self._require(op, operands.pop(axis), shape_of(op.result)[axis])
        for value in operands:
            self._require(op, value)

    def _require(self, op: Op, value: AnyValue, step: int = 0) -> None:
        if (value, step) in self._required:
            return
        self._required.add((value, step))
        form = self._forms[value]
        for atom in form.atoms:
            # A narrower integer that is extended is an atom too, though it has a form of its own.
            if atom.value is None or self._forms.is_opaque(atom.value):
                continue
            if self._counts_within_tile(atom.value):  # As in `pointer + arange(64) * stride`.
                moved = dict(zip(long_axes(atom.value), atom.axes, strict=True))
                number = self._as_number(op, atom.value).move_axes(moved.__getitem__)
                form = form.substitute({atom: number})
            else:
                self._require(op, atom.value)
        self._require_sequel(op, form, value, step)

    def _require_sequel(self, op: Op, form: Polynomial, value: AnyValue, step: int = 0) -> None:
        """That the second program's elements are the first one's, a tile further down, and `step`."""
        further = form + step
        if (axis := self._axes.get(value)) is not None:
            further = further.substitute(
                {lane(axis): Polynomial.of(shape_of(value)[axis]) + lane(axis)}
            )
        for factor in self._factors(self._in_second(form) - further).values():
            self._add(op, Condition(factor))

    def _counts_within_tile(self, value: AnyValue) -> bool:
        """Whether it changes from row to row, and is the same in every program."""
        form = self._forms[value]
        has_rows = value in self._axes and lane(self._axes[value]) in form.atoms
        return has_rows and self._in_second(form) == form

    def _as_number(self, op: Op, value: AnyValue) -> Polynomial:
        """Its form, with the conditions under which no element wraps round."""
        form, shape = self._forms[value], list(shape_of(value))
        if value in self._axes:
            shape[self._axes[value]] *= 2
        factors = self._factors(form)
        for atoms, factor in factors.items():
            if any(atom.kind != "lane" for atom in atoms):
                raise Declined(op, "it cannot be told beforehand whether an index overflows")
            reach = prod(shape[atom.axes[0]] for atom in atoms) * len(factors)
            limit = ((1 << min(bits_of(value), 32) - 1) - 1) // reach
            self._add(op, Condition(factor, limit), Condition(self._in_second(factor), limit))
        return form

    def _in_second(self, form: Polynomial) -> Polynomial:
        differing = (atom for atom in form.atoms if atom.value and self._known.get(atom.value))
        return form.substitute(
            {atom: Polynomial.of(replace(atom, serial=~atom.serial)) for atom in differing}
        )

    def _factors(self, form: Polynomial) -> dict[Monomial, Polynomial]:
        """For each product of lanes and unforeseen values, what it is multiplied by."""
        factors: defaultdict[Monomial, Polynomial] = defaultdict(Polynomial)
        for atoms, factor in form.terms:
            scalars = tuple(a for a in atoms if a.value and self._is_foreseen_number(a.value))
            factors[tuple(a for a in atoms if a not in scalars)] += Polynomial(((scalars, factor),))
        return factors

    def _add(self, op: Op, *conditions: Condition) -> None:
        for condition in conditions:
            if condition.form.constant is None:
                self.conditions[condition] = None
            elif abs(condition.form.constant) > condition.limit:
                raise Declined(op, f"the rows of '{op.name}' do not go on into another program's")


def scalars_of(conditions: Iterable[Condition]) -> list[AnyValue]:
    atoms = (atom for condition in conditions for atom in condition.form.atoms)
    return list(dict.fromkeys(atom.value for atom in atoms if atom.value))
