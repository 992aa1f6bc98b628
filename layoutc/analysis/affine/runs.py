"""What is known of an atom, by the op that makes it.

For a width w, a tensor is cut along an axis into aligned groups of w elements. A `Run` says what
holds of every such group. With w = 1, that is what holds of every element.
"""

from __future__ import annotations

from collections.abc import Callable
from math import gcd, prod
from typing import NamedTuple

from layoutc.analysis.affine.polynomials import bits_of, uniform_integer
from layoutc.analysis.dataflow import shape_of
from layoutc.dialects import arith, tt
from layoutc.ir import AnyValue, Op, PointerType
from layoutc.ir.attributes import Dense
from layoutc.ir.types import element_of

LARGEST = 1 << 30
"""Divisors are powers of two, up to this one."""


class Run(NamedTuple):
    stride: int | None = None
    """0 if a group's elements are equal, 1 if they count up, None if neither is known."""
    divisor: int = 1
    """Of each group's first element; for a pointer, in bytes."""
    is_natural: bool = False
    """Whether no element is negative, unless it has overflowed."""
    may_count: bool = False
    """Whether Triton might find elements that count up, along any axis. It changes what hints mean."""


UNSET = Run(-1, LARGEST, True)
"""Of poison, with which a flattened loop starts: no use of it matters."""


def meet(a: Run, b: Run) -> Run:
    """What holds of a value that is either of two."""
    if UNSET in (a, b):
        return b if a == UNSET else a
    stride = a.stride if a.stride == b.stride else None
    is_natural = a.is_natural and b.is_natural
    return Run(stride, gcd(a.divisor, b.divisor), is_natural, a.may_count or b.may_count)


def element_bytes(value: AnyValue) -> int:
    """What a step of one element adds to it: 1 for an integer."""
    element = element_of(value.type)
    return max(element.pointee.bits // 8, 1) if isinstance(element, PointerType) else 1


class Groups(NamedTuple):
    """The groups of one op's result, and a way to ask about those of its operands."""

    op: Op
    axis: int | None
    width: int
    run_of: Callable[[AnyValue, int | None, int], Run]

    @property
    def operands(self) -> list[Run]:
        return [self.run_of(operand, self.axis, self.width) for operand in self.op.operands]

    @property
    def whole_axis(self) -> list[Run]:
        """The operands' runs, with all of the axis as one group."""
        size = 1 if self.axis is None else shape_of(self.op.results[0])[self.axis]
        return [self.run_of(operand, self.axis, size) for operand in self.op.operands]

    @property
    def divides_whole_axis(self) -> bool:
        """Whether all along the axis, the first operand counts up and the second is fixed."""
        pairs = zip(self.whole_axis, (1, 0), strict=True)
        return all(run == UNSET or run.stride == stride for run, stride in pairs)

    def stays_between_multiples(self, counting: Run, bound: Run) -> bool:
        """Whether one counts up, the other is fixed, and no multiple of that cuts through a group."""
        is_aligned = min(counting.divisor, bound.divisor) >= self.width
        return (counting.stride, bound.stride) == (1, 0) and is_aligned


def computed(groups: Groups) -> Run:
    op = groups.op
    if isinstance(op, tt.Reshape):
        return _reshaped(groups)
    if isinstance(op, tt.ProgramId | tt.NumPrograms):
        return Run(0, is_natural=True)
    if isinstance(op, arith.Constant):
        is_list = isinstance(op.value, Dense) and not op.value.is_splat
        return Run(None if is_list else 0)
    if isinstance(op, tt.Load):
        is_equal = all(run.stride == 0 or run == UNSET for run in groups.operands)
        return Run(0 if is_equal else None)
    if not isinstance(op, arith.Elementwise) or isinstance(op, tt.Foreign):
        return Run(may_count=not isinstance(op, tt.Fold | tt.Atomic | tt.Foreign))
    runs = groups.operands
    if UNSET in runs and not isinstance(op, arith.Select):
        return UNSET
    stride = 0 if all(run.stride == 0 for run in runs) else None
    rule = RULES.get(op.name)
    return rule(groups, stride, *runs) if rule else Run(stride)


def _reshaped(groups: Groups) -> Run:
    """A group stays together if it lay along one axis before, with the same row-major step."""
    op, axis, width, run_of = groups
    source = op.operands[0]
    each = run_of(source, None, 1)
    if axis is None or each == UNSET:
        return each
    if isinstance(op, tt.Reshape) and not op.may_reorder:
        step, inner = prod(shape_of(op.result)[axis + 1 :]), 1
        for old, size in reversed(list(enumerate(shape_of(source)))):
            if inner == step and size % width == 0:
                return run_of(source, old, width)
            inner *= size
    return each._replace(stride=None)


def _choice(groups: Groups, stride: int | None, condition: Run, first: Run, second: Run) -> Run:
    either = meet(first, second)
    is_whole = condition.stride == 0 or UNSET in (condition, either)
    return either if is_whole else either._replace(stride=None)


def _comparison(groups: Groups, stride: int | None, lhs: Run, rhs: Run) -> Run:
    assert isinstance(groups.op, arith.CmpI)
    relation = groups.op.predicate[1:]
    if relation in ("gt", "le"):
        lhs, rhs = rhs, lhs
    is_order = relation in ("lt", "ge", "gt", "le")
    return Run(0 if is_order and groups.stays_between_multiples(lhs, rhs) else stride)


def _extreme(groups: Groups, stride: int | None, lhs: Run, rhs: Run) -> Run:
    either = meet(lhs, rhs)
    if either.stride == 1 and either.divisor < groups.width:  # One of them may wrap round.
        either = either._replace(stride=None)
    # Among unsigned numbers, the negative ones are the largest.
    needs_one = groups.op.name in ("arith.maxsi", "arith.minui")
    return either._replace(is_natural=lhs.is_natural or rhs.is_natural) if needs_one else either


def _quotient(groups: Groups, stride: int | None, lhs: Run, rhs: Run) -> Run:
    """Signed division rounds toward zero, so below zero its steps are off by one."""
    op = groups.op
    number = uniform_integer(op.operands[1])
    if number == 1:
        return lhs
    if groups.stays_between_multiples(lhs, rhs) and (lhs.is_natural or op.name == "arith.divui"):
        stride = 0
    is_exact = number is not None and number > 0 and lhs.divisor % number == 0
    divisor = lhs.divisor // number if number and is_exact else 1
    return Run(stride, divisor, lhs.is_natural and (number or 1) > 0)


def _remainder(groups: Groups, stride: int | None, lhs: Run, rhs: Run) -> Run:
    """The same goes for a remainder. But Triton takes `(start + arange) % size` to count up whatever
    its sign, and the usual matmul relies on that.
    """
    is_natural = lhs.is_natural or groups.op.name == "arith.remui" or groups.divides_whole_axis
    if is_natural and groups.stays_between_multiples(lhs, rhs):
        stride = 1
    return Run(stride, gcd(lhs.divisor, rhs.divisor), lhs.is_natural, lhs.may_count)


def _shifted_left(groups: Groups, stride: int | None, lhs: Run, rhs: Run) -> Run:
    return Run(stride, lhs.divisor)


def _shifted_right(groups: Groups, stride: int | None, lhs: Run, rhs: Run) -> Run:
    shift = uniform_integer(groups.op.operands[1])
    if shift == 0:
        return lhs
    if shift is None or not 0 < shift < bits_of(groups.op.operands[0]):
        return Run(stride, 1, lhs.is_natural)
    return Run(stride, max(lhs.divisor >> shift, 1), lhs.is_natural)


def _conjunction(groups: Groups, stride: int | None, lhs: Run, rhs: Run) -> Run:
    is_natural, may_count = lhs.is_natural or rhs.is_natural, lhs.may_count or rhs.may_count
    return Run(stride, max(lhs.divisor, rhs.divisor), is_natural, may_count)


def _bitwise(groups: Groups, stride: int | None, lhs: Run, rhs: Run) -> Run:
    return meet(lhs, rhs)._replace(stride=stride)


def _cast(groups: Groups, stride: int | None, source: Run) -> Run:
    """The low bits stay as they are."""
    op = groups.op
    before, after = op.operands[0], op.results[0]
    if not bits_of(before) or not bits_of(after):
        return Run(stride)
    has_room = groups.width < 1 << min(bits_of(before), bits_of(after))
    if source.stride == 1 and has_room and element_bytes(before) == element_bytes(after):
        stride = 1
    keeps_sign = isinstance(op, arith.ExtSI) and bits_of(before) > 1
    is_natural = isinstance(op, arith.ExtUI) or (keeps_sign and source.is_natural)
    return Run(stride, source.divisor, is_natural, source.may_count)


RULES: dict[str, Callable[..., Run]] = {
    name: rule
    for rule, names in (
        (_choice, "arith.select"),
        (_comparison, "arith.cmpi"),
        (_extreme, "arith.minsi arith.maxsi arith.minui arith.maxui"),
        (_quotient, "arith.divsi arith.divui"),
        (_remainder, "arith.remsi arith.remui"),
        (_shifted_left, "arith.shli"),
        (_shifted_right, "arith.shrsi arith.shrui"),
        (_conjunction, "arith.andi"),
        (_bitwise, "arith.ori arith.xori"),
        (_cast, "arith.extsi arith.extui arith.trunci tt.bitcast tt.int_to_ptr tt.ptr_to_int"),
    )
    for name in names.split()
}
