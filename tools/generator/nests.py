"""Writes a random kernel of nested loops and branches, in which a loaded value may have many users.

Products and attention use a tile once, beside its load. Here it may be used again in any inner
block, be carried round a loop, or be replaced in one arm of a branch.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from tools.generator.program import Program

_SIDE, _PLACES = 64, 4
"""A tile's columns, and the tiles in each row of an operand."""
_WIDTH = _SIDE * _PLACES
_PROGRAMS, _TRIPS, _DEEPEST, _MOST_STORES = 3, 5, 3, 3
_SPREAD = {"row": "[:, None]", "column": "[None, :]", "scalar": ""}
"""The kinds of value beside a dot's `left` and `right`, each with the way to broadcast it."""


class Nests:
    def __init__(self, program: Program) -> None:
        p = self.p = program
        self.rows = p.pick(64, 128, 128)
        p.grid, p.num_stages = (_PROGRAMS,), p.pick(1, 2, 3)
        p.num_warps = 4 if self.rows == 64 else p.pick(4, 8)
        self.height = _PROGRAMS * self.rows
        self.turns = p.scalar("turns", 2)
        self.counters: list[str] = []
        self.depth = self.stores = 0
        self.values = defaultdict[str, list[str]](list)
        """Those of each kind that the current block can see."""
        p.line(f"m, ks = tl.program_id(0) * {self.rows}, tl.arange(0, {_SIDE})")
        p.line(f"rows = m + tl.arange(0, {self.rows})")
        zeros = f"tl.zeros(({self.rows}, {_SIDE}), tl.float32)"
        self.sums = [p.let("acc", zeros) for _ in range(p.pick(1, 1, 2))]
        for kind in p.random.sample(["left", "right", "row", "column"], p.pick(0, 1, 2)):
            self._value(kind)
        for _ in range(p.pick(1, 1, 2)):
            self._outer_loop()
        out = p.output((self.height, _SIDE))
        p.line(f"tl.store({out} + rows[:, None] * {_SIDE} + ks, {' + '.join(self.sums)})")

    def _outer_loop(self) -> None:
        p = self.p
        counter, trips = p.name("i"), p.scalar("trips", _TRIPS)
        with self._block(f"for {counter} in tl.range(0, {trips}, {p.mark()}):", counter):
            statements = [self._statement] * p.pick(1, 2, 3, 4)
            statements.insert(p.random.randint(0, len(statements)), self._dot)
            for write in statements:
                write()

    @contextmanager
    def _block(self, header: str, *counter: str) -> Iterator[None]:
        outside = self.values, self.counters, self.depth
        self.values = defaultdict(list, {kind: [*names] for kind, names in self.values.items()})
        self.counters, self.depth = [*self.counters, *counter], self.depth + 1
        with self.p.block(header):
            yield
        self.values, self.counters, self.depth = outside

    def _statements(self) -> None:
        for _ in range(self.p.pick(1, 2, 2)):
            self._statement()

    def _statement(self) -> None:
        nests = self.depth < _DEEPEST
        kind = self.p.weigh(
            dot=8,
            update=5,
            define=3,
            replace=1,
            store=1 * (self.stores < _MOST_STORES),
            branch=2 * nests,
            inner_loop=4 * nests,
        )
        getattr(self, f"_{kind}")()

    def _counter(self) -> str:
        """Mostly the innermost, or Triton would hoist what is computed from it."""
        return self.counters[-1] if self.p.chance(0.7) else self.p.pick(*self.counters)

    def _value(self, kind: str) -> str:
        """Mostly one that is there already."""
        if not self.values[kind] or self.p.chance(0.2):
            self.values[kind].append(self.p.let(kind, self._load(kind)))
            return self.values[kind][-1]
        return self.p.pick(*self.values[kind][-2:])

    def _load(self, kind: str) -> str:
        p = self.p
        terms = p.random.sample(self.counters, min(len(self.counters), p.pick(1, 2)))
        place = f"({' + '.join(terms or ['0'])}) % {_PLACES}"
        if kind == "scalar":
            return f"tl.load({p.array('counts', _PLACES, np.int32, low=0, high=3)} + {place})"
        if kind in _SPREAD:
            lanes = "rows" if kind == "row" else p.pick("ks", f"ks // {_SIDE}")
            vector = p.array("vector", self.height + _WIDTH, np.float32)
            return f"tl.load({vector} + {place} * {_SIDE} + {lanes})"
        first, lanes, rows = ("m", "rows", self.rows) if kind == "left" else ("0", "ks", _SIDE)
        turned = ".T" * (kind == "right" and p.chance(0.5))
        if p.chance(0.5):
            tiles = p.array("tiles", (self.height, _WIDTH), np.float16, (rows, _SIDE))
            return f"{tiles}.load([{first}, {place} * {_SIDE}]){turned}"
        matrix, pitch = p.array("matrix", (self.height, _WIDTH), np.float16), _WIDTH - p.chance(0.2)
        return f"tl.load({matrix} + {lanes}[:, None] * {pitch} + {place} * {_SIDE} + ks){turned}"

    def _dot(self) -> None:
        p, total = self.p, self.p.pick(*self.sums)
        left, right = self._value("left"), self._value("right")
        shift = f" + tl.cast({self._counter()} % 2, tl.float16)"
        how = p.weigh(plain=4, turned=1, chained=1, left=4, right=1, scaled=2)
        if how == "scaled":
            scales = (self._value(kind) + _SPREAD[kind] for kind in ("row", "column"))
            return p.line(f"{total} += tl.dot({left}, {right}) * {' * '.join(scales)}")
        if how == "chained":
            left, right = _narrowed(f"tl.dot({left}, {right})"), self._value("right")
        left += shift * (how == "left")
        right += shift * (how == "right") + ".T" * (how == "turned")
        return p.line(f"{total} = tl.dot({left}, {right}, {total})")

    def _update(self) -> None:
        """Subtracting the sum keeps it small, and makes the order of the updates count."""
        p, total = self.p, self.p.pick(*self.sums)
        kind = p.pick("left", "left", "left", "right", *_SPREAD)
        term = self._value(kind) + _SPREAD.get(kind, "")
        if kind == "right" or (kind == "left" and p.chance(0.3)):
            spread = _SPREAD["row" if kind == "left" else "column"]
            term = f"tl.sum({term}.to(tl.float32), 1){spread}"
        p.line(f"{total} = {term}{f' * {self._counter()}' * p.chance(0.5)} - {total}")

    def _define(self) -> None:
        p, kind = self.p, self.p.pick("left", "left", "right", "right", *_SPREAD)
        made = self._another(kind)
        if kind == "left" and p.chance(0.25):
            made = _narrowed(p.pick(*self.sums))
        self.values[kind].append(p.let(kind, made))

    def _replace(self) -> None:
        kind = self.p.pick("left", "right", "row", "column")
        self.p.line(f"{self._value(kind)} = {self._another(kind)}")

    def _another(self, kind: str) -> str:
        how = self.p.weigh(loaded=4, negated=1 * (kind != "scalar"), chosen=1)
        if how == "chosen":
            return f"tl.where({self._counter()} > 1, {self._value(kind)}, {self._value(kind)})"
        return self._load(kind) if how == "loaded" else f"-{self._value(kind)}"

    def _store(self) -> None:
        """Each trip has a place of its own."""
        p, self.stores = self.p, self.stores + 1
        value = self._value("left") if p.chance(0.5) else _narrowed(p.pick(*self.sums))
        place = " + ".join(f"{name} * {_TRIPS**depth}" for depth, name in enumerate(self.counters))
        shape = self.height * _TRIPS ** len(self.counters), _SIDE
        first = f"({place}) * {self.height}"
        if p.chance(0.5):
            tiles = p.output(shape, (self.rows, _SIDE), np.float16)
            p.line(f"{tiles}.store([{first} + m, 0], {value})")
        else:
            out = p.output(shape, dtype=np.float16)
            p.line(f"tl.store({out} + ({first} + rows)[:, None] * {_SIDE} + ks, {value})")

    def _branch(self) -> None:
        tested = self._value("scalar") if self.p.chance(0.3) else self._counter()
        for header in [f"if {tested} % 2 == {self.p.pick(0, 1)}:", "else:"][: self.p.pick(1, 1, 2)]:
            with self._block(header):
                self._statements()

    def _inner_loop(self) -> None:
        p, counter = self.p, self.p.name("i")
        trips = p.pick(self.turns, "2", f"{self._counter()} % 3", None) or self._value("scalar")
        if p.chance(0.9):
            with self._block(f"for {counter} in range({trips}):", counter):
                return self._statements()
        p.line(f"{counter} = {self.turns} * 0")
        with self._block(f"while {counter} < {trips}:", counter):
            self._statements()
            return p.line(f"{counter} += 1")


def _narrowed(expression: str) -> str:
    return f"tl.clamp({expression}, -2.0, 2.0).to(tl.float16)"
