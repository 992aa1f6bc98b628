"""Reductions, scans and maps: the ops that apply a region of scalar code to tiles."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from layoutc.dialects import arith, scf, tt
from layoutc.ir import Op, TensorType
from layoutc.sim.arithmetic import RULES
from layoutc.sim.assembly_ops import only_computes
from layoutc.sim.control import run_region
from layoutc.sim.interpreter import handles
from layoutc.sim.machine import Partition, Steps
from layoutc.sim.numbers import Array, shape_of


def _is_elementwise(op: Op) -> bool:
    if isinstance(op, tt.InlineAsm):
        return only_computes(op)
    return op.name in RULES or isinstance(op, arith.Select | scf.If)


def _takes_whole_tiles(op: Op) -> bool:
    """Whether its region can run once on arrays, taking both sides of each `scf.if`."""
    return len(op.regions[0].blocks) == 1 and all(
        (_is_elementwise(inner) or inner.next is None)
        and not any(isinstance(result.type, TensorType) for result in inner.results)
        for inner in op.walk()[1:]
    )


def _apply(partition: Partition, op: Op, arguments: Sequence[Array], at_once: bool) -> Steps:
    """The region's results at each place of some arrays of one shape."""
    shape = arguments[0].shape
    if at_once:
        results = yield from run_region(partition, op.regions[0], arguments)
        tiles = map(partition.use, results)
        return [tile if tile.shape == shape else np.broadcast_to(tile, shape) for tile in tiles]
    rows = []
    for elements in zip(*(argument.flat for argument in arguments), strict=True):
        results = yield from run_region(partition, op.regions[0], elements)
        rows.append([partition.use(result) for result in results])
    return [np.stack(column).reshape(shape) for column in zip(*rows, strict=True)]


@handles(tt.Reduce, only_computes=True)
def _reduce(partition: Partition, op: tt.Reduce) -> Steps:
    """Combines neighbours, as a tree: the function need be associative, but not commutative."""
    rows: Sequence[Array] = [np.moveaxis(partition[value], op.axis, 0) for value in op.sources]
    at_once = _takes_whole_tiles(op)
    while len(rows[0]) > 1:
        paired = len(rows[0]) // 2 * 2
        left, right = [r[:paired:2] for r in rows], [r[1:paired:2] for r in rows]
        sums = yield from _apply(partition, op, left + right, at_once)
        if paired < len(rows[0]):
            sums = [
                np.concatenate([total, row[-1:]]) for total, row in zip(sums, rows, strict=True)
            ]
        rows = sums
    return [row[0] for row in rows]


@handles(tt.Scan, only_computes=True)
def _scan(partition: Partition, op: tt.Scan) -> Steps:
    direction = -1 if op.reverse else 1
    rows = [np.moveaxis(partition[value], op.axis, 0)[::direction] for value in op.sources]
    reach, at_once = 1, _takes_whole_tiles(op)
    while reach < len(rows[0]):
        left, right = [r[:-reach] for r in rows], [r[reach:] for r in rows]
        sums = yield from _apply(partition, op, left + right, at_once)
        rows = [np.concatenate([row[:reach], total]) for row, total in zip(rows, sums, strict=True)]
        reach *= 2
    return [np.moveaxis(row[::direction], 0, op.axis) for row in rows]


@handles(tt.MapElementwise, only_computes=True)
def _map(partition: Partition, op: tt.MapElementwise) -> Steps:
    pack = op.pack
    columns = [c for value in op.operands for c in np.reshape(partition[value], (-1, pack)).T]
    mapped = yield from _apply(partition, op, columns, _takes_whole_tiles(op))
    return [
        np.stack(mapped[index * pack : (index + 1) * pack], -1).reshape(shape_of(result.type))
        for index, result in enumerate(op.results)
    ]
