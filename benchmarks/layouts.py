"""Builds and compares pairs of layouts that neither side has seen: layoutc against Triton's wheel.

    python -m benchmarks.layouts

Each pair is asked once, and every cache is emptied between rounds. Needs Triton, and no GPU.
"""

from __future__ import annotations

import argparse
import gc
import platform
import random
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields
from itertools import product
from typing import Any

import triton
from triton._C.libtriton import gluon_ir, ir

import layoutc
from layoutc.layouts import Blocked, Encoding, NvmmaShared, SharedLinear, SwizzledShared
from layoutc.layouts.encoding import forget_layouts

VERSION = triton.__version__
Question = tuple[Encoding, Encoding, list[int]]
Maker = tuple[Callable[..., Any], tuple[Any, ...]]
"""A class and its arguments, so that building the object is part of what is timed."""


def _powers(low: int, high: int) -> list[int]:
    return [1 << bit for bit in range(low, high + 1)]


def _tiles() -> Iterator[tuple[NvmmaShared, list[int]]]:
    choices = product((32, 64, 128), (False, True), (8, 16, 32), _powers(3, 9), _powers(0, 3))
    for swizzle, transposed, bits, rows, boxes in choices:
        shape = [rows, 8 * swizzle // bits * boxes]
        yield NvmmaShared(swizzle, transposed, bits), shape[::-1] if transposed else shape


def nvmma_and_swizzled() -> Iterator[Question]:
    for nvmma, shape in _tiles():
        phases, order = (128 // nvmma.swizzle, nvmma.swizzle // 16), (1, 0)
        order = order[::-1] if nvmma.transposed else order
        yield nvmma, SwizzledShared(128 // nvmma.element_bits, *phases, order), shape


def nvmma_and_linear() -> Iterator[Question]:
    for index, (nvmma, shape) in enumerate(_tiles()):
        offset = SharedLinear.of(nvmma.layout(shape), 16).offset
        yield nvmma, SharedLinear(offset[::-1] if index % 2 else offset), shape


def two_blocked() -> Iterator[Question]:
    for own, lanes, warps, size in product(*map(_powers, (0, 0, 0, 4), (3, 5, 2, 10))):
        sizes = (1, own), (lanes, 32 // lanes), (warps, 4 // warps)
        yield Blocked(*sizes, (1, 0)), Blocked(*sizes, (0, 1)), [size, 64]


def _maker(value: Any) -> Maker:
    return type(value), tuple(getattr(value, field.name) for field in fields(value))


@dataclass(frozen=True)
class Contest:
    """Holds no encoding, so none stays interned from one round to the next."""

    objects: list[tuple[Maker, Maker, list[int]]]
    texts: list[tuple[str, str, list[int]]]
    gluon: list[tuple[Maker, Maker, list[int]]]

    @classmethod
    def of(cls, questions: Sequence[Question]) -> Contest:
        def each(convert: Callable[[Encoding], Any]) -> list[Any]:
            return [(convert(a), convert(b), shape) for a, b, shape in questions]

        return cls(each(_maker), each(str), each(lambda e: _maker(layoutc.to_gluon(e))))

    def from_objects(self) -> Iterator[bool]:
        for (a, of_a), (b, of_b), shape in self.objects:
            yield bool(layoutc.equivalent(a(*of_a), b(*of_b), shape, version=VERSION))

    def from_text(self) -> Iterator[bool]:
        for a, b, shape in self.texts:
            yield bool(layoutc.equivalent(a, b, shape, version=VERSION))

    def wheel(self, builder: Any) -> Iterator[bool]:
        for (a, of_a), (b, of_b), shape in self.gluon:
            first = builder.to_linear_layout(a(*of_a)._to_ir(builder), shape)
            second = builder.to_linear_layout(b(*of_b)._to_ir(builder), shape)
            yield _bases(first) == _bases(second)


def _bases(linear: Any) -> tuple[Any, ...]:
    if hasattr(linear, "offset_bases"):
        return linear.offset_bases, linear.block_bases
    return linear.reg_bases, linear.lane_bases, linear.warp_bases, linear.block_bases


def _round(contest: Contest) -> list[float]:
    """The microseconds of CPU time that a pair takes: from objects, from text, and in the wheel."""
    context = ir.context()
    ir.load_dialects(context)
    builder, verdicts, times = gluon_ir.GluonOpBuilder(context), [], []
    for answers in contest.from_objects(), contest.from_text(), contest.wheel(builder):
        forget_layouts()
        gc.collect()
        start = time.process_time()
        verdicts.append(list(answers))
        times.append((time.process_time() - start) * 1e6 / len(contest.texts))
    if not verdicts[0] == verdicts[1] == verdicts[2]:
        raise SystemExit("layoutc and Triton disagree on a verdict")
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=9)
    rounds = parser.parse_args().rounds
    print(f"Triton {VERSION}, Python {platform.python_version()}, {platform.machine()}")
    print(f"Microseconds of CPU time a pair, the best of {rounds} rounds.\n")
    print("| Pair | Pairs | layoutc, from objects | layoutc, from text | Triton, from objects |")
    print("|---|--:|--:|--:|--:|")
    # Triton 3.6 aborts when asked for the bases of a shared encoding.
    shared = [] if VERSION.startswith("3.6.") else [nvmma_and_swizzled, nvmma_and_linear]
    for family in *shared, two_blocked:
        questions = list(family())
        random.Random(0).shuffle(questions)
        contest = Contest.of(questions)
        del questions
        _round(contest)  # Checks the verdicts before any time counts.
        best = map(min, zip(*(_round(contest) for _ in range(rounds)), strict=True))
        cells = " | ".join(f"{microseconds:.0f}" for microseconds in best)
        print(f"| {family.__name__.replace('_', ' ')} | {len(contest.texts)} | {cells} |")


if __name__ == "__main__":
    main()
