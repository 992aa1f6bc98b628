"""Indices and addresses as polynomials, so that two spellings of one address compare equal.

`x + row * N + (start + arange(B))` becomes `x + row*N + start + lane0`. Whatever is not a sum or a
product is an unknown of its own. An address counts elements. Arithmetic is taken not to overflow.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from layoutc.analysis.loops import Advance, advance_of
from layoutc.dialects import arith, scf, tt
from layoutc.ir import AnyValue, IntegerType, Op, PointerType, TensorType
from layoutc.ir.attributes import Dense
from layoutc.ir.types import I1, I8, element_of

_MOST_TERMS = 64
_HIGHEST_DEGREE = 8


@dataclass(frozen=True, order=True)
class Atom:
    kind: Literal["lane", "trip", "value"]
    serial: int = 0
    axes: tuple[int, ...] = ()
    """The axes along which it varies. A lane is the index along its one axis."""
    value: AnyValue | None = field(default=None, compare=False)


TRIP = Atom("trip")
"""The number of trips that the loop under study has made."""
Monomial = tuple[Atom, ...]


def lane(axis: int) -> Atom:
    return Atom("lane", axes=(axis,))


@dataclass(frozen=True)
class Polynomial:
    terms: tuple[tuple[Monomial, int], ...] = ()

    @classmethod
    def of(cls, source: Polynomial | Atom | int) -> Polynomial:
        if isinstance(source, Polynomial):
            return source
        return cls._summed([((source,), 1) if isinstance(source, Atom) else ((), source)])

    @classmethod
    def _summed(cls, terms: Iterable[tuple[Monomial, int]]) -> Polynomial:
        totals: Counter[Monomial] = Counter()
        for atoms, factor in terms:
            totals[tuple(sorted(atoms))] += factor
        return cls(tuple(sorted(term for term in totals.items() if term[1])))

    def __add__(self, other: Polynomial | Atom | int) -> Polynomial:
        return self._summed(self.terms + self.of(other).terms)

    def __sub__(self, other: Polynomial | Atom | int) -> Polynomial:
        return self + self.of(other) * -1

    def __mul__(self, other: Polynomial | Atom | int) -> Polynomial:
        return self._summed((a + b, m * n) for a, m in self.terms for b, n in self.of(other).terms)

    @property
    def atoms(self) -> list[Atom]:
        return sorted({atom for atoms, _ in self.terms for atom in atoms})

    @property
    def constant(self) -> int | None:
        return None if self.atoms else sum(factor for _, factor in self.terms)

    @property
    def is_uniform(self) -> bool:
        """Whether it is the same for all elements of its tensor."""
        return not any(atom.axes for atom in self.atoms)

    def substitute(self, replacements: Mapping[Atom, Polynomial | int]) -> Polynomial:
        total = Polynomial()
        for atoms, factor in self.terms:
            term = self.of(factor)
            for atom in atoms:
                term *= replacements.get(atom, atom)
            total += term
        return total

    def slope(self, atom: Atom) -> Polynomial:
        """What it grows by when the atom grows by one."""
        return self.substitute({atom: self.of(atom) + 1}) - self

    def move_axes(self, moved: Callable[[int], int]) -> Polynomial:
        return self._summed(
            (tuple(replace(atom, axes=tuple(map(moved, atom.axes))) for atom in atoms), factor)
            for atoms, factor in self.terms
        )


def shape_of(value: AnyValue) -> tuple[int, ...]:
    return value.type.shape if isinstance(value.type, TensorType) else ()


def is_index(value: AnyValue) -> bool:
    element = element_of(value.type)
    return isinstance(element, IntegerType | PointerType) and element.bits >= 32


class Polynomials:
    """Those of one function. The counter of `loop`, and what it advances, go by `TRIP`."""

    def __init__(self, function: Op, loop: scf.For | None = None) -> None:
        self._loop = loop
        self._known: dict[AnyValue, Polynomial] = {}
        self._serials: dict[object, int] = {}
        for op in function.walk():  # In this order, no recursion goes deep.
            for value in filter(is_index, op.results):
                self[value]

    def __getitem__(self, value: AnyValue) -> Polynomial:
        if value not in self._known:
            found = self._derived(value) if is_index(value) else None
            if found is None or not _is_tame(found):
                found = Polynomial.of(self._unknown(value))
            self._known[value] = found
        return self._known[value]

    def is_opaque(self, value: AnyValue) -> bool:
        """Whether the value is an unknown, and not made of its operands' polynomials."""
        return any(atom.value is value for atom in self[value].atoms)

    def _unknown(self, value: AnyValue) -> Atom:
        op = value.op
        key = (op.name, op.axis) if isinstance(op, tt.ProgramId | tt.NumPrograms) else value
        axes = tuple(axis for axis, size in enumerate(shape_of(value)) if size > 1)
        return Atom("value", self._serials.setdefault(key, len(self._serials)), axes, value)

    def _derived(self, value: AnyValue) -> Polynomial | None:
        op, loop = value.op, self._loop
        if loop is not None and value is loop.counter:
            return self[loop.lower] + self[loop.step] * TRIP
        if loop is not None and value in loop.carried:
            return self._advanced(advance_of(loop, value))
        if isinstance(op, arith.Constant):
            number = uniform_integer(value)
            return None if number is None else Polynomial.of(number)
        if isinstance(op, tt.MakeRange):
            return Polynomial.of(op.start) + (lane(0) if op.end - op.start > 1 else 0)
        if isinstance(op, tt.Splat | tt.Broadcast | arith.ExtSI):
            return self[op.operands[0]] if is_index(op.operands[0]) else None
        if op is not None and _is_to_bytes(op):
            return self[op.operands[0]]
        if isinstance(op, tt.ExpandDims):
            return self[op.source].move_axes(lambda axis: axis + (axis >= op.axis))
        if isinstance(op, tt.Trans):
            return self[op.source].move_axes(op.order.index)
        if op is None or not isinstance(op, arith.Binary | tt.AddPtr):
            return None
        lhs, rhs = (self[operand] for operand in op.operands)
        if op.name == "arith.shli" and rhs.constant in range(63):
            return lhs * (1 << (rhs.constant or 0))
        if isinstance(op, arith.AddI | tt.AddPtr):
            return lhs + rhs
        if isinstance(op, arith.SubI):
            return lhs - rhs
        return lhs * rhs if isinstance(op, arith.MulI) else None

    def _advanced(self, advance: Advance | None) -> Polynomial | None:
        if advance is None:
            return None
        steps = (self[step] * sign for step, sign in advance.steps)
        return self[advance.initial] + sum(steps, Polynomial()) * TRIP


def _is_tame(polynomial: Polynomial) -> bool:
    degree = max((len(atoms) for atoms, _ in polynomial.terms), default=0)
    return len(polynomial.terms) <= _MOST_TERMS and degree <= _HIGHEST_DEGREE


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
