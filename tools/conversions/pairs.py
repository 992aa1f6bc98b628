"""Draws pairs of register layouts, so that each kind of conversion comes up often."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from random import Random

from layoutc.layouts import AmdMfma, Blocked, DotOperand, Linear, NvidiaMma, RegisterEncoding, Slice
from layoutc.layouts.chips import known_banks
from layoutc.layouts.linear import LinearLayout, Shape, log2, spell_shape
from layoutc.layouts.recipe import Bases
from layoutc.target import FIRST_WITH_TMA, WAVE_SIZE, TritonVersion, capability_of

ELEMENTS = {"i1": 1, "i8": 8, "f16": 16, "bf16": 16, "f32": 32, "i64": 64, "!tt.ptr<f32>": 64}
_MOST_REGISTER_BITS = 7


@dataclass(frozen=True)
class Pair:
    source: RegisterEncoding
    result: RegisterEncoding
    shape: Shape
    element: str

    def __str__(self) -> str:
        return " to ".join(self.tensor(self.element, each) for each in (self.source, self.result))

    def tensor(self, element: str, encoding: RegisterEncoding) -> str:
        return f"tensor<{spell_shape(self.shape)}x{element}, {encoding}>"


@dataclass(frozen=True)
class _Drawer:
    random: Random
    lanes: int
    warps: int
    ctas: int

    def spread(self, size: int, rank: int) -> Shape:
        """Sizes whose product is `size`."""
        dimensions = self.random.choices(range(rank), k=log2(size))
        return tuple(1 << dimensions.count(d) for d in range(rank))

    def cluster(self, rank: int) -> Bases:
        """Each bit of a CTA's number splits a dimension, or else tells copies apart."""
        split = self.random.choices(range(-1, rank), k=log2(self.ctas))
        return tuple(
            tuple((d == own) << split[:bit].count(d) for d in range(rank))
            for bit, own in enumerate(split)
        )

    def blocked(self, rank: int) -> RegisterEncoding:
        order = tuple(self.random.sample(range(rank), rank))
        run = 1 << self.random.randrange(5)
        along = tuple(run if d == order[0] else 1 for d in range(rank))
        per_thread = self.random.choice([along, self.spread(run, rank)])
        threads, warps = self.spread(self.lanes, rank), self.spread(self.warps, rank)
        return Blocked(per_thread, threads, warps, order, self.cluster(rank))

    def accumulator(self, rank: int) -> RegisterEncoding:
        if rank not in (2, 3):
            return self.blocked(rank)
        if self.lanes == WAVE_SIZE:
            instruction = self.random.choice([(32, 32, 8), (16, 16, 16)])
            return AmdMfma(
                3, self.spread(self.warps, rank), instruction, self.random.random() < 0.5
            )
        if rank == 2 and self.warps >= 4 and self.random.random() < 0.5:
            rows, columns = self.spread(self.warps // 4, 2)
            instruction = (16, 8 << self.random.randrange(4), 16)
            return NvidiaMma(3, 0, (4 * rows, columns), instruction, self.cluster(rank))
        return NvidiaMma(
            2, 0, self.spread(self.warps, rank), (1, 16, 8)[-rank:], self.cluster(rank)
        )

    def operand(self, rank: int) -> RegisterEncoding:
        parent = self.accumulator(rank)
        if isinstance(parent, Blocked):
            return DotOperand(self.random.randrange(2), parent) if rank > 1 else parent
        is_wgmma = isinstance(parent, NvidiaMma) and parent.major == 3
        index = 0 if is_wgmma else self.random.randrange(2)
        return DotOperand(index, parent, 1 << self.random.randrange(4))

    def sliced(self, rank: int) -> RegisterEncoding:
        parent = self.random.choice([self.blocked, self.accumulator])(rank + 1)
        return Slice(self.random.randrange(rank + 1), parent)

    def named(self, rank: int) -> RegisterEncoding:
        families: list[Callable[[int], RegisterEncoding]]
        families = [self.blocked, self.blocked, self.accumulator, self.operand, self.sliced]
        return self.random.choice(families)(rank)

    def near(self, layout: LinearLayout) -> RegisterEncoding:
        """The same bases, some of which have changed places."""
        bases = {name: list(layout[name]) for name in layout.inputs}
        moves = [("register", "register"), ("lane", "lane"), ("register", "lane")]
        moves += [("register", "warp"), ("lane", "warp"), ("warp", "warp"), ("register", "block")]
        for first, second in self.random.choices(moves[: self.random.choice([1, 3, 3, 3, 7])], k=3):
            if bases[first] and bases[second] and self.random.random() < 0.8:
                i, j = (self.random.randrange(len(bases[name])) for name in (first, second))
                bases[first][i], bases[second][j] = bases[second][j], bases[first][i]
        name = self.random.choice(["lane", "lane", "warp"])
        while bases[name] and self.random.random() < 0.2:  # Several threads get a copy.
            bit = self.random.randrange(len(bases[name]))
            bases["register"].append(bases[name][bit])
            bases[name][bit] = 0
        return Linear.of(layout.replacing(**bases))


def drawn_pair(seed: int, target: str, version: TritonVersion) -> Pair:
    random, lanes = Random(seed), known_banks(target).lanes
    ctas = random.choice([1] * 8 + [2, 4]) if (capability_of(target) or 0) >= FIRST_WITH_TMA else 1
    drawer = _Drawer(random, lanes, random.choice([1, 2, 4, 4, 8]), ctas)
    is_near = random.random() < 0.6
    while True:
        rank = random.choice([1, 2, 2, 2, 3])
        threads = log2(lanes * drawer.warps * ctas)
        shape = drawer.spread(1 << max(1, threads + random.randint(-4, 6)), rank)
        first = drawer.named(rank)
        second = drawer.near(first.layout(shape, version)) if is_near else drawer.named(rank)
        registers = (len(each.layout(shape, version)["register"]) for each in (first, second))
        if first is not second and max(registers) <= _MOST_REGISTER_BITS:
            source, result = random.sample([first, second], 2)
            return Pair(source, result, shape, random.choice(list(ELEMENTS)))
