"""Polynomials with integer factors, over lanes, trips and values that are taken as they are."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from layoutc.ir import AnyValue


@dataclass(frozen=True, order=True)
class Atom:
    kind: Literal["lane", "trip", "value"]
    serial: int = 0
    axes: tuple[int, ...] = ()
    """The axes along which it varies. A lane is the index along its one axis."""
    value: AnyValue | None = field(default=None, compare=False)
    """Its own axes of more than one element have become `axes`, in their order."""

    def __str__(self) -> str:
        if self.kind == "value":
            return f"%{(self.value and self.value.name) or self.serial}"
        return self.kind + "".join(map(str, self.axes))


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

    def __str__(self) -> str:
        products = ((*atoms,) if atoms and f == 1 else (f, *atoms) for atoms, f in self.terms)
        return " + ".join("*".join(map(str, product)) for product in products) or "0"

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

    @property
    def lanes(self) -> list[Atom]:
        return [atom for atom in self.atoms if atom.kind == "lane"]

    @property
    def at_first_lane(self) -> Polynomial:
        return Polynomial(tuple(t for t in self.terms if all(a.kind != "lane" for a in t[0])))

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

    def wrapped(self, bits: int) -> Polynomial:
        """The same modulo 2**bits, with factors that fit."""
        return self._summed((atoms, signed(factor, bits)) for atoms, factor in self.terms)


def signed(number: int, bits: int) -> int:
    """Its low bits, read in two's complement."""
    half = 1 << bits - 1
    return (number + half) % (1 << bits) - half
