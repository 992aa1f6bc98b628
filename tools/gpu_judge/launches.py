"""Cuts a pointer kernel's arrays to what one launch touches, by running it on NumPy.

An array then ends where the kernel's accesses do, and holds NaN wherever no live lane reads.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from layoutc.sim.arguments import Displaced
from tools.generator.pointers.program import Endless, Hazard, PointerProgram
from tools.generator.program import Array, Shape
from tools.gpu_judge.reference import Pointer, run_function
from tools.gpu_judge.verdicts import Results

MOST_BYTES = 1 << 21
"""Of one array."""
_ALIGNMENT = 16
_FARTHEST = 1 << 41
"""In bytes, from a pointer to its array. The simulator's addresses leave room for no more."""
_UNWRITTEN = 77
_TRIES = 20
_HAZARDS: list[tuple[Hazard, ...]] = [
    (),
    ("ragged",),
    ("ragged", "strides"),
    ("ragged", "far"),
    ("ragged", "empty"),
    ("ragged", "strides", "far"),
]


class UnfitError(Exception):
    """The arguments make no valid launch, or too large a one."""


@dataclass
class _Probe:
    """Stands for an endless array, and notes what is done to it."""

    endless: Endless
    reads: list[Array] = field(default_factory=list)
    writes: list[tuple[Array, Array]] = field(default_factory=list)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.endless.pattern.dtype

    def __getitem__(self, offsets: Array) -> Array:
        self.reads.append(offsets)
        return self.endless.pattern.take(offsets % len(self.endless.pattern))

    def __setitem__(self, offsets: Array, values: Array) -> None:
        self.writes.append((offsets, values))

    def cut(self) -> tuple[Displaced, Array, Array]:
        """The array before the launch, the places that are written, and what they get."""
        none, size = np.zeros(0, np.int64), self.dtype.itemsize
        read = np.concatenate([none, *self.reads])
        written = np.concatenate([none, *(offsets for offsets, _ in self.writes)])
        values = np.concatenate([np.zeros(0, self.dtype), *(values for _, values in self.writes)])
        touched, unit = np.concatenate([read, written]), _ALIGNMENT // size
        low, end = (int(touched.min()), int(touched.max()) + 1) if touched.size else (0, 0)
        low -= (low + self.endless.skew) % unit
        if self.writes:  # A GPU cannot fault on part of 16 bytes, so a stray write must show.
            end += (low - end) % unit
        if (end - low) * size > MOST_BYTES or abs(low) * size > _FARTHEST:
            raise UnfitError("an array is too large")
        if np.bincount(written - low).max(initial=0) > 1:
            raise UnfitError("an element is written twice")
        is_integer = np.issubdtype(self.dtype, np.integer)
        poison = np.iinfo(self.dtype).max // 3 if is_integer else np.nan
        array = np.full(end - low, _UNWRITTEN if self.writes else poison, self.dtype)
        array[read - low] = self[read]
        return Displaced(array, low), written - low, values


@dataclass
class Launch:
    """Arguments for a kernel that never reads what it has written, and the results in float64."""

    name: str
    grid: Shape
    arguments: dict[str, Any]
    written: dict[str, Array]
    """The places in each array that the kernel stores to."""
    exact: Results

    @classmethod
    def fit(cls, name: str, kernel: Any, grid: Shape, arguments: Mapping[str, Any]) -> Launch:
        probes = {n: _Probe(value) for n, value in arguments.items() if isinstance(value, Endless)}
        given = [Pointer(probes[n]) if n in probes else value for n, value in arguments.items()]
        try:
            run_function(kernel.fn, grid, given)
        except ZeroDivisionError:
            raise UnfitError("it divides by zero") from None
        launch, after = cls(name, grid, dict(arguments), {}, {}), {}
        for array, probe in probes.items():
            launch.arguments[array], places, values = probe.cut()
            if probe.writes:
                launch.written[array], after[array] = places, launch.arguments[array].array.copy()
                after[array][places] = values
        launch.exact = launch.results(after.__getitem__)
        return launch

    def results(self, contents: Callable[[str], Array]) -> Results:
        """What was stored may be rounded otherwise. All else is compared byte by byte."""
        results = {}
        for name, places in self.written.items():
            array = contents(name)
            results[name] = array[places][None]
            results[f"the bytes around {name}"] = np.delete(array, places).view(np.uint8)[None]
        return {name: result for name, result in results.items() if result.size}


def draw_launches(program: PointerProgram, kernel: Any, seed: int) -> list[Launch]:
    """One with whole tiles and usual strides, and one for each mix of hazards that can be met."""
    rng, launches = np.random.default_rng(seed), []
    for hazards in _HAZARDS:
        for _ in range(_TRIES):
            arguments = program.arguments_under(hazards, rng)
            try:
                launches.append(
                    Launch.fit(", ".join(hazards) or "calm", kernel, program.grid, arguments)
                )
            except UnfitError:
                continue
            break
    return launches
