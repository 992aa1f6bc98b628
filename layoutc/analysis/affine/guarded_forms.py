"""Forms that are linear in the lanes, provided that some tests pass when the kernel runs.

`(start + lane0) % M` is no polynomial. But unless the tile crosses a multiple of M, it is its own
first element plus `lane0`. The same goes for a clamped row, a page's number, and a 32-bit sum that
is extended: such a sum is linear unless it wraps round within the tile. Nothing is assumed here.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from layoutc.analysis.affine.algebra import Atom, Polynomial, lane
from layoutc.analysis.affine.bounds import Span
from layoutc.analysis.affine.polynomials import Polynomials, bits_of, long_axes, uniform_integer
from layoutc.analysis.affine.runs import element_bytes
from layoutc.analysis.dataflow import is_tensor
from layoutc.dialects import arith, tt
from layoutc.ir import AnyValue, Op
from layoutc.layouts.linear import Shape, is_power_of_two

Axes = tuple[int, ...]
"""For each long axis of a value, the axis of the tile that it becomes."""
_DEEPEST, _MOST_STEPS = 24, 1000
_WIDEST = 62
"""Numbers of so many bits can be added and subtracted in 64."""
NOT_BOUNDS = "its mask is not made of bounds on its rows and columns"
_NEGATED = {"lt": "ge", "ge": "lt", "gt": "le", "le": "gt"}


class NotLinear(Exception):
    def __init__(self, reason: str) -> None:
        self.reason = reason


Slacks = list[Polynomial]
"""A condition that is true where none of these forms is negative: `i < n` is `[n - 1 - i]`."""


def scalar_forms() -> Polynomials:
    """Exact forms in which each scalar is an atom, so that it keeps the kernel's own value."""
    return Polynomials(
        exact=True,
        stops_at=lambda value: not is_tensor(value) and not isinstance(value.op, arith.Constant),
    )


class GuardedForms:
    """Reads values that meet in one tile. A tensor in a result stands for its first element."""

    def __init__(self, forms: Polynomials, shape: Shape, trusts_divisors: bool = False) -> None:
        """With `trusts_divisors`, one that is not a constant is expected to exceed the tile."""
        self._forms, self._shape, self._depth, self._steps = forms, shape, 0, 0
        self._trusts_divisors = trusts_divisors
        self._known: dict[tuple[AnyValue, Axes], Polynomial | NotLinear] = {}
        self.expected: Slacks = []
        """A result is right on each box of lanes, from the first on, on which this is true..."""
        self.ranges: dict[Polynomial, int] = {}
        """...and on which each of these numbers fits in so many bits."""

    def lanes(self, value: AnyValue, axes: Axes) -> Polynomial:
        """What each element has more than the first one, modulo its bits."""
        if not axes:
            return Polynomial()
        if (value, axes) not in self._known:
            self._known[value, axes] = self._read(value, axes)
        if isinstance(found := self._known[value, axes], NotLinear):
            raise found
        return found

    def number(self, value: AnyValue, axes: Axes) -> Polynomial:
        """Each element, as the signed number that a comparison or an extension takes it for."""
        form = self._forms.first_element(value) + self.lanes(value, axes)
        self.ranges[form] = min(bits_of(value), self.ranges.get(form, _WIDEST))
        return form

    def where(self, mask: AnyValue, axes: Axes, truth: bool = True) -> Slacks:
        """Says exactly where a mask has this truth."""
        form = self._placed(mask, axes)
        if form.constant is not None:
            return [] if bool(form.constant) == truth else [Polynomial.of(-1)]
        parts = [(atom.value, atom.axes) for atom in form.atoms if atom.value]
        if truth:
            return [slack for part in parts for slack in self._where_atom(*part, truth)]
        return self._where_any(parts, truth)

    def _read(self, value: AnyValue, axes: Axes) -> Polynomial | NotLinear:
        try:
            with self._step():
                return (self._of_op if self._forms.is_opaque(value) else self._of_form)(value, axes)
        except NotLinear as fault:
            return fault

    @contextmanager
    def _step(self) -> Iterator[None]:
        if self._depth == _DEEPEST or self._steps == _MOST_STEPS:
            raise NotLinear("its indices take too many steps to compute")
        self._depth, self._steps = self._depth + 1, self._steps + 1
        try:
            yield
        finally:
            self._depth -= 1

    def _placed(self, value: AnyValue, axes: Axes) -> Polynomial:
        moved = dict(zip(long_axes(value), axes, strict=True))
        return self._forms[value].move_axes(moved.__getitem__)

    def _of_form(self, value: AnyValue, axes: Axes) -> Polynomial:
        form, bits = self._placed(value, axes), bits_of(value)

        def linear(atom: Atom) -> Polynomial:
            assert atom.value is not None
            if bits_of(atom.value) < bits:
                return self.number(atom.value, atom.axes)
            return self._forms.first_element(atom.value) + self.lanes(atom.value, atom.axes)

        form = form.substitute({a: linear(a) for a in form.atoms if a.value and a.axes})
        degrees = {term: sum(atom.kind == "lane" for atom in term[0]) for term in form.terms}
        if max(degrees.values(), default=0) > 1:
            raise NotLinear("its indices are multiplied by each other")
        return Polynomial(tuple(term for term, degree in degrees.items() if degree))

    def _of_op(self, value: AnyValue, axes: Axes) -> Polynomial:
        op = value.op
        if op is None:
            raise NotLinear("a loop carries its indices, and does not move them all alike")
        if not isinstance(op, arith.Elementwise | tt.Load) or isinstance(op, tt.Foreign):
            raise NotLinear(f"its indices come from '{op.name}'")
        if isinstance(op, tt.Load | arith.Select):
            return self._loaded(op, axes) if isinstance(op, tt.Load) else self._chosen(op, axes)
        if not any(self.lanes(each, axes).terms for each in filter(is_tensor, op.operands)):
            return Polynomial()
        if op.name not in _RULES:
            raise NotLinear(f"its indices come from '{op.name}'")
        return _RULES[op.name](self, op, axes)

    def _is_flag(self, mask: AnyValue, axes: Axes) -> bool:
        """Whether all its elements are the same."""
        try:
            return not is_tensor(mask) or not self.lanes(mask, axes).terms
        except NotLinear:
            return False

    def _where_atom(self, condition: AnyValue, axes: Axes, truth: bool) -> Slacks:
        op = condition.op
        if self._is_flag(condition, axes):
            return [self._holds(condition, truth) - 1]
        with self._step():
            if isinstance(op, arith.XOrI) and uniform_integer(op.rhs):
                return self.where(op.lhs, axes, not truth)
            if isinstance(op, arith.OrI) and truth:
                return self._where_any([(side, axes) for side in op.operands], truth)
            if isinstance(op, arith.OrI):
                return self.where(op.lhs, axes, truth) + self.where(op.rhs, axes, truth)
            if isinstance(op, arith.Select) and self._is_flag(op.condition, axes):
                first, second = (self.where(side, axes, truth) for side in op.operands[1:])
                return self._unless(op.condition, False, first) + self._unless(
                    op.condition, True, second
                )
        if not isinstance(op, arith.CmpI) or op.predicate in ("eq", "ne") or bits_of(op.lhs) == 1:
            raise NotLinear(NOT_BOUNDS)
        sides = [self.number(side, axes) for side in op.operands]
        if op.predicate[0] == "u":
            self._require(*sides)
        relation = op.predicate[1:] if truth else _NEGATED[op.predicate[1:]]
        small, large = sides if relation[0] == "l" else sides[::-1]
        return [large - small - (relation[1] == "t")]

    def _where_any(self, parts: list[tuple[AnyValue, Axes]], truth: bool) -> Slacks:
        """That is a box only if all but one of the parts are flags."""
        *flags, last = sorted(parts, key=lambda part: not self._is_flag(*part))
        if not all(self._is_flag(*flag) for flag in flags):
            raise NotLinear(NOT_BOUNDS)
        is_atom = self._forms.is_opaque(last[0])
        slacks = (self._where_atom if is_atom else self.where)(*last, truth)
        for flag, _ in flags:
            slacks = self._unless(flag, truth, slacks)
        return slacks

    def _holds(self, flag: AnyValue, truth: bool) -> Polynomial:
        """1 if the flag has this truth, and else 0. With a sign, true is -1."""
        first = self._forms.first_element(flag)
        is_true = first * -1 if first.constant is None else Polynomial.of(int(bool(first.constant)))
        return is_true if truth else is_true * -1 + 1

    def _unless(self, flag: AnyValue, truth: bool, slacks: Slacks) -> Slacks:
        """Also true throughout where the flag has this truth."""
        holds, found = self._holds(flag, truth), []
        for slack in slacks:
            if (
                span := Span.of(slack - slack.at_first_lane, self._shape)
            ) is None or span.base.terms:
                raise NotLinear(NOT_BOUNDS)
            found.append(slack - holds * (slack.at_first_lane + span.low))
        return found

    def _require(self, *slacks: Polynomial) -> None:
        self.expected += slacks

    def _loaded(self, load: tt.Load, axes: Axes) -> Polynomial:
        try:
            is_gathered = bool(self.lanes(load.pointer, axes).terms)
        except NotLinear as fault:
            raise NotLinear(f"its rows are gathered through a table: {fault.reason}") from None
        if is_gathered:
            raise NotLinear("its rows are gathered through a table")
        if load.mask is not None:
            self._require(*self.where(load.mask, axes))
        return Polynomial()

    def _chosen(self, select: arith.Select, axes: Axes) -> Polynomial:
        """Of a row and what stands in for it, the row is expected."""
        first, second = (self.lanes(side, axes) for side in (select.if_true, select.if_false))
        if self._is_flag(select.condition, axes):
            if first != second:
                raise NotLinear("it chooses between tiles with different strides")
        elif second.terms and not first.terms:
            self._require(*self.where(select.condition, axes, truth=False))
            return second
        else:
            self._require(*self.where(select.condition, axes))
        return first

    def _clamped(self, op: Op, axes: Axes) -> Polynomial:
        sides = (self.number(side, axes) for side in op.operands)
        index, limit = sorted(sides, key=lambda side: side.is_uniform)
        if op.name.endswith("ui"):
            self._require(index, limit)
        self._require(limit - index if "min" in op.name else index - limit)
        return index - index.at_first_lane

    def _cast(self, op: Op, axes: Axes) -> Polynomial:
        source, result = op.operands[0], op.results[0]
        if not bits_of(source) or not bits_of(result):
            raise NotLinear("its indices are computed as floats")
        if element_bytes(source) != element_bytes(result):
            raise NotLinear("its pointers are cast to another size")
        if isinstance(op, arith.ExtUI):
            self._require(self.number(source, axes))
        return self.lanes(source, axes)

    def _within_one_period(self, op: Op, axes: Axes) -> Polynomial:
        """A quotient or a remainder, also as a shift or as low bits."""
        index, period = (self.number(side, axes) for side in op.operands)
        if isinstance(op, arith.AndI) or "shr" in op.name:
            number = uniform_integer(op.operands[1])
            size = 0 if number is None else 1 << number % 63 if "shr" in op.name else number + 1
            if size < 1 or not is_power_of_two(size):
                raise NotLinear(f"its indices come from '{op.name}'")
            period = Polynomial.of(size)
        lanes = index - index.at_first_lane
        reach = lanes.substitute({lane(a): size - 1 for a, size in enumerate(self._shape)}).constant
        if reach is None or not period.is_uniform or any(step < 0 for _, step in lanes.terms):
            raise NotLinear("its indices are divided in steps that are not known")
        is_remainder = isinstance(op, arith.AndI) or "rem" in op.name
        if period.constant is None and not is_remainder and not self._trusts_divisors:
            raise NotLinear("its indices are divided by a number that may be less than the tile")
        if period.constant is not None and period.constant <= reach:
            raise NotLinear(f"its indices come in runs of {period}, which is less than the tile")
        result = self._forms.first_element(op.results[0])
        if is_remainder:
            self._require(index.at_first_lane, period - 1 - result - lanes)
            return lanes
        self._require(index.at_first_lane, (result + 1) * period - 1 - index)
        return Polynomial()


_RULES: dict[str, Callable[[GuardedForms, Op, Axes], Polynomial]] = {
    name: rule
    for rule, names in (
        (GuardedForms._clamped, "arith.minsi arith.maxsi arith.minui arith.maxui"),
        (GuardedForms._cast, "arith.trunci arith.extui tt.bitcast"),
        (
            GuardedForms._within_one_period,
            "arith.divsi arith.divui arith.floordivsi arith.shrsi arith.shrui "
            "arith.remsi arith.remui arith.andi",
        ),
    )
    for name in names.split()
}
