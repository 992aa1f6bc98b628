"""Which program is a program's neighbour, and who runs the two.

Programs are numbered along the axes that the kernel reads, x fastest. At a distance d, each run of 2d
numbers makes d pairs. The first programs of the grid take a pair each, or only its first member if the
conditions fail. The others take a second member that was so left over, and else return at once.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

from layoutc.analysis.slices import backward_slice
from layoutc.dialects import arith, tt
from layoutc.dialects.launch import AXES
from layoutc.heuristics import FEWEST_PAIRED
from layoutc.ir import AnyValue
from layoutc.ir.types import I32
from layoutc.rewrite.scalars import Scalar, Scalars

from ..warp_specialize.distribute.divide_rows.row_axes import Axes
from .conditions import Condition, conditions_of, is_of_second, scalars_of
from .foresight import SAMPLE_GRID, Foresight

Distance = int | AnyValue
"""So many whole axes of the grid, of which none make a distance of 1; or a scalar of the kernel."""
_SAMPLED_PAIRS = 16


class Share(NamedTuple):
    """What a program of the grid is to do."""

    ids: dict[str, AnyValue]
    has_work: AnyValue
    is_paired: AnyValue


def find_pairing(function: tt.Func, axes: Axes, foresight: Foresight) -> Pairing | None:
    """At the first distance at which most pairs of a made-up launch meet the conditions.

    An id is taken apart by dividing it, so its divisors are the distances between rows of tiles.
    """
    read = {op.axis for op in function.find(tt.ProgramId)}
    grid_axes = tuple(axis for axis in AXES if axis in read)
    conditions, differs = conditions_of(function, axes, foresight), foresight.known
    ops = (value.op for value in backward_slice(scalars_of(conditions)))
    divisions = (op.operands for op in ops if op and op.name in arith.DIVISIONS)
    divisors = [each for number, each in divisions if differs[number] and not differs[each]]
    distances: list[Distance] = [*range(len(grid_axes)), *dict.fromkeys(divisors)]
    pairings = (Pairing(grid_axes, distance, foresight, conditions) for distance in distances)
    return next(filter(Pairing.pairs_mostly, pairings), None)


@dataclass(frozen=True)
class Pairing:
    grid_axes: tuple[str, ...]
    distance: Distance
    foresight: Foresight
    conditions: list[Condition]

    def pairs_mostly(self) -> bool:
        if isinstance(distance := self.distance, int):
            apart = SAMPLE_GRID**distance
        else:
            apart = max(self.foresight.sample([distance], {}).get(distance, 1), 1)
        firsts = (pair + pair // apart * apart for pair in range(_SAMPLED_PAIRS))
        paired = sum(self._holds_in_sample(first, first + apart) for first in firsts)
        return paired >= FEWEST_PAIRED * _SAMPLED_PAIRS

    def _sample_ids(self, number: int) -> dict[str, int]:
        ids = {}
        for axis in self.grid_axes[:-1]:
            number, ids[axis] = divmod(number, SAMPLE_GRID)
        return ids | {self.grid_axes[-1]: number}

    def _holds_in_sample(self, *programs: int) -> bool:
        scalars = scalars_of(self.conditions)
        numbers = [self.foresight.sample(scalars, self._sample_ids(each)) for each in programs]
        if not all(value in each for each in numbers for value in scalars):
            return False
        for form, limit in self.conditions:
            given = {a: numbers[is_of_second(a)][a.value] for a in form.atoms if a.value}
            if abs(form.substitute(given).constant or 0) > limit:
                return False
        return True

    def share_out(self, do: Scalars, multiprocessors: int) -> Share:
        """Writes the code by which a program finds its share."""
        sizes = {axis: do.of_grid(tt.NumPrograms, axis) for axis in self.grid_axes}
        rank, total = do(0), _product(do, sizes.values())
        for axis in reversed(self.grid_axes):
            rank = rank * sizes[axis] + do.of_grid(tt.ProgramId, axis)
        if isinstance(distance := self.distance, int):
            apart = _product(do, list(sizes.values())[:distance])
        else:
            apart = do(self.foresight.compute([distance], {}, do)[distance]).at_least(1)
        runs, rest = divmod(total, apart * 2)
        pairs = runs * apart + rest.at_most(apart)
        leads = do.test(rank, "slt", pairs)
        pair = do.choose(leads, rank, _rotated(rank - pairs, total - pairs, multiprocessors))
        first = pair + pair // apart * apart
        has_second = do.test(first + apart, "slt", total)
        second = do.choose(has_second, first + apart, first)
        # With a multiprocessor for each program, pairs would leave half of them idle.
        whole_grid = _product(do, (do.of_grid(tt.NumPrograms, axis) for axis in AXES))
        tests = [has_second, do.test(multiprocessors, "slt", whole_grid)]
        tests += self._tests(do, _ids(first, sizes), _ids(second, sizes))
        is_paired = reduce(do.both, tests)
        has_work = do.test(do.choose(leads, 0, do(is_paired)), "eq", 0)
        return Share(_ids(do.choose(leads, first, second), sizes), has_work, is_paired)

    def _tests(self, do: Scalars, *programs: Mapping[str, AnyValue]) -> list[AnyValue]:
        copies = [self.foresight.compute(scalars_of(self.conditions), ids, do) for ids in programs]
        tests = []
        for form, limit in self.conditions:
            number = do(limit)
            for atoms, factor in form.terms:
                scalars = (do(copies[is_of_second(a)][a.value]) for a in atoms if a.value)
                number += _product(do, scalars) * factor
            tests.append(do.test(number, "ult", 2 * limit + 1))
        return tests


def _rotated(number: Scalar, count: Scalar, width: int) -> Scalar:
    """Permutes the numbers below `count`, by turning each full row of `width` one place further.

    Pairs fail at a fixed period, and a persistent program takes every `width`-th share.
    Without the turn, a few programs would get all the tiles that are left over.
    """
    if not width:
        return number
    do, (row, place) = number.scalars, divmod(number, width)
    turned = row * width + divmod(place + row, width)[1]
    return do.choose(do.test(count, "sge", row * width + width), turned, number)


def _product(do: Scalars, factors: Iterable[Scalar]) -> Scalar:
    return reduce(Scalar.__mul__, factors, do(1))


def _ids(number: Scalar, sizes: Mapping[str, Scalar]) -> dict[str, AnyValue]:
    *inner, outermost = sizes
    ids = {}
    for axis in inner:
        number, ids[axis] = divmod(number, sizes[axis])
    return {axis: id_.to(I32) for axis, id_ in (ids | {outermost: number}).items()}
