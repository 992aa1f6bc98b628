"""The ways to spell the indices along one axis of a tile, and the masks on them."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from tools.generator.pointers.program import PointerProgram, Rng

_UPPER_BOUNDS = (
    *["{i} < {n}"] * 6,
    "{n} > {i}",
    "{i} <= {n} - 1",
    "{n} >= {i} + 1",
    "~({i} >= {n})",
    "{i} - {n} < 0",
    "{lanes} < {n} - {start}",
    "{lanes} < {n} - {start}",
    "{lanes} < tl.minimum({n} - {start}, {size})",
    "tl.cast({i}, tl.int64) < {n}",
    "{i}.to(tl.uint32) < tl.cast({n}, tl.uint32)",
    "{i} * 2 < {n} * 2",
)
_LOWER_BOUNDS = "{i} >= {n}", "{i} > {n} - 1", "{n} <= {i}", "{lanes} >= {n} - {start}"
_PLACES = {
    "wrapped": ["{i} % {n}"],
    "clamped": ["tl.where({i} < {n}, {i}, 0)", "tl.minimum({i}, {n} - 1)"],
    "contorted": [
        "tl.where({i} >= {n}, {n} - 1, {i})",
        "tl.where({i} < {n}, {i}, {i} - {n})",
        "tl.maximum({i} - 3, 0)",
        "tl.minimum(tl.maximum({i} - {n} // 4, 0), {n} - 1)",
        "({i} + {n}) % ({size} + 24)",
        "({i} + {n}) & ({size} * 2 - 1)",
        "({i} + {n}).to(tl.int8).to(tl.int32)",
        "({i} + {n}).to(tl.uint8).to(tl.int32)",
        "({i} + {n}) // ({size} * 2) * 5 + {i}",
        "(({i} + {n}) >> 7) + {i}",
        "{n} - 1 - {i}",
        "{i} // 2",
        "{i} ^ 8",
    ],
}
_PAGES, _ROWS = 23, 331
"""How many there are to choose from."""


@dataclass(frozen=True)
class Axis:
    """The indices from `start` to `start + size`, of which those under `bound` exist."""

    start: str
    size: int
    bound: str
    most: int
    """No index of any tile reaches this."""
    multiple: int
    """Divides the bound."""

    def at(self, start: str) -> Axis:
        return replace(self, start=start)

    @property
    def lanes(self) -> str:
        return f"tl.arange(0, {self.size})"

    @property
    def indices(self) -> str:
        return self.lanes if self.start == "0" else f"({self.start} + {self.lanes})"

    def spell(self, form: str, indices: str, bound: str = "") -> str:
        parts = {"lanes": self.lanes, "start": self.start, "size": self.size}
        return f"({form.format(i=indices, n=bound or self.bound, **parts)})"


def new_axis(
    p: PointerProgram, stem: str, start: str, size: int, tiles: int, multiple: int
) -> Axis:
    bound = p.value(stem, p.length(size * tiles, size, multiple), multiple)
    return Axis(start, size, bound, size * tiles, multiple)


def spread(vector: str, axis: int) -> str:
    return vector + ("[:, None]", "[None, :]")[axis]


def places(p: PointerProgram, axis: Axis, kind: str) -> str:
    """Where in the array each index lies."""
    if kind in _PLACES:
        return p.let(kind, axis.spell(p.pick(*_PLACES[kind]), axis.indices))
    if kind == "paged":
        return _paged(p, axis)
    if kind == "gathered":
        table = _table(p, "table", _ROWS, 1 << 27)
        mask = p.pick("", f", {axis.indices} < {axis.bound}, 0")
        return p.let(
            "gathered", f"tl.load({table} + {axis.indices}{mask}){p.pick('', '', ' // 2')}"
        )
    if kind == "scattered":
        table = p.table("table", lambda rng: rng.permutation(axis.most))
        return p.let("scattered", f"tl.load({table} + {axis.indices})")
    if p.chance(0.1):
        return f"tl.max_contiguous({axis.indices}, {axis.size})"
    return axis.indices


def _table(p: PointerProgram, stem: str, count: int, far: int) -> str:
    def entries(rng: Rng) -> object:
        order = rng.permutation(count) if rng.random() < 0.8 else np.arange(count)
        return order + far * p.strikes("far", rng)

    return p.table(stem, entries, p.pick(np.int32, np.int32, np.int64))


def _paged(p: PointerProgram, axis: Axis) -> str:
    table = f"{_table(p, 'pages', _PAGES, 1 << 22)} + b * 5"
    sizes = [2 * axis.size, axis.size, axis.size, axis.size // 2, 16, 8]
    if p.chance(0.3):
        sizes = p.pick([16, 48, axis.size, 2 * axis.size], [*sizes, 1, 24])
        page = p.integer("page", lambda rng: rng.choice(sizes) if p.hazards else axis.size)
    else:
        page = str(size := p.pick(*sizes, 1))
        if size >= axis.size and p.chance(0.6):
            number = p.let("page", f"tl.load({table} + {axis.start} // {page})")
            return f"({number} * {page} + {axis.start} % {page} + {axis.lanes})"
    mask = p.pick("", f", {axis.indices} < {axis.bound}, 0")
    numbers = p.let("page", f"tl.load({table} + {axis.indices} // {page}{mask})")
    return f"({numbers} * {page} + {axis.indices} % {page})"


def upper_bound(p: PointerProgram, axis: Axis, indices: str) -> str:
    return axis.spell(p.pick(*_UPPER_BOUNDS), indices)


def further_condition(p: PointerProgram, axes: tuple[Axis, Axis], indices: list[str]) -> str:
    """A mask beyond the axes' own bounds."""
    side = p.pick(0, 1)
    axis, own = axes[side], indices[side]
    rows, columns = spread(indices[0], 0), spread(indices[1], 1)
    kind = p.weigh(
        lower=5, second=2, scalar=4, oblique=3, either=1, flags=1, periodic=1, wrapping=4
    )
    if kind == "lower":
        skipped = p.length(axis.most, axis.size, axis.multiple)
        bound = p.integer("low", lambda rng: skipped(rng) if p.strikes("ragged", rng, 0.7) else 0)
        return spread(axis.spell(p.pick(*_LOWER_BOUNDS), own, bound), side)
    if kind == "second":
        bound = p.integer("high", p.length(axis.most, axis.size, axis.multiple))
        return spread(axis.spell(p.pick(*_UPPER_BOUNDS), own, bound), side)
    if (
        kind == "wrapping"
    ):  # Near 2^31, the first lanes are hidden and those that wrap round are not.
        near = p.integer(
            "near",
            lambda rng: (1 << 31) - 16 * int(rng.integers(1, 5)) if "far" in p.hazards else 0,
        )
        return spread(f"({own} + {near} < {axis.bound})", side)
    if kind == "scalar":
        flag = p.integer("flag", lambda rng: not p.strikes("ragged", rng, 0.3))
        trip = f"({axis.start} // {axis.size} + b) % 3 != 1"
        return f"({p.pick(f'{flag} != 0', trip, f'{axis.start} < {axis.bound}')})"
    if kind == "oblique":
        return f"({p.pick(f'{rows} >= {columns}', f'{rows} + {columns} < {axis.bound}')})"
    if kind == "either":
        return f"(({rows} < {axes[0].bound} // 2) | ({columns} < 16))"
    if kind == "flags":
        flags = p.table("flags", lambda rng: rng.random(_ROWS) < 0.8)
        return spread(f"(tl.load({flags} + {own}) != 0)", side)
    return spread(f"({own} % 32 < 16)", side)
