"""The one interpreter of index arithmetic: it gives each integer, pointer and mask a polynomial.

`x + row * N + (start + arange(B))` becomes `x + row*N + start + lane0`, however it is spelled. An
address counts elements, and a mask is the product of its conditions. Whatever is not a sum, a product
or a move of elements is an atom. The other modules of this package ask their questions of that form.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import prod

from layoutc.analysis.affine.algebra import TRIP, Atom, Polynomial, lane
from layoutc.analysis.dataflow import shape_of
from layoutc.analysis.loops import advance_of
from layoutc.dialects import arith, lc, scf, tt
from layoutc.ir import AnyValue, IntegerType, Op, PointerType
from layoutc.ir.attributes import Dense
from layoutc.ir.types import I1, I8, element_of
from layoutc.layouts.linear import is_power_of_two, log2

_MOST_TERMS = 64
_HIGHEST_DEGREE = 8
_MOST_CONDITIONS = 64
_MOVES = tt.Splat | tt.Rearrangement | lc.Window
_ARITHMETIC = {"arith.addi", "arith.subi", "arith.muli", "arith.shli", "arith.extsi", "tt.addptr"}


def long_axes(value: AnyValue) -> tuple[int, ...]:
    """Those with more than one element."""
    return tuple(axis for axis, size in enumerate(shape_of(value)) if size > 1)


def bits_of(value: AnyValue) -> int:
    """Those of each integer or pointer in it; 0 for any other type."""
    element = element_of(value.type)
    return element.bits if isinstance(element, IntegerType | PointerType) else 0


def is_index(value: AnyValue) -> bool:
    return bits_of(value) >= 32


class Polynomials:
    """The forms of values, each read when it is first asked for.

    The counter of `loop`, and what that loop advances, go by `TRIP`. Arithmetic on 32 bits or more
    is taken not to overflow. An `exact` form assumes nothing, and holds modulo 2**bits: there, an
    integer that is extended becomes an atom. So does each value that `stops_at` picks.

    All ops that ask for the same id of the program are one atom, whose value is the first one read.
    The IR must not change under values that have been read.
    """

    def __init__(
        self,
        loop: scf.For | None = None,
        *,
        exact: bool = False,
        stops_at: Callable[[AnyValue], bool] = lambda value: False,
    ) -> None:
        self.unknowns: list[AnyValue] = []
        """The values that have been made atoms so far."""
        self._loop, self._exact, self._stops_at = loop, exact, stops_at
        self._known: dict[AnyValue, Polynomial] = {}
        self._atoms: dict[object, Atom] = {}

    def __getitem__(self, value: AnyValue) -> Polynomial:
        pending, entered = [value], set()
        while value not in self._known:
            last = pending[-1]
            stops = self._stops_at(last)
            missing = [] if stops else [v for v in self._inputs(last) if v not in self._known]
            if missing and last not in entered:
                entered.add(last)
                pending += reversed(missing)
            elif pending.pop() not in self._known:
                # Only in a block that nothing leads to can a value be among its own inputs.
                found = None if stops or missing else self.definition(last)
                if found is None or not _is_tame(found, last):
                    found = self._unknown(last)
                self._known[last] = found
        return self._known[value]

    def is_opaque(self, value: AnyValue) -> bool:
        """Whether the value is an atom, and not made of its operands' polynomials."""
        return any(atom.value is value for atom in self[value].atoms)

    def first_element(self, value: AnyValue) -> Polynomial:
        """A constant, or an atom without axes: a scalar, or a tensor that stands for that element."""
        start = self[value].at_first_lane
        if start.constant is not None:
            return start
        atom = start.atoms[0]
        if start == Polynomial.of(atom) and atom.value not in (None, value):
            assert atom.value is not None
            return self.first_element(atom.value)
        return Polynomial.of(replace(self._unknown(value).atoms[0], axes=()))

    def definition(self, value: AnyValue) -> Polynomial | None:
        """What its op makes of its operands, also for an atom that is too long or is stopped at."""
        op, bits = value.op, bits_of(value)
        if isinstance(op, arith.Constant) and self._is_read(value):
            number = uniform_integer(value)
            found = None if number is None else Polynomial.of(number)
        elif isinstance(op, tt.MakeRange):
            found = Polynomial.of(op.start) + (lane(0) if op.end - op.start > 1 else 0)
        elif not (inputs := self._inputs(value)):
            return None
        elif op is None:
            found = self._on_each_trip(value)
        elif isinstance(op, _MOVES):
            return _moved(op, self[inputs[0]])
        else:
            found = self._computed(op, [self._extended(each, bits) for each in inputs])
        return found.wrapped(bits) if found is not None and self._exact and bits > 1 else found

    def _is_read(self, value: AnyValue) -> bool:
        """A short integer overflows too readily for any but the exact form."""
        return is_index(value) or bits_of(value) == 1 or (self._exact and bits_of(value) > 0)

    def _inputs(self, value: AnyValue) -> Sequence[AnyValue]:
        """The values whose forms its own is made of."""
        op, loop = value.op, self._loop
        if op is not None and (isinstance(op, _MOVES) or _is_to_bytes(op)):
            return op.operands[:1]
        if not self._is_read(value):
            return ()
        if op is None:
            if loop is None or value.block is not loop.body or not is_index(value):
                return ()
            if value is loop.counter:
                return loop.lower, loop.step
            advance = advance_of(loop, value)
            return [advance.initial, *(step for step, _ in advance.steps)] if advance else ()
        if bits_of(value) == 1:
            return op.operands if isinstance(op, arith.AndI) else ()
        if isinstance(op, arith.ExtSI) and not self._is_read(op.operands[0]):
            return ()
        is_of_truths = any(bits_of(operand) == 1 for operand in op.operands)
        return op.operands if op.name in _ARITHMETIC and not is_of_truths else ()

    def _unknown(self, value: AnyValue) -> Polynomial:
        op = value.op
        key: object = value
        if isinstance(op, tt.ProgramId | tt.NumPrograms) and not self._stops_at(value):
            key = op.name, op.axis
        if key not in self._atoms:
            self._atoms[key] = Atom("value", len(self._atoms), long_axes(value), value)
            self.unknowns.append(value)
        return Polynomial.of(self._atoms[key])

    def _extended(self, value: AnyValue, bits: int) -> Polynomial:
        """The form of an operand, within a result of so many bits."""
        may_wrap = self._exact and bits_of(value) < bits and self[value].constant is None
        return self._unknown(value) if may_wrap else self[value]

    def _computed(self, op: Op, forms: list[Polynomial]) -> Polynomial | None:
        if len(forms) == 1:
            return forms[0]
        lhs, rhs = forms
        if isinstance(op, arith.AddI | tt.AddPtr):
            return lhs + rhs
        if isinstance(op, arith.SubI):
            return lhs - rhs
        if isinstance(op, arith.MulI):
            return lhs * rhs
        if isinstance(op, arith.AndI):  # A condition that is repeated counts once.
            return Polynomial(tuple((tuple(sorted({*a})), 1) for a, _ in (lhs * rhs).terms))
        shift = rhs.constant
        return lhs * (1 << shift) if shift is not None and 0 <= shift < 63 else None

    def _on_each_trip(self, value: AnyValue) -> Polynomial:
        loop, bits = self._loop, bits_of(value)
        assert loop is not None
        if value is loop.counter:
            return self[loop.lower] + self[loop.step] * TRIP
        advance = advance_of(loop, value)
        assert advance is not None
        steps = (self._extended(step, bits) * sign for step, sign in advance.steps)
        return self[advance.initial] + sum(steps, Polynomial()) * TRIP


def _is_tame(form: Polynomial, value: AnyValue) -> bool:
    degree = max((len(atoms) for atoms, _ in form.terms), default=0)
    highest = _MOST_CONDITIONS if bits_of(value) == 1 else _HIGHEST_DEGREE
    return len(form.terms) <= _MOST_TERMS and degree <= highest


def _moved(op: Op, form: Polynomial) -> Polynomial | None:
    if form.is_uniform:
        return form
    if isinstance(op, tt.ExpandDims):
        return form.move_axes(lambda axis: axis + (axis >= op.axis))
    if isinstance(op, tt.Trans):
        return form.move_axes(op.order.index)
    if isinstance(op, tt.Reshape):
        return None if op.may_reorder else _reshaped(form, op.source, op.result)
    return form


def _reshaped(form: Polynomial, source: AnyValue, result: AnyValue) -> Polynomial | None:
    old, new = shape_of(source), shape_of(result)
    if [size for size in old if size > 1] == [size for size in new if size > 1]:
        return form.move_axes(
            dict(zip(long_axes(source), long_axes(result), strict=True)).__getitem__
        )
    slopes = [form.slope(lane(axis)) for axis in range(len(old))]
    start = form.substitute({lane(axis): 0 for axis in range(len(old))})
    if not all(part.is_uniform for part in (start, *slopes)) or not is_power_of_two(prod(old)):
        return None
    # What each bit of the row-major index adds. Along a new axis, each must double the one before.
    steps = [slopes[a] * (1 << bit) for a in long_axes(source)[::-1] for bit in range(log2(old[a]))]
    for axis in long_axes(result)[::-1]:
        own = [steps.pop(0) for _ in range(log2(new[axis]))]
        if any(step != own[0] * (1 << bit) for bit, step in enumerate(own)):
            return None
        start += own[0] * lane(axis)
    return start


def _is_to_bytes(op: Op) -> bool:
    """Whether it is the cast by which booleans are loaded and stored, a byte each."""
    if not isinstance(op, tt.Bitcast):
        return False
    source, result = element_of(op.source.type), element_of(op.result.type)
    return source is PointerType(I1) and result is PointerType(I8)


def uniform_integer(value: AnyValue) -> int | None:
    """The number in an integer constant, or in every element of one."""
    constant = value.op.value if isinstance(value.op, arith.Constant) else None
    if not isinstance(constant, Dense):
        return arith.known_integer(value)
    if not constant.is_splat or not isinstance(element_of(value.type), IntegerType):
        return None
    truths = {"true": 1, "false": 0}
    literal = constant.literal
    return truths[literal] if literal in truths else int(literal, 16 if "x" in literal else 10)
