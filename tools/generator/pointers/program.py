"""A pointer kernel's text, and its arguments for many launches.

Its arrays have no size yet. They are cut to what a launch touches, so any address and any mask make
a valid kernel, and no spelling has to reckon how far it reaches.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from typing import Any, Literal

import numpy as np

from tools.generator.program import Array, Program, Traits

Hazard = Literal["ragged", "empty", "strides", "far"]
Rng = np.random.Generator
Number = Callable[[Rng], int]
"""Draws a value for one launch, under the program's current `hazards`."""

BATCHES = 3
"""The most that a kernel has. Its variable `b` counts them."""
_PERIOD = 4099
"""A prime, so that no stride leads from an element to its repetition."""
_FAR = 1 << 31, 1 << 32, 1 << 33, 1 << 34, 1 << 35, 1 << 36, -(1 << 31), -(1 << 35), -4096
"""In elements. Among them is 32 GiB for each type."""


@dataclass(frozen=True)
class Endless:
    """An array that repeats `pattern` in both directions."""

    pattern: Array
    skew: int = 0
    """By how many elements the pointer to it lies past a multiple of 16 bytes."""


_SPARES: list[tuple[Any, int]] = [
    (Endless(np.zeros(1, np.int32)), 12),
    (np.int32(0), 16),
    (np.int64(0), 6),
    (np.float32(0), 2),
]
"""A value of each kind of parameter, and a multiple of how many of them a kernel takes."""


class PointerProgram(Program):
    def __init__(self, random: Random, traits: Traits, has_block_pointers: bool) -> None:
        super().__init__(random, traits)
        self.has_block_pointers = has_block_pointers
        self.hazards: tuple[Hazard, ...] = ()
        self.is_tame = self.chance(0.3)
        """Whether it keeps to plain tiles, so that TMA should move them all."""

    def arguments_under(self, hazards: tuple[Hazard, ...], rng: Rng) -> dict[str, Any]:
        self.hazards = hazards
        return self.arguments(rng)

    def pad_parameters(self) -> None:
        """Triton 3.6 runs a C compiler for each new list of types, which takes as long as a kernel."""
        samples, ordered = self.arguments(np.random.default_rng(0)), list[str]()
        for spare, group in _SPARES:
            names = [name for name, value in samples.items() if type(value) is type(spare)]
            while not names or len(names) % group:
                names.append(self.scalar("_", spare))
            ordered += names
        self._makers = {name: self._makers[name] for name in ordered}

    def dares(self, probability: float) -> bool:
        """Whether to write something that TMA may be unable to do."""
        return not self.is_tame and self.chance(probability)

    def strikes(self, hazard: Hazard, rng: Rng, probability: float = 0.5) -> bool:
        return hazard in self.hazards and rng.random() < probability

    def integer(self, stem: str, number: Number, dtype: Any = np.int32) -> str:
        return self.parameter(stem, lambda rng: np.int64(number(rng)).astype(dtype))

    def table(self, stem: str, entries: Callable[[Rng], Any], dtype: Any = np.int32) -> str:
        return self.parameter(stem, lambda rng: Endless(np.asarray(entries(rng)).astype(dtype)))

    def value(
        self, stem: str, number: Number, multiple: int = 1, dtype: Any = np.int32, at: str = "b"
    ) -> str:
        """An argument, or entry `at` of a table in memory. `multiple` must divide it."""
        if self.chance(0.8):
            return self.integer(stem, number, dtype)
        unit = multiple if multiple > 1 and self.chance(0.4) else 1
        table = self.table(stem, lambda rng: [number(rng) // unit for _ in range(BATCHES)], dtype)
        loaded = f"tl.load({table} + {self.pick(at, at, '0')})"
        if unit > 1:
            return self.let(stem, f"{loaded} * {unit}")
        is_hinted = multiple > 1 and not self.dares(0.2)
        return self.let(stem, f"tl.multiple_of({loaded}, {multiple})" if is_hinted else loaded)

    def length(self, most: int, tile: int, multiple: int) -> Number:
        def draw(rng: Rng) -> int:
            if self.strikes("empty", rng, 0.4):
                return 0
            if not self.strikes("ragged", rng, 0.85):
                return most
            anything = rng.integers(1, most + 1, 6)
            edges = 1, tile - 1, tile, min(tile + 1, most), most - 1, most - 8
            return -(-int(rng.choice([*anything, *edges])) // multiple) * multiple

        return draw

    def distance(self, multiple: int, is_wide: bool) -> Number:
        """From a pointer to the data. A far one is often so close to a limit that the data crosses it."""

        def draw(rng: Rng) -> int:
            near = int(rng.integers(64)) * (multiple if "strides" in self.hazards else 16)
            if not self.strikes("far", rng, 0.8):
                return near
            if is_wide:
                return int(rng.choice(_FAR)) - near * int(rng.choice([0, 1, 16]))
            return int(rng.choice([-(1 << 31) + (1 << 18), (1 << 31) - (1 << 18), -4096])) + near

        return draw

    def data(self, stem: str, dtype: Any, is_aligned: bool = True) -> str:
        def make(rng: Rng) -> Endless:
            is_normal = self.traits.values == "normal" and not np.issubdtype(dtype, np.integer)
            numbers = rng.standard_normal(_PERIOD) if is_normal else rng.integers(-2, 3, _PERIOD)
            skew = int(not is_aligned and self.strikes("strides", rng, 0.8))
            return Endless(numbers.astype(dtype), skew)

        return self.parameter(stem, make)
