"""Writes a product or an attention kernel whose every access is spelled at random."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext

import numpy as np

from tools.generator.pointers.accesses import Stream, store
from tools.generator.pointers.indices import Axis, new_axis, spread
from tools.generator.pointers.matrix import Matrix
from tools.generator.pointers.program import BATCHES, PointerProgram, Rng

_ROW_TILES = 2


class _Kernel:
    """Tile `t` belongs to batch `b`, and starts at row `m` and column `n` of its result."""

    def __init__(self, program: PointerProgram, column_tiles: int) -> None:
        p = self.p = program
        self.bm, self.bn = p.pick(64, 64, 128), p.pick(32, 32, 64, 64, 64, 64, 128)
        p.num_warps = 4 if self.bm == 64 else 8 if self.bn == 128 else p.pick(4, 4, 8)
        p.num_stages = p.pick(1, 2, 3, 3, 4)
        self.column_tiles, self.batches = column_tiles, p.pick(1, 2, 2, BATCHES)
        self.is_persistent = p.chance(0.15)
        self.first_row = ""
        with self._over_tiles():
            self.rows = self._rows()
            guard: AbstractContextManager[None] = nullcontext()
            if self.is_persistent and p.chance(0.3):
                guard = p.block(f"if m < {self.rows.bound}:")
            elif not self.is_persistent and p.chance(0.3):
                with p.block(f"if m >= {self.rows.bound}:"):
                    p.line("return")
            with guard:
                self._tile()
        p.pad_parameters()

    def _tile(self) -> None:
        raise NotImplementedError

    @contextmanager
    def _over_tiles(self) -> Iterator[None]:
        p, each = self.p, _ROW_TILES * self.column_tiles
        loop: AbstractContextManager[None] = nullcontext()
        if self.is_persistent:
            p.grid, tiles = (p.pick(1, 2, 3),), p.integer("tiles", lambda rng: each * self.batches)
            bounds = f"tl.program_id(0), {tiles}, tl.num_programs(0)"
            hints = p.mark(p.chance(0.5)) + ", flatten=True" * p.chance(0.25)
            loop = p.block(f"for t in tl.range({bounds}, {hints}):")
        else:
            p.grid = each, self.batches
            p.line(f"t = tl.program_id(1) * {each} + tl.program_id(0)")
        with loop:
            p.line(f"b = t // {each}" if self.is_persistent else "b = tl.program_id(1)")
            tile = f"t % {each}" if self.is_persistent else "tl.program_id(0)"
            p.line(f"m, n = {tile} % {_ROW_TILES} * {self.bm}, {tile} // {_ROW_TILES} * {self.bn}")
            yield

    def _multiple(self, probability: float) -> int:
        """For the bound of an axis that is likely to be the contiguous one."""
        return self.p.pick(1, 1, 8) if self.p.dares(probability) else 16

    def _rows(self) -> Axis:
        p = self.p
        if p.chance(0.7):
            return new_axis(p, "M", "m", self.bm, _ROW_TILES, p.pick(1, 1, 16))
        self.first_row, axis = self._sequence("m", self.bm, _ROW_TILES)
        return axis

    def _sequence(self, start: str, size: int, tiles: int) -> tuple[str, Axis]:
        """One of several that follow each other with no gap: its first row, and its rows."""
        p, length = self.p, self.p.length(size * tiles, size, 1)

        def starts(rng: Rng) -> object:
            return np.cumsum([0, *(length(rng) for _ in range(BATCHES))])

        table = p.table("starts", starts)
        first = p.let("first", f"tl.load({table} + b)")
        bound = p.let("length", f"tl.load({table} + b + 1) - {first}")
        return first, Axis(start, size, bound, size * tiles, 1)

    @contextmanager
    def _loop(
        self, start: str, end: str, step: int, streams: Sequence[Stream], stages: int = 0
    ) -> Iterator[None]:
        """Its variable `k` goes from `start` to `end`, and `trip` counts from 0."""
        p = self.p
        stages = stages or (p.pick(1, 1, 2, 4) if p.chance(0.2) else 0)
        hints = p.mark() + f", num_stages={stages}" * bool(stages)
        if p.chance(0.4):
            header = f"for trip in tl.range(0, tl.cdiv({end} - {start}, {step}), {hints}):"
            first = f"k = {start} + trip * {step}"
        else:
            header = f"for k in tl.range({start}, {end}, {step}, {hints}):"
            first = f"trip = (k - {start}) // {step}"
        with p.block(header):
            p.line(first)
            yield
            for stream in streams:
                stream.advance()

    def _write(self, value: str, columns: Axis, type_: str) -> None:
        p, axes = self.p, (self.rows, columns)
        out = Matrix(p, type_, axes, is_written=True, first_row=self.first_row)
        if p.chance(0.15):
            value = f"{value} + {Stream(Matrix(p, 'tl.float16', axes), axes).load()}.to(tl.float32)"
        store(out, axes, value)
        if p.chance(0.15):  # Every row counts, whatever the store's mask hides.
            self._write_vector(f"tl.sum({value}, 0)", columns.size)

    def _write_vector(self, value: str, size: int) -> None:
        p = self.p
        p.outputs.append(p.data("out", np.float32))
        p.line(f"tl.store({p.outputs[-1]} + t * {size} + tl.arange(0, {size}), {value})")


class _Operand:
    """The tiles of a new matrix for a dot, which the kernel may load transposed, or as integers."""

    def __init__(
        self,
        p: PointerProgram,
        type_: str,
        axes: tuple[Axis, Axis],
        moving: int | None,
        inner: int | None = None,
        first_row: str = "",
        is_flipped: bool = False,
    ) -> None:
        """`axes`, `moving` and `inner` are as it is loaded."""
        stored = "tl.int8" if type_ == "tl.float16" and p.chance(0.04) else type_
        self.view = f".to({type_})" * (stored != type_) + ".T" * is_flipped
        self.stream = Stream(Matrix(p, stored, axes, inner, False, first_row), axes, moving)

    def load(self, start: str = "") -> str:
        return self.stream.load(start) + self.view


class PointerProduct(_Kernel):
    def __init__(self, program: PointerProgram) -> None:
        super().__init__(program, program.pick(1, 2))

    def _tile(self) -> None:
        p = self.p
        self.type = p.pick(*["tl.float16"] * 5, "tl.bfloat16", "tl.float8e4nv", "tl.float32")
        self.bk = 32 if self.type == "tl.float32" else p.pick(32, 64)
        self.columns = new_axis(p, "N", "n", self.bn, self.column_tiles, self._multiple(0.2))
        depth = new_axis(p, "K", "0", self.bk, p.pick(3, 5), self._multiple(0.12))
        p.line(f"acc = tl.zeros(({self.bm}, {self.bn}), tl.float32)")
        operands, start = self._operands(depth), "0"
        if p.chance(0.25):
            start = p.let("whole", f"{depth.bound} // {2 * self.bk} * {self.bk}")
            self._multiply(operands, depth, "0", start)
            operands = operands if p.chance(0.7) else self._operands(depth.at(start))
        self._multiply(operands, depth, start, depth.bound)
        self._write("acc", self.columns, p.pick("tl.float16", "tl.float16", "tl.float32"))

    def _operands(self, depth: Axis) -> tuple[_Operand, _Operand]:
        p = self.p
        # wgmma transposes only 16-bit numbers.
        along_k = "16" not in self.type and not p.dares(0.2)
        left = _Operand(p, self.type, (self.rows, depth), 1, 1 if along_k else None, self.first_row)
        if p.chance(0.3):
            return left, _Operand(
                p, self.type, (self.columns, depth), 1, 1 if along_k else None, is_flipped=True
            )
        return left, _Operand(p, self.type, (depth, self.columns), 0, 0 if along_k else None)

    def _multiply(self, operands: Sequence[_Operand], depth: Axis, start: str, end: str) -> None:
        p, axes = self.p, (self.rows, depth.at("k"))
        signs = p.let("signs", f"tl.zeros(({self.bm},), tl.float32)") if p.chance(0.12) else ""
        has_copy = self.column_tiles == 1 and p.chance(0.12)
        copy = Matrix(p, "tl.float16", axes, is_written=True) if has_copy else None
        streams, stages = [operand.stream for operand in operands], 0
        if (signs or copy) and p.chance(0.6):
            own = self.rows, depth.at(start)
            streams.append(Stream(Matrix(p, "tl.float16", own), own, 1))
        elif signs or copy:
            stages = 1  # Triton 3.6 refills an operand under a running dot, if threads read it too.
        with (
            self._loop(start, end, self.bk, streams, stages),
            p.block("if (trip + t) % 3 != 1:") if p.chance(0.06) else nullcontext(),
        ):
            left, right = (operand.load("k") for operand in operands)
            p.line(f"acc = tl.dot({left}, {right}, acc)")
            seen = f"{streams[2].load('k') if streams[2:] else left}.to(tl.float32)"
            if signs:  # This tells -0.0 from 0.0.
                is_negative = f"1.0 / {seen} < 0"
                p.line(f"{signs} += tl.sum(tl.where({is_negative}, 1.0, 0.0), 1)")
            if copy:
                store(copy, axes, seen)
        if signs:
            self._write_vector(signs, self.bm)


class PointerAttention(_Kernel):
    def __init__(self, program: PointerProgram) -> None:
        super().__init__(program, 1)

    def _tile(self) -> None:
        p = self.p
        self.type = p.pick("tl.float16", "tl.float16", "tl.bfloat16")
        d = 128 if self.bn < 128 and p.chance(0.12) else p.pick(32, 64, 64)
        self.head = Axis("0", d, str(d), d, 16)
        if p.chance(0.3):
            self.head = new_axis(p, "D", "0", d, 1, self._multiple(0.2))
        query = _Operand(p, self.type, (self.rows, self.head), None, 1, self.first_row)
        p.line(f"query = {query.load()}")
        # Finite, so that a row which sees no key does not become NaN.
        p.line(f"peak = tl.full(({self.bm},), -1000.0, tl.float32)")
        p.line(f"total = tl.full(({self.bm},), 1.0, tl.float32)")
        p.line(f"acc = tl.zeros(({self.bm}, {d}), tl.float32)")
        getattr(self, f"_{p.weigh(full=3, causal=2, windowed=1, two_loops=2, prefixed=1)}")()
        self._write("acc / total[:, None]", self.head, self.type)

    def _keys(self) -> tuple[str, Axis]:
        if self.p.chance(0.35):
            return self._sequence("0", self.bn, 4)
        return "", new_axis(self.p, "L", "0", self.bn, 4, self.p.pick(1, 1, 16))

    def _operands(self, first: str, keys: Axis) -> tuple[_Operand, _Operand]:
        p = self.p
        value = _Operand(p, self.type, (keys, self.head), 0, 1 if first else None, first)
        if first or p.chance(0.5):
            return _Operand(p, self.type, (keys, self.head), 0, 1, first, True), value
        return _Operand(p, self.type, (self.head, keys), 1, 0 if p.chance(0.8) else None), value

    def _full(self) -> None:
        first, keys = self._keys()
        self._attend(self._operands(first, keys), keys, keys.bound, False)

    def _causal(self, start: str = "0") -> None:
        first, keys = self._keys()
        end = self.p.let("end", f"min(m + {self.bm}, {keys.bound})")
        self._attend(self._operands(first, keys.at(start)), keys.at(start), end, True)

    def _windowed(self) -> None:
        """Its first key need not be the first of a tile."""
        back = self.p.integer("window", self.p.length(self.bm, self.bn, self.p.pick(1, 16)))
        self._causal(self.p.let("start", f"max(m - {back}, 0)"))

    def _two_loops(self) -> None:
        p, (first, keys) = self.p, self._keys()
        diagonal = p.let("diagonal", f"min(m, {keys.bound}) // {self.bn} * {self.bn}")
        operands = self._operands(first, keys)
        self._attend(operands, keys, diagonal, False)
        end = p.let("end", f"min(m + {self.bm}, {keys.bound})")
        self._attend(operands, keys.at(diagonal), end, True)

    def _prefixed(self) -> None:
        self._full()
        self._causal()

    def _attend(self, operands: Sequence[_Operand], keys: Axis, end: str, is_causal: bool) -> None:
        p, streams = self.p, [operand.stream for operand in operands]
        if has_bias := p.chance(0.12):
            axes = self.rows, keys
            other = "0.0" if p.is_tame else "float('-inf')"
            streams.append(Stream(Matrix(p, self.type, axes), axes, 1, other))
        with self._loop(keys.start, end, self.bn, streams):
            p.line(f"scores = tl.dot(query, {operands[0].load('k')}) * 0.2")
            if has_bias:
                p.line(f"scores += {streams[2].load('k')}.to(tl.float32)")
            columns = spread(keys.at("k").indices, 1)
            seen = [f"({spread(self.rows.indices, 0)} >= {columns})"] * is_causal
            seen += [f"({columns} < {keys.bound})"] * p.chance(0.6)
            if seen:
                p.line(f"scores = tl.where({' & '.join(seen)}, scores, float('-inf'))")
            p.line("higher = tl.maximum(peak, tl.max(scores, 1))")
            p.line("weights, decay = tl.exp2(scores - higher[:, None]), tl.exp2(peak - higher)")
            p.line("peak, total = higher, total * decay + tl.sum(weights, 1)")
            value = operands[1].load("k")
            p.line(f"acc = tl.dot(weights.to({self.type}), {value}, acc * decay[:, None])")
