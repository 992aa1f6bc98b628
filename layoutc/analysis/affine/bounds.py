"""The bounds that a mask sets, and the size of the grid that the bounds of stores imply."""

from __future__ import annotations

from collections.abc import Iterator
from math import prod
from typing import NamedTuple

from layoutc.analysis.affine.algebra import Atom, Polynomial, lane
from layoutc.analysis.affine.polynomials import Polynomials, bits_of, long_axes
from layoutc.analysis.dataflow import shape_of
from layoutc.analysis.slices import backward_slice
from layoutc.dialects import arith, tt
from layoutc.ir import AnyValue, Op


class Bound(NamedTuple):
    """Holds where `place < size`."""

    place: Polynomial
    size: Polynomial

    def anchored(self) -> Bound:
        """`lane < N - start` as `start + lane < N`, where programs differ in the start."""
        terms = (Polynomial((term,)) for term in self.size.terms if term[1] < 0)
        start = sum(filter(program_axes, terms), Polynomial())
        return Bound(self.place - start, self.size - start)


def bounds_of(mask: AnyValue | None, polynomials: Polynomials) -> list[Bound | None]:
    """The comparisons that a mask is the conjunction of, with None for any other part."""
    form = Polynomial.of(1) if mask is None else polynomials[mask]
    if not form.terms:
        return [None]
    found = (comparison_of(atom, polynomials) for atom in form.atoms)
    return [each and Bound(each.small, each.large + (not each.is_strict)) for each in found]


class Comparison(NamedTuple):
    """`small < large` or `small <= large`, with signs."""

    small: Polynomial
    large: Polynomial
    is_strict: bool
    bits: int


def comparison_of(condition: Atom, polynomials: Polynomials) -> Comparison | None:
    """What one atom of a mask's form compares, along the axes of that mask."""
    op = condition.value and condition.value.op
    if not isinstance(op, arith.CmpI) or op.predicate not in ("slt", "sle", "sgt", "sge"):
        return None
    if bits_of(op.lhs) == 1:  # With a sign, true is -1.
        return None
    moved = dict(zip(long_axes(op.result), condition.axes, strict=True))
    sides = [polynomials[side].move_axes(moved.__getitem__) for side in op.operands]
    small, large = sides if op.predicate[1] == "l" else sides[::-1]
    return Comparison(small, large, op.predicate.endswith("t"), bits_of(op.lhs))


class Span(NamedTuple):
    """Every element is `base`, the same for all, plus a number from `low` to `high`."""

    base: Polynomial
    low: int
    high: int

    @classmethod
    def of(cls, form: Polynomial, shape: tuple[int, ...]) -> Span | None:
        base, low, high = Polynomial(), 0, 0
        for atoms, factor in form.terms:
            if not atoms:
                low, high = low + factor, high + factor
            elif all(atom.kind == "lane" for atom in atoms):
                last = factor * prod(shape[atom.axes[0]] - 1 for atom in atoms)
                low, high = low + min(last, 0), high + max(last, 0)
            else:
                base += Polynomial(((atoms, factor),))
        return cls(base, low, high) if base.is_uniform else None


class RangeTest(NamedTuple):
    """A comparison of 32-bit tensors, by the ranges of its sides modulo 2**32."""

    small: Span
    large: Span
    is_strict: bool


def range_tests(mask: AnyValue) -> list[RangeTest | AnyValue] | None:
    """The mask's conditions, if each is a scalar or goes by nothing but scalars and lanes."""
    forms = Polynomials(exact=True, stops_at=lambda value: not shape_of(value))
    conditions = {atom: atom.value for atom in forms[mask].atoms if atom.value}
    tests: list[RangeTest | AnyValue] = []
    for atom, condition in conditions.items():
        test = _range_test(atom, forms, shape_of(mask)) if shape_of(condition) else condition
        if test is None:
            return None
        tests.append(test)
    # A loaded tensor may cancel out of a form. Whoever computes the mask anew would load it again.
    is_plain = all(value in conditions.values() for value in forms.unknowns if shape_of(value))
    return tests if is_plain else None


def _range_test(condition: Atom, forms: Polynomials, shape: tuple[int, ...]) -> RangeTest | None:
    comparison = comparison_of(condition, forms)
    if comparison is None or comparison.bits != 32:
        return None
    small, large = Span.of(comparison.small, shape), Span.of(comparison.large, shape)
    if small is None or large is None or any(s.high - s.low >= 1 << 31 for s in (small, large)):
        return None
    return RangeTest(small, large, comparison.is_strict)


def axes_read(function: Op) -> set[str]:
    """The axes of the grid that a function asks about."""
    return {op.axis for op in function.walk() if isinstance(op, tt.ProgramId | tt.NumPrograms)}


def program_axes(polynomial: Polynomial) -> set[str]:
    values = backward_slice(atom.value for atom in polynomial.atoms if atom.value)
    return {value.op.axis for value in values if isinstance(value.op, tt.ProgramId)}


def _tilings(store: Op, polynomials: Polynomials) -> Iterator[tuple[Polynomial, Polynomial, int]]:
    """For each bounded axis: where the block starts, the size of the whole, and the block's."""
    if isinstance(store, tt.DescriptorWrite) and isinstance(store.descriptor.op, tt.MakeDescriptor):
        extents = zip(
            store.indices, store.descriptor.op.shape, store.descriptor.type.shape, strict=False
        )
        yield from ((polynomials[at], polynomials[size], block) for at, size, block in extents)
    elif isinstance(store, tt.Store | tt.AtomicRmw):
        for bound in map(Bound.anchored, filter(None, bounds_of(store.mask, polynomials))):
            if bound.place.is_uniform:
                yield bound.place, bound.size, 1
            for axis, block in enumerate(shape_of(store.pointer)):
                if (start := bound.place - lane(axis)).is_uniform:
                    yield start, bound.size, block


def programs_needed(function: tt.Func) -> int | list[AnyValue]:
    """The grid's size, going by a store; or else the values that it depends on, if they show."""
    wanted = {op.axis for op in function.find(tt.ProgramId)}
    if not wanted:
        return 1
    polynomials, unknown = Polynomials(), []
    for store in function.walk():
        tilings = [tiling for tiling in _tilings(store, polynomials) if program_axes(tiling[0])]
        if not wanted <= {axis for start, _, _ in tilings for axis in program_axes(start)}:
            continue
        sizes = [(size.constant, block) for _, size, block in tilings]
        if all(size is not None for size, _ in sizes):
            return prod(-(-(size or 0) // block) for size, block in sizes)
        unknown += [atom.value for _, size, _ in tilings for atom in size.atoms if atom.value]
    return unknown
