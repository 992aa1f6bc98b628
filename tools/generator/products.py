"""Writes a random kernel of products and folds: loops over K, for each BM x BN tile of a result."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

import numpy as np

from tools.generator.program import FP8, TYPES, Program, Shape
from tools.generator.tiles import Tile
from tools.generator.traffic import Traffic

_COLUMNS = 2
"""Tiles across the result."""


class Products:
    def __init__(self, program: Program, chip: int, variant: int = 0) -> None:
        """`variant` chooses among grids, without changing what else is drawn."""
        p = self.program = program
        self.chip, p.num_warps, p.num_stages = chip, p.pick(4, 4, 8), p.pick(1, 2, 2, 3, 3, 4)
        self.bm, self.bn = p.pick(64, 128, 128, 128, 256), p.pick(32, 64, 64, 128, 128, 256)
        if self.bm * self.bn > 128 * 256:
            self.bn = 64
        shape = self.shape = p.weigh(single=5, nested=2, flattened=2, inner_marked=1, sequential=1)
        self.is_planar = shape == "single" and variant % 3 > 0
        self.tiles = _COLUMNS * (1 if shape == "single" and not self.is_planar else 3)
        p.grid = (3, _COLUMNS) if self.is_planar else (2,)
        self.is_causal = self.is_planar and variant % 4 == 0
        self.height, self.width = self.tiles // _COLUMNS * self.bm, _COLUMNS * self.bn
        self.at_top = p.place()
        if p.chance(0.15):
            with p.block(f"if tl.program_id(0) == {p.scalar('idle', 1)}:"):
                p.line("return")
        with self._over_tiles(shape):
            row, column = f"t // {_COLUMNS}", f"t % {_COLUMNS}"
            if self.is_planar:
                row, column = "tl.program_id(0)", "tl.program_id(1)"
            p.line(f"m, n = {row} * {self.bm}, {column} * {self.bn}")
            loops = 1 if shape == "flattened" else p.pick(1, 1, 1, 2)
            for _ in range(loops):
                Loop(self, marked=shape in ("single", "inner_marked", "sequential"), share=loops)

    def _over_tiles(self, shape: str) -> AbstractContextManager[None]:
        p = self.program
        if shape == "single":
            p.line("t = tl.program_id(0)" + f" * {_COLUMNS} + tl.program_id(1)" * self.is_planar)
            return nullcontext()
        if shape == "sequential":
            return p.block("for t in range(tl.program_id(0) * 3, tl.program_id(0) * 3 + 3):")
        bounds = f"tl.program_id(0), {p.scalar('tiles', self.tiles)}, tl.num_programs(0)"
        marks = f"flatten={shape == 'flattened'}, {p.mark(shape != 'inner_marked')}"
        return p.block(f"for t in tl.range({bounds}, {marks}):")


class Loop:
    def __init__(self, kernel: Products, marked: bool, share: int) -> None:
        p = self.p = kernel.program
        self.kernel, self.chip, self.at_top = kernel, kernel.chip, kernel.at_top
        self.bm, self.bn = kernel.bm, kernel.bn
        self.type = p.pick(*["tl.float16"] * 4, "tl.bfloat16", "tl.float8e4nv", "tl.float32")
        size = np.dtype(TYPES[self.type]).itemsize
        self.bk = max(p.pick(64, 128, 128) // size, 32)
        self.trips = p.pick(0, 1, 2, 5, 7, 7, 9, 9)
        self.length = max(self.trips, 1) * self.bk
        self.bound = p.scalar("K", max(0, self.trips * self.bk - p.pick(0, 0, 16)))
        if kernel.is_causal:
            self.bound = p.let(
                "bound", f"min({self.bound}, (tl.program_id(0) + 1) * {3 * self.bk})"
            )
        self.before = p.place()
        self.after: list[Callable[[], None]] = []
        self.left: str | None = None
        self.sums: list[tuple[str, int]] = []
        """The carried tiles, each with its width."""
        traffic = Traffic(p, kernel.tiles, self.bm, self.before)
        self.room = 128 * 384 // (self.bm * self.bn * share)
        """How many more tiles of sums there is room for."""
        stages = p.pick("", "", "", f", num_stages={p.pick(1, 2, 4)}")
        with p.block(f"for k in tl.range(0, {self.bound}, {self.bk}, {p.mark(marked)}{stages}):"):
            for index in range(p.pick(1, 1, 2, 2, 3)):
                self._statement(first=index == 0)
            if p.traits.has_traffic and p.chance(0.3):
                traffic.in_each_trip(f"k // {self.bk}", self.trips)
        for write in self.after:
            guard = (
                p.block(f"if {self._flag('t', kernel.tiles)}:") if p.chance(0.15) else nullcontext()
            )
            with guard:
                write()
        if p.traits.has_traffic and self.sums:
            tile, width = p.pick(*self.sums)
            column = p.let("column", f"tl.max({tile}, 1)")
            traffic.after_loops(column, tile, width, in_loop=kernel.shape != "single")

    def _statement(self, first: bool) -> None:
        weights = {"row_sums": 2, "map": 1, "feedback": 0 if first else 1}
        if self.room >= 1 or first:
            weights |= {"accumulate": 12, "decay": 1, "best": 1, "scan": 1, "scatter": 1}
            weights |= {"inner": 1, "prefetched": 1, "chase": 1, "snapshot": 1}
            weights |= {"scaled": 2} if self.chip == 100 and min(self.bm, self.bn) >= 128 else {}
        if self.room >= 2:
            weights |= {"attend": 4, "chain": 2, "factors": 4}
        write = getattr(self, f"_{self.p.weigh(**weights)}")
        if not self.p.chance(0.2):
            write()
            return
        condition, left = self._condition(), self.left
        with self.p.block(f"if {condition}:"):
            write()
        self.left = left
        if self.p.chance(0.3):
            with self.p.block("else:"):
                (self._accumulate if self.room >= 1 else self._row_sums)()
            self.left = left

    def _flag(self, index: str, count: int) -> str:
        flags = self.p.parameter(
            "flags", lambda rng: np.resize(np.array([1, 0, 1, 1], np.int32), count + 1)
        )
        return f"tl.load({flags} + {index}) != 0"

    def _condition(self) -> str:
        kind = self.p.pick("flag", "counter", "data")
        if kind == "flag":
            return self._flag(f"k // {self.bk}", self.trips)
        if kind == "counter":
            return f"(k // {self.bk} + t) % 3 != 1"
        return f"tl.sum({self._left()}.to(tl.float32)) > 0"

    def _left(self) -> str:
        if self.left is None or self.p.chance(0.4):
            self.left = Tile(self.p, self, "m", self.bm, self.kernel.height).any()
        return self.left

    def _right(self) -> str:
        return Tile(self.p, self, "n", self.bn, self.kernel.width).any()

    def _scores(self) -> str:
        self.room -= 1
        return self.p.let("scores", f"tl.dot({self._left()}, {self._right()}.T)")

    def _carried(self, shape: Shape, start: str = "0", type_: str = "tl.float32") -> str:
        """A new variable of the loop, which is written out after it."""
        name = self.before("acc", f"tl.full({shape}, {start}, {type_})")
        self.sums += [(name, width) for width in shape[1:]]
        self.after.append(
            lambda: self._write(f"{name}.to(tl.float32)", shape, "t", self.kernel.tiles)
        )
        return name

    def _write(self, value: str, shape: Shape, index: str, count: int) -> None:
        """Writes a tensor as block number `index` of a new array."""
        p, rows = self.p, shape[0]
        offsets = f"({index}) * {rows} + tl.arange(0, {rows})"
        if len(shape) == 1:
            p.line(f"tl.store({p.output(count * rows)} + {offsets}, {value})")
            return
        whole, way = (count * rows, shape[1]), p.weigh(descriptor=4, pointer=1, atomic=1)
        offsets = f"({offsets})[:, None] * {shape[1]} + tl.arange(0, {shape[1]})[None, :]"
        if way == "descriptor":
            out = p.output(whole, shape, np.float16)
            p.line(f"{out}.store([({index}) * {rows}, 0], ({value}).to(tl.float16))")
        elif way == "pointer":
            p.line(f"tl.store({p.output(whole)} + {offsets}, {value})")
        else:
            p.line(f"tl.atomic_add({p.output(whole)} + {offsets}, {value}, sem='relaxed')")

    def _write_each_trip(self, value: str, shape: Shape) -> None:
        trips = max(self.trips, 1)
        self._write(value, shape, f"t * {trips} + k // {self.bk}", self.kernel.tiles * trips)

    def _accumulate(self) -> None:
        self.room -= 1
        acc = self._carried((self.bm, self.bn), self.p.pick("0", "0", "0", "1"))
        for _ in range(self.p.pick(1, 1, 1, 2)):
            self.p.line(f"{acc} = tl.dot({self._left()}, {self._right()}.T, {acc})")

    def _decay(self) -> None:
        self.room -= 1
        acc = self._carried((self.bm, self.bn))
        self.p.line(f"{acc} = tl.dot({self._left()}, {self._right()}.T, {acc} * 0.5)")

    def _factors(self) -> None:
        """A product with a chain of scales, as in block-scaled matmuls."""
        self.room -= 1
        acc, scores = self._carried((self.bm, self.bn)), self._scores()
        factors = [self._factor() for _ in range(self.p.pick(2, 2, 3, 4))]
        self.p.line(f"{acc} += {scores} * {' * '.join(factors)}")

    def _factor(self) -> str:
        """Small integers, whose products are the same in any order."""
        p, kind = self.p, self.p.weigh(rows=3, columns=4, loaded=1, argument=1, constant=1)
        if kind in ("argument", "constant"):
            return p.scalar("factor", -2.0) if kind == "argument" else "3.0"
        length = max(self.kernel.height, self.kernel.width) + self.trips + 1
        first = f"{p.array('scales', length, np.float32)} + k // {self.bk}"
        if kind == "loaded":
            return f"tl.load({first})"
        start, size = ("m", self.bm) if kind == "rows" else ("n", self.bn)
        lanes = f"({start} + tl.arange(0, {size}))"
        group = p.pick(1, size, size, 3 * size // 2)
        divisor = p.scalar("group", group) if p.chance(0.5) else group
        mask = f", {lanes} < {p.scalar('live', 3 * size // 2)}, 0.0" if p.chance(0.2) else ""
        spread = "[:, None]" if kind == "rows" else "[None, :]"
        return f"tl.load({first} + {lanes} // {divisor}{mask}){spread}"

    def _plain_right(self, column: str) -> str:
        return (
            Tile(self.p, self, "n", self.bn, self.kernel.width).plain().replace("k]", f"{column}]")
        )

    def _inner(self) -> None:
        """A loop of its own, which sometimes makes no trip, over a tile of the outer one."""
        self.room -= 1
        acc, left = self._carried((self.bm, self.bn)), self._left()
        with self.p.block(f"for j in range(k // {self.bk} % 3):"):
            self.p.line(f"{acc} = tl.dot({left}, {self._plain_right(f'j * {self.bk}')}.T, {acc})")

    def _prefetched(self) -> None:
        self.room -= 1
        acc, load = self._carried((self.bm, self.bn)), self._plain_right("@")
        right = self.before("tile", load.replace("@", "0"))
        self.p.line(f"{acc} = tl.dot({self._left()}, {right}.T, {acc})")
        self.p.line(f"{right} = {load.replace('@', f'k + {self.bk}')}")

    def _chase(self) -> None:
        """Where a trip loads depends on what the one before computed."""
        self.room -= 1
        acc, at = self._carried((self.bm, self.bn)), self.before("at", "0")
        self.p.line(f"{acc} = tl.dot({self._left()}, {self._plain_right(at)}.T, {acc})")
        self.p.line(f"{at} = tl.max({acc}).to(tl.int32) % 2 * {self.bk}")

    def _snapshot(self) -> None:
        """Register code reads an accumulator that the MMAs go on with."""
        self.room -= 1
        acc, seen = self._carried((self.bm, self.bn)), self._carried((self.bm,))
        lines = [f"{acc} = tl.dot({self._left()}, {self._right()}.T, {acc})"]
        lines.insert(self.p.pick(0, 1), f"{seen} += tl.sum({acc}, 1)")
        for line in lines:
            self.p.line(line)

    def _scaled(self) -> None:
        p, operands = self.p, []
        self.room -= 1
        spelling = p.pick("usual", "two_steps", "split_rows", "scrambled")
        step, steps = f"k // {self.bk}", max(self.trips, 1)
        for row, rows, height in (
            ("m", self.bm, self.kernel.height),
            ("n", self.bn, self.kernel.width),
        ):
            matrix = p.array("in", (height, steps * 128), FP8, (rows, 128))
            block = 1, rows // 128, 1, 2, 256
            scales = p.array("scales", (1, height // 128, steps, 2, 256), np.uint8, block, 126, 127)
            packed = f"{scales}.load([0, {row} // 128, {step}, 0, 0])"
            tile = f"{matrix}.load([{row}, {step} * 128])" + ".T" * (row == "n")
            operands.append(f"{tile}, unpack_scales({packed}, {rows}, 4, '{spelling}'), 'e4m3'")
        acc = self._carried((self.bm, self.bn))
        p.line(f"{acc} = tl.dot_scaled({', '.join(operands)}, {acc})")

    def _best(self) -> None:
        best, where = self._carried((self.bm,), "-1000"), self._carried((self.bm,), "0", "tl.int32")
        self.p.line(f"value, column = tl.max({self._scores()}, 1, return_indices=True)")
        self.p.line(f"{where} = tl.where(value > {best}, k + column, {where})")
        self.p.line(f"{best} = tl.maximum({best}, value)")

    def _scan(self) -> None:
        self._write_each_trip(
            f"tl.cumsum({self._scores()}, {self.p.pick(0, 1)})", (self.bm, self.bn)
        )

    def _scatter(self) -> None:
        self._write_each_trip(self._scores(), (self.bm, self.bn))

    def _values(self) -> tuple[str, str]:
        self.room -= 1
        width = self.p.pick(32, 64, self.bn)
        source = self.p.array(
            "in", (max(self.trips, 1) * self.bn, width), np.float16, (self.bn, width)
        )
        return f"{source}.load([k // {self.bk} * {self.bn}, 0])", self._carried((self.bm, width))

    def _attend(self) -> None:
        p, peak, total = self.p, self._carried((self.bm,), "-100"), self._carried((self.bm,))
        scores = p.let("scores", f"{self._scores()} * 0.25")
        if p.chance(0.3):
            visible = (
                f"(m + tl.arange(0, {self.bm}))[:, None] >= k + tl.arange(0, {self.bn})[None, :]"
            )
            scores = p.let("scores", f"tl.where({visible}, {scores}, -100.0)")
        new_peak = p.let("peak", f"tl.maximum({peak}, tl.max({scores}, 1))")
        weights = p.let("weights", f"tl.exp2({scores} - {new_peak}[:, None])")
        decay = p.let("decay", f"tl.exp2({peak} - {new_peak})")
        values, acc = self._values()
        p.line(f"{total} = {total} * {decay} + tl.sum({weights}, 1)")
        p.line(f"{acc} = tl.dot({weights}.to(tl.float16), {values}, {acc} * {decay}[:, None])")
        p.line(f"{peak} = {new_peak}")

    def _chain(self) -> None:
        hidden = self.p.let("hidden", f"tl.clamp({self._scores()}, 0.0, 3.0).to(tl.float16)")
        values, acc = self._values()
        self.p.line(f"{acc} = tl.dot({hidden}, {values}, {acc})")

    def _row_sums(self) -> None:
        axis = self.p.pick(0, 1)
        total = self._carried(((self.bk, self.bm)[axis],))
        self.p.line(f"{total} += tl.sum({self._left()}.to(tl.float32), {axis})")

    def _map(self) -> None:
        self._write_each_trip(f"{self._left()}.to(tl.float32) * 3.0 + 1.0", (self.bm, self.bk))

    def _feedback(self) -> None:
        """Each trip reads what the one before wrote."""
        p, size = self.p, 2048
        state = p.output(self.kernel.tiles * (self.trips + 1) * size)
        at = p.let(
            "at",
            f"{state} + (t * {self.trips + 1} + k // {self.bk}) * {size} + tl.arange(0, {size})",
        )
        p.line(f"tl.store({at} + {size}, tl.load({at}) + 1.0)")
