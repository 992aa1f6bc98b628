"""Writes a random attention kernel: one query tile, shared by loops and branches in sequence."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext

import numpy as np

from tools.generator.program import TYPES, Program, Values
from tools.generator.traffic import Traffic

_MOST_ELEMENTS = 1 << 21
"""Of all the heads' queries."""


class Attention:
    """Heads are stacked along the rows. Tile `t` starts at row `first` of the head at row `base`."""

    def __init__(self, program: Program) -> None:
        p = self.p = program
        self.d = p.pick(32, 64, 64, 64, 128, 128, 256)
        self.bm = p.pick(64, 128, 128, 128, 256 if self.d <= 64 else 128)
        self.bn = p.pick(32, 64) if self.d == 256 or self.bm == 256 else p.pick(32, 64, 64, 128)
        p.num_warps = 4 if self.bm == 64 else 8 if self.d == 256 else p.pick(4, 8)
        p.num_stages = 2 if self.d * self.bn > 128 * 64 else p.pick(2, 3, 3)
        self.type = p.pick("tl.float16", "tl.float16", "tl.bfloat16")
        self.blocks = p.pick(2, 3, 4)
        self.length = self.blocks * max(self.bm, self.bn)
        self.blocks = self.length // self.bm
        # With more tiles than multiprocessors, a persistent program has several to do.
        heads = min(p.pick(2, 3, 3, 70), _MOST_ELEMENTS // (self.length * self.d))
        self.tiles, self.shape = heads * self.blocks, (heads * self.length, self.d)
        self.scale_at = p.weigh(scores=6, after_mask=1, maximum=2, query=1, nowhere=1)
        scale = p.pick(1.0, 1.0, 1.0, 1.0, -1.0, 0.0) * 1.44269504 / self.d**0.5
        self.scale = p.scalar("scale", scale) if p.chance(0.8) else repr(scale)
        self.hidden = p.pick("float('-inf')", "float('-inf')", "-1.0e6")
        self.at_top, self.bound = p.place(), p.scalar("L", self.length)
        self.walk = p.weigh(grid=7, persistent=2, in_turn=1)
        with self._over_tiles(heads):
            p.line(
                f"first, base = t % {self.blocks} * {self.bm}, t // {self.blocks} * {self.bound}"
            )
            p.line(f"rows = first + tl.arange(0, {self.bm})")
            self.traffic = Traffic(p, self.tiles, self.bm, p.place())
            self._tile()

    def _over_tiles(self, heads: int) -> AbstractContextManager[None]:
        p = self.p
        if self.walk == "grid":
            p.grid = self.blocks, heads
            p.line(f"t = tl.program_id(1) * {self.blocks} + tl.program_id(0)")
            return nullcontext()
        if self.walk == "in_turn":
            p.grid, start = (heads,), f"tl.program_id(0) * {self.blocks}"
            return p.block(f"for t in range({start}, {start} + {self.blocks}):")
        p.grid = (p.pick(1, 3, 132),)
        bounds = f"tl.program_id(0), {p.scalar('tiles', self.tiles)}, tl.num_programs(0)"
        return p.block(f"for t in tl.range({bounds}, {p.mark(p.chance(0.5))}):")

    def _input(self, rows: int, values: Values, by_pointer: bool = False) -> tuple[str, str]:
        """The parameter, and a descriptor for it."""
        p, block = self.p, (rows, self.d)
        if not by_pointer and p.chance(0.85):
            return (name := p.array("in", self.shape, TYPES[self.type], block, values=values)), name
        name = p.array("in", self.shape, TYPES[self.type], values=values)
        sizes = f"{list(self.shape)}, [{self.d}, 1], {list(block)}"
        return name, "" if by_pointer else self.at_top(
            "desc", f"tl.make_tensor_descriptor({name}, {sizes})"
        )

    def _tile(self) -> None:
        p, values = self.p, self.p.traits.values
        self.at = f"(base + rows)[:, None] * {self.d} + tl.arange(0, {self.d})[None, :]"
        self.q, tiled = self._input(self.bm, values, by_pointer=p.chance(0.2))
        self.k = self._input(self.bn, values)[1]
        self.v = self._input(self.bn, "normal" if values == "huge" else values)[1]
        p.line(
            f"query = {tiled}.load([base + first, 0])"
            if tiled
            else f"query = tl.load({self.q} + {self.at})"
        )
        if self.scale_at == "query":
            p.line(f"query = (query * {self.scale}).to({self.type})")
        p.line(f"peak = tl.full(({self.bm},), float('-inf'), tl.float32)")
        p.line(f"total = tl.zeros(({self.bm},), tl.float32)")
        p.line(f"acc = tl.zeros(({self.bm}, {self.d}), tl.float32)")
        getattr(self, f"_{p.weigh(full=2, causal=3, two_loops=5, prefixed=2, branches=2)}")()
        self._epilogue()

    def _full(self) -> None:
        self._loop(
            "0", self.p.scalar("keys", self.p.pick(0, self.bn, self.length, self.length)), ""
        )

    def _causal(self) -> None:
        mask = self.p.pick(
            "rows[:, None] >= {n}", "(rows[:, None] >= {n}) & (rows[:, None] < {n} + 200)"
        )
        if "&" in mask:
            self.hidden = "-1.0e6"  # Else a row that sees no key of a tile would become NaN.
        self._loop("0", f"first + {self.bm}", mask)

    def _two_loops(self) -> None:
        """The first makes no trip on each head's first tile."""
        diagonal = f"first // {self.bn} * {self.bn}"
        self._loop("0", diagonal, "")
        self._loop(diagonal, f"min(first + {self.bm}, {self.bound})", "rows[:, None] >= {n}")

    def _prefixed(self) -> None:
        """A prefix whose length lies in memory, and is often none."""
        lengths = np.array([0, self.bn, 0, 2 * self.bn - 16], np.int32)
        table = self.p.parameter("prefix", lambda rng: np.resize(lengths, self.tiles))
        end = self.p.let("end", f"tl.load({table} + t)")
        self._loop("0", end, self.p.pick("", f"{{n}} < {end}"))
        self.p.pick(self._causal, self._two_loops)()

    def _branches(self) -> None:
        with self.p.block(f"if t % 3 {self.p.pick('==', '!=')} 0:"):
            self._step("0", "")
        with self.p.block("if t % 2 == 0:") if self.p.chance(0.5) else nullcontext():
            self._loop("0", self.bound, "")
        with self.p.block("if t % 4 != 1:"):
            self._step(str(self.bn), "")

    def _loop(self, start: str, end: str, mask: str) -> None:
        p = self.p
        with p.block(f"for n in tl.range({start}, {end}, {self.bn}, {p.mark()}):"):
            self._step("n", mask)
            if p.traits.has_traffic and p.chance(0.2):
                self.traffic.in_each_trip(f"n // {self.bn}", self.length // self.bn)

    def _step(self, n: str, mask: str) -> None:
        p, columns = self.p, f"({n} + tl.arange(0, {self.bn}))[None, :]"
        scores = p.let("scores", f"tl.dot(query, {self.k}.load([base + {n}, 0]).T)")
        if p.chance(0.15):
            bias = p.array("bias", 2 * self.length, np.float32, values="normal")
            p.line(f"{scores} += tl.load({bias} + {n} + tl.arange(0, {self.bn}))[None, :]")
        if self.scale_at == "scores":
            p.line(f"{scores} *= {self.scale}")
        if mask:
            p.line(f"{scores} = tl.where({mask.format(n=columns)}, {scores}, {self.hidden})")
        if self.scale_at == "after_mask":
            p.line(f"{scores} *= {self.scale}")
        # With huge scores, an ulp decides whether a fused softmax overflows.
        if (
            self.scale_at in ("scores", "after_mask")
            and p.traits.values != "huge"
            and p.chance(0.3)
        ):
            p.line(f"{scores} *= 0.69314718")
        late = f" * {self.scale}" * (self.scale_at == "maximum")
        peak = p.let("peak", f"tl.maximum(peak, tl.max({scores}, 1){late})")
        weights = p.let("weights", f"tl.exp2({scores}{late} - {peak}[:, None])")
        decay = p.let("decay", f"tl.exp2(peak - {peak})")
        p.line(f"total = total * {decay} + tl.sum({weights}, 1)")
        value = f"{self.v}.load([base + {n}, 0])"
        p.line(f"acc = tl.dot({weights}.to({self.type}), {value}, acc * {decay}[:, None])")
        p.line(f"peak = {peak}")

    def _epilogue(self) -> None:
        p = self.p
        in_loop = self.walk != "grid"
        p.line("result = acc / total[:, None]" if p.chance(0.8) else "result = acc")
        steps = [self._store_result]
        if p.chance(0.5):
            steps.insert(p.pick(0, 0, 1), self._store_statistics)
        if p.traits.has_traffic:
            steps.append(lambda: self.traffic.after_loops("total", "result", self.d, in_loop))
        for step in steps:
            step()

    def _store_statistics(self) -> None:
        self.p.line(
            f"tl.store({self.p.output(self.shape[0])} + base + rows, peak + tl.log2(total))"
        )

    def _store_result(self) -> None:
        p = self.p
        block = (self.bm, self.d) if p.chance(0.7) else None
        is_promised = p.traits.is_marked and self.walk != "grid"
        if p.traits.has_traffic and not is_promised and p.chance(0.3):
            out = p.alias(self.q, block=block)  # In place of the queries.
        else:
            out = p.output(self.shape, block, TYPES[self.type])
        narrow = f"result.to({self.type})"
        p.line(
            f"{out}.store([base + first, 0], {narrow})"
            if block
            else f"tl.store({out} + {self.at}, {narrow})"
        )
