"""The table of instructions. Each names the types and modifiers that it knows, so that one with
any other is refused rather than run wrongly."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache
from typing import Any, NamedTuple, TypeVar

import numpy as np

from layoutc.sim.faults import Fault, unsupported
from layoutc.sim.ptx.kinds import KINDS, Bits, Kind, from_register, to_register
from layoutc.sim.rounding import Array

F = TypeVar("F", bound=Callable[..., Any])

WORDS = "b16 b32 b64"
SIGNED = "s16 s32 s64"
INTEGERS = f"u16 u32 u64 {SIGNED}"
HALVES = "f16 f16x2 bf16 bf16x2"
DIRECTIONS = "rn rz rm rp"


@dataclass(frozen=True)
class Form:
    """An instruction without its operands, such as `cvt.rn.relu.f16x2.f32`."""

    spelling: str
    name: str
    modifiers: tuple[str, ...]
    types: tuple[str, ...]
    results: int = 1

    @classmethod
    def parse(cls, spelling: str, results: int = 1) -> Form:
        name, *parts = spelling.split(".")
        modifiers = tuple(part for part in parts if part not in KINDS)
        types = tuple(part for part in parts if part in KINDS)
        return cls(spelling, name, modifiers, types, results)

    def __str__(self) -> str:
        return self.spelling

    def __contains__(self, modifier: str) -> bool:
        return modifier in self.modifiers

    @property
    def kind(self) -> Kind:
        return KINDS[self.types[0]]

    @property
    def kinds(self) -> list[Kind]:
        return [KINDS[name] for name in self.types]

    def choice(self, choices: Iterable[str], default: str | None = None) -> str:
        """The one of these modifiers that it has."""
        chosen = next((choice for choice in choices if choice in self), default)
        if chosen is None:
            raise self.refusal()
        return chosen

    def refusal(self) -> Fault:
        return unsupported(f"the PTX instruction '{self}'")


class Reach(Enum):
    """What an instruction depends on or changes. Beyond `THREAD`, its function gets the `Threads`
    after the form, and sources that have an element for each of them."""

    THREAD = auto()
    WARP = auto()
    MACHINE = auto()


class Variant(NamedTuple):
    types: list[list[str]]
    modifiers: set[str]
    results: tuple[int, ...]
    reach: Reach
    function: Callable[..., Bits]

    def knows(self, form: Form) -> bool:
        pairs = zip(form.types, self.types, strict=False)
        typed = len(form.types) == len(self.types) and all(name in known for name, known in pairs)
        return typed and self.modifiers.issuperset(form.modifiers)

    def takes(self, results: int, sources: int) -> bool:
        try:
            inspect.signature(self.function).bind(
                *range(1 + (self.reach != Reach.THREAD) + sources)
            )
        except TypeError:
            return False
        return results in self.results


_VARIANTS: dict[str, list[Variant]] = {}


def instruction(
    names: str,
    *types: str,
    modifiers: str = "",
    results: tuple[int, ...] = (1,),
    reach: Reach = Reach.THREAD,
) -> Callable[[F], F]:
    """Registers `function(form, *sources)`, which gives a register's bits, or a tuple of them.

    Each of `types` lists what may stand in that place. A vector counts as its elements.
    """

    def register(function: F) -> F:
        known = [choices.split() for choices in types]
        for name in names.split():
            variant = Variant(known, set(modifiers.split()), results, reach, function)
            _VARIANTS.setdefault(name, []).append(variant)
        return function

    return register


def variants_of(form: Form) -> list[Variant]:
    variants = [variant for variant in _VARIANTS.get(form.name, ()) if variant.knows(form)]
    if not variants:
        raise form.refusal()
    return variants


@cache
def variant_for(form: Form, sources: int) -> Variant:
    for variant in variants_of(form):
        if variant.takes(form.results, sources):
            return variant
    raise unsupported(f"the PTX instruction '{form}' with {form.results + sources} operand(s)")


def evaluate(spelling: str, dtype: np.dtype[Any], *values: Array) -> Array:
    """One instruction, on each element of some tiles."""
    form, tiles = Form.parse(spelling), np.broadcast_arrays(*values)
    bits = variant_for(form, len(tiles)).function(form, *(to_register(t).ravel() for t in tiles))
    return from_register(bits, dtype).reshape(tiles[0].shape)
