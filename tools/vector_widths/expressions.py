"""Draws kernels of stores with random addresses and masks, and computes their values with NumPy."""

from __future__ import annotations

import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.int64]
WIDEST = 8
_LAUNCHES = 48
_HEADER = """
#tile = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [1, 1], order = [1, 0]}>
#turned = #ttg.blocked<{sizePerThread = [8, 1], threadsPerWarp = [8, 4], warpsPerCTA = [1, 1], order = [0, 1]}>
#flat = #ttg.blocked<{sizePerThread = [8], threadsPerWarp = [32], warpsPerCTA = [1], order = [0]}>
module attributes {"ttg.num-warps" = 1 : i32, ttg.target = "cuda:90", "ttg.threads-per-warp" = 32 : i32} {
tt.func public @f(%out: !tt.ptr<f16> {tt.divisibility = 16 : i32}, %table: !tt.ptr<i32>,
    %aligned: i32 {tt.divisibility = 16 : i32}, %size: i32 {tt.divisibility = 16 : i32}, %any: i32,
    %trips: i32, %shift: i32 {tt.divisibility = 16 : i32}) {
%pid = tt.get_program_id x : i32
"""  # noqa: E501


class Space(NamedTuple):
    shape: tuple[int, ...]
    layout: str

    def of(self, element: str) -> str:
        sizes = "".join(f"{size}x" for size in self.shape)
        return f"tensor<{sizes}{element}, {self.layout}>" if self.shape else element


SCALAR, FLAT = Space((), ""), Space((256,), "#flat")
TILE, TURNED = Space((4, 64), "#tile"), Space((64, 4), "#turned")


class Index(NamedTuple):
    name: str
    values: Numbers
    """The first axis goes over the launches."""


class Probe(NamedTuple):
    """One store of the kernel: the offsets of its elements, and its mask."""

    offsets: Numbers
    mask: Numbers

    def bears(self, width: int) -> bool:
        """Whether each aligned group of so many elements is adjacent, aligned and masked alike."""
        groups, live = self.offsets.reshape(-1, width), self.mask.reshape(-1, width)
        is_adjacent = (groups == groups[:, :1] + np.arange(width)).all()
        return bool(
            is_adjacent and not (groups[:, 0] % width).any() and (live == live[:, :1]).all()
        )


@dataclass(frozen=True)
class Drawn:
    text: str
    probes: list[Probe]
    """Each store writes its place in this list."""


def _wrapped(numbers: Numbers, bits: int = 32) -> Numbers:
    return numbers.astype(f"int{bits}").astype(np.int64)


def _unsigned(numbers: Numbers) -> Numbers:
    return numbers & 0xFFFF_FFFF


_Operator = Callable[[Numbers, Numbers], Any]
_BINARY: dict[str, _Operator] = {
    "addi": np.add,
    "subi": np.subtract,
    "muli": np.multiply,
    "minsi": np.minimum,
    "maxsi": np.maximum,
    "minui": lambda a, b: np.minimum(_unsigned(a), _unsigned(b)),
    "andi": np.bitwise_and,
    "ori": np.bitwise_or,
    "xori": np.bitwise_xor,
}
_DIVISIONS: dict[str, _Operator] = {
    "divsi": lambda a, b: (a - np.fmod(a, b)) // b,
    "remsi": np.fmod,
    "divui": lambda a, b: _unsigned(a) // b,
    "remui": lambda a, b: _unsigned(a) % b,
}
_SHIFTS: dict[str, _Operator] = {
    "shli": np.left_shift,
    "shrsi": np.right_shift,
    "shrui": lambda a, b: _unsigned(a) >> b,
}
_RELATIONS: dict[str, _Operator] = {
    "slt": np.less,
    "sle": np.less_equal,
    "sgt": np.greater,
    "sge": np.greater_equal,
    "ult": lambda a, b: _unsigned(a) < _unsigned(b),
    "eq": np.equal,
}


def draw(seed: int, stores: int = 24, negative_remainders: bool = False) -> Drawn:
    """Indices go below zero and wrap round. Only on request is a remainder taken of such a one."""
    writer = _Writer(seed, negative_remainders)
    probes = [writer.store(number) for number in range(stores)]
    return Drawn(_HEADER + "\n".join(writer.lines) + "\ntt.return\n}\n}\n", probes)


class _Writer:
    def __init__(self, seed: int, negative_remainders: bool) -> None:
        self.lines: list[str] = []
        self._random, self._negative_remainders = random.Random(seed), negative_remainders
        draws = np.random.default_rng(seed)
        extremes = [2**31 - 16, -(2**31)]
        choices = {
            "aligned": [*range(-64, 80, 16), *extremes],
            "size": range(16, 400, 16),
            "shift": range(-400, 400, 16),
            "any": [*range(-20, 70), *range(2**31 - 9, 2**31)],
            "trips": range(4),
            "pid": range(9),
        }
        self._arguments = {
            name: Index(f"%{name}", draws.choice(list(among), _LAUNCHES))
            for name, among in choices.items()
        }

    def store(self, number: int) -> Probe:
        space, pick = self._random.choice([TILE, TILE, FLAT]), self._random.choice
        pointers = space.of("!tt.ptr<f16>")
        address = self._name(f"tt.splat %out : !tt.ptr<f16> -> {pointers}")
        parts = pick([[self._counting], [self._counting, self._fixed]])
        total = self._constant(space, 0).values
        for part in parts:
            (name, values), element = part(space, 3), pick(["i32", "i32", "i64"])
            if element == "i64":
                name = self._name(f"arith.extsi {name} : {space.of('i32')} to {space.of('i64')}")
            address = self._name(f"tt.addptr {address}, {name} : {pointers}, {space.of(element)}")
            total = total + values
        stored = self._name(f"arith.constant dense<{number}.0> : {space.of('f16')}")
        mask = self._mask(space, 2) if pick([True, False]) else None
        self.lines.append(
            f"tt.store {address}, {stored}{f', {mask.name}' if mask else ''} : {pointers}"
        )
        return Probe(total, mask.values if mask else np.ones_like(total))

    def _name(self, text: str) -> str:
        self.lines.append(f"%v{len(self.lines)} = {text}")
        return f"%v{len(self.lines) - 1}"

    def _spread(self, space: Space, values: Numbers) -> Numbers:
        return np.broadcast_to(values, (_LAUNCHES, *space.shape))

    def _constant(self, space: Space, number: int) -> Index:
        literal = f"dense<{number}>" if space.shape else number
        name = self._name(f"arith.constant {literal} : {space.of('i32')}")
        return Index(name, self._spread(space, np.array(number)))

    def _splat(self, space: Space, scalar: Index) -> Index:
        if not space.shape:
            return scalar
        name = self._name(f"tt.splat {scalar.name} : i32 -> {space.of('i32')}")
        return Index(name, self._spread(space, scalar.values.reshape(-1, *[1] * len(space.shape))))

    def _range(self, space: Space) -> Index:
        size, start = space.shape[0], self._random.choice([0, 0, 0, 4, 64])
        bounds = f"{{start = {start} : i32, end = {start + size} : i32}}"
        name = self._name(f"tt.make_range {bounds} : {space.of('i32')}")
        return Index(name, self._spread(space, np.arange(size) + start))

    def _broadcast(self, space: Space, axis: int, part: Callable[[Space], Index]) -> Index:
        """From a part that lies along the axis."""
        new = 1 - axis
        line = Space((space.shape[axis],), f"#ttg.slice<{{dim = {new}, parent = {space.layout}}}>")
        thin = Space(tuple(1 if a == new else n for a, n in enumerate(space.shape)), space.layout)
        name, values = part(line)
        types = f"{line.of('i32')} -> {thin.of('i32')}"
        name = self._name(f"tt.expand_dims {name} {{axis = {new} : i32}} : {types}")
        name = self._name(f"tt.broadcast {name} : {thin.of('i32')} -> {space.of('i32')}")
        return Index(name, self._spread(space, np.expand_dims(values, new + 1)))

    def _binary(self, space: Space, name: str, lhs: Index, rhs: Index) -> Index:
        values = _wrapped((_BINARY | _DIVISIONS | _SHIFTS)[name](lhs.values, rhs.values))
        return Index(self._name(f"arith.{name} {lhs.name}, {rhs.name} : {space.of('i32')}"), values)

    def _counting(self, space: Space, depth: int) -> Index:
        """An index that is likely to count up along the longest axis."""
        if depth and self._random.random() < 0.8:
            if self._random.random() < 0.35:
                name = self._random.choice(["addi", "addi", "subi"])
                lhs, rhs = self._counting(space, depth - 1), self._fixed(space, depth - 1)
                return self._binary(space, name, lhs, rhs)
            return self._changed(space, depth, self._counting)
        if len(space.shape) == 2:
            axis = space.shape.index(64)
            return self._broadcast(space, axis, lambda line: self._counting(line, depth))
        return self._range(space)

    def _fixed(self, space: Space, depth: int) -> Index:
        """An index that is likely to be aligned, and the same for neighbours along that axis."""
        kind, pick = self._random.randrange(8 if depth else 3), self._random.choice
        if kind == 0:
            return self._constant(space, pick([0, 1, 2, 4, 8, 8, 16, 24, 32, -8, -16, 2**30]))
        if kind < 3:
            name = pick(["aligned", "aligned", "aligned", "shift", "shift", "any"])
            return self._splat(space, self._arguments[name])
        if kind == 3 or (kind == 4 and not space.shape):
            return self._changed(space, depth, self._fixed)
        if kind == 4:
            rows = self._divided(space, self._counting(space, depth - 1), pick(["divsi", "divui"]))
        elif kind == 5 and len(space.shape) == 2:
            axis = space.shape.index(4)
            rows = self._broadcast(space, axis, lambda line: self._counting(line, depth - 1))
        elif kind == 6:
            return self._splat(space, self._changed(SCALAR, depth, self._fixed))
        else:
            rows = self._splat(space, self._arguments["pid"])
        return self._binary(space, "muli", rows, self._fixed(space, depth - 1))

    def _divided(self, space: Space, index: Index, name: str) -> Index:
        if name == "remsi" and (index.values < 0).any() and not self._negative_remainders:
            name = "remui"
        if self._random.random() < 0.3:
            return self._binary(space, name, index, self._splat(space, self._arguments["size"]))
        number = self._random.choice([2, 4, 8, 16, 24, 32, 66])
        return self._binary(space, name, index, self._constant(space, number))

    def _changed(self, space: Space, depth: int, kind: Callable[[Space, int], Index]) -> Index:
        """One more op on top of an index of the given kind."""
        pick, type_ = self._random.choice, space.of("i32")
        how = pick("binary divide divide shift select cast hint hint load loop branch move".split())
        if how == "move" and space in (TILE, FLAT):
            return self._moved(space, lambda other: kind(other, depth - 1))
        index = kind(space, depth - 1)
        if how == "divide":
            return self._divided(space, index, pick([*_DIVISIONS, "remsi", "remsi"]))
        if how == "shift":
            return self._binary(
                space, pick(list(_SHIFTS)), index, self._constant(space, pick([1, 2, 3]))
            )
        if how == "select":
            mask, other = self._mask(space, depth - 1), kind(space, depth - 1)
            types = f"{space.of('i1')}, {type_}" if space.shape else type_
            name = self._name(f"arith.select {mask.name}, {index.name}, {other.name} : {types}")
            return Index(name, np.where(mask.values, index.values, other.values))
        if how == "cast":
            bits, extension = pick([8, 16]), pick(["extsi", "extui"])
            name = self._name(f"arith.trunci {index.name} : {type_} to {space.of(f'i{bits}')}")
            name = self._name(f"arith.{extension} {name} : {space.of(f'i{bits}')} to {type_}")
            values = _wrapped(index.values, bits)
            return Index(name, values if extension == "extsi" else values % 2**bits)
        if how in ("hint", "load"):
            index = self._loaded(space, index) if how == "load" else index
            return self._hinted(space, index)
        if how == "loop":
            return self._looped(space, index, depth)
        if how == "branch":
            test, other = self._mask(SCALAR, 0), kind(space, depth - 1)
            arms = [f"{{ scf.yield {arm.name} : {type_} }}" for arm in (index, other)]
            name = self._name(f"scf.if {test.name} -> ({type_}) {arms[0]} else {arms[1]}")
            taken = test.values.reshape(-1, *[1] * len(space.shape))
            return Index(name, np.where(taken, index.values, other.values))
        return self._binary(
            space, pick(list(_BINARY)), index, pick([kind, self._fixed])(space, depth - 1)
        )

    def _moved(self, space: Space, part: Callable[[Space], Index]) -> Index:
        source = TILE if space == FLAT else self._random.choice([FLAT, TURNED])
        (name, values), types = part(source), f"{source.of('i32')} -> {space.of('i32')}"
        if source == TURNED:
            name = self._name(f"tt.trans {name} {{order = array<i32: 1, 0>}} : {types}")
            return Index(name, values.swapaxes(1, 2))
        return Index(self._name(f"tt.reshape {name} : {types}"), values.reshape(-1, *space.shape))

    def _loaded(self, space: Space, index: Index) -> Index:
        """From a table that counts up, or holds multiples."""
        pointers, name = space.of("!tt.ptr<i32>"), "%table"
        if space.shape:
            name = self._name(f"tt.splat %table : !tt.ptr<i32> -> {pointers}")
        name = self._name(f"tt.addptr {name}, {index.name} : {pointers}, {space.of('i32')}")
        values = (index.values % 1024 - 512) * self._random.choice([1, 8])
        return Index(self._name(f"tt.load {name} : {pointers}"), values)

    def _hinted(self, space: Space, index: Index) -> Index:
        """Puts hints that are true on the op that was written last, if that gives the index."""
        line, values = self.lines[-1], index.values
        if not line.startswith(f"{index.name} =") or "{" in line or "constant" in line:
            return index
        axis = space.shape.index(max(space.shape)) if space.shape else 0
        along = np.moveaxis(values, axis + 1, -1) if space.shape else values[:, None]

        def longest(step: int) -> int:
            sizes = (size for size in (32, 16, 8, 4, 2, 1) if size <= along.shape[-1])
            groups = ((size, along.reshape(-1, size)) for size in sizes)
            return next(n for n, g in groups if (g == g[:, :1] + step * np.arange(n)).all())

        hints = self._random.choice([{}, {"contiguity": longest(1)}, {"constancy": longest(0)}])
        starts = along.reshape(-1, hints.get("contiguity", 1))[:, 0]
        hints["divisibility"] = int(np.gcd.reduce(starts, initial=64))
        rank, written = max(len(space.shape), 1), []
        for key, number in hints.items():
            if number == 1 and self._random.random() < 0.9:  # It would only blind Triton.
                continue
            numbers = [number if each == axis else 1 for each in range(rank)]
            written.append(f"tt.{key} = dense<{numbers}> : tensor<{rank}xi32>")
        self.lines[-1] = line.replace(" : ", f" {{{', '.join(written)}}} : ", 1)
        return index

    def _looped(self, space: Space, index: Index, depth: int) -> Index:
        """Each trip combines it with the counter, or with something else."""
        type_, pick = space.of("i32"), self._random.choice
        name, stride = pick(["addi", "addi", "subi", "maxsi", "xori"]), pick([1, 4, 16])
        lower, step = self._constant(SCALAR, 0), self._constant(SCALAR, stride)
        upper = self._binary(SCALAR, "muli", self._arguments["trips"], step)
        other = self._fixed(space, depth - 1) if pick([True, False]) else None
        counter, carried = f"%i{len(self.lines)}", f"%c{len(self.lines)}"
        head = f"scf.for {counter} = {lower.name} to {upper.name} step {step.name}"
        result = self._name(f"{head} iter_args({carried} = {index.name}) -> ({type_}) : i32 {{")
        term = other or self._splat(space, Index(counter, step.values))
        following = self._binary(space, name, Index(carried, index.values), term)
        self.lines.append(f"scf.yield {following.name} : {type_} }}")
        values, trips = index.values, self._splat_values(space, "trips")
        for trip in range(trips.max()):
            later = _wrapped(
                _BINARY[name](values, other.values if other else np.array(trip * stride))
            )
            values = np.where(trip < trips, later, values)
        return Index(result, values)

    def _splat_values(self, space: Space, argument: str) -> Numbers:
        return self._arguments[argument].values.reshape(-1, *[1] * len(space.shape))

    def _mask(self, space: Space, depth: int) -> Index:
        pick = self._random.choice
        if depth and self._random.random() < 0.3:
            name = pick(["andi", "andi", "ori", "xori"])
            lhs, rhs = self._mask(space, depth - 1), self._mask(space, depth - 1)
            text = f"arith.{name} {lhs.name}, {rhs.name} : {space.of('i1')}"
            return Index(self._name(text), _BINARY[name](lhs.values, rhs.values))
        first = pick([self._counting, self._counting, self._fixed]) if space.shape else self._fixed
        sides, relation = [first(space, depth), self._fixed(space, depth)], pick(list(_RELATIONS))
        lhs, rhs = sides[:: -1 if relation in ("sgt", "sle") and pick([True, True, False]) else 1]
        name = self._name(f"arith.cmpi {relation}, {lhs.name}, {rhs.name} : {space.of('i32')}")
        return Index(name, _RELATIONS[relation](lhs.values, rhs.values).astype(np.int64))
