"""The shared memory that a loop will take, before anything has allocated its buffers."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import reduce
from operator import or_

from layoutc.analysis.dataflow import underlying
from layoutc.analysis.kernel import loops_around
from layoutc.analysis.prefetchable_loads import bulk_loads, tile_loads
from layoutc.analysis.resources.accounting import Usage
from layoutc.analysis.resources.shared_memory import SharedMemory
from layoutc.dialects import scf, tt, ttg, ttng
from layoutc.dialects.interfaces import LoadOp, MmaOp
from layoutc.ir import AnyValue, BufferType, Op, TensorType, Type
from layoutc.ir.types import ShapedType
from layoutc.layouts import NvmmaShared


def ring_usage(root: Op, stages: int) -> Usage:
    """For a loop or scope that layoutc will specialize: each tile that it loads gets a ring."""
    loads = (load for load in bulk_loads(root) if loops_around(load, root.parent))
    resident = (
        v for v in operands_of(root.walk()) if isinstance(v.op, ttg.Alloc) and not root.contains(v)
    )
    rings = stages * slot_bytes(loads)
    return Usage(rings, bytes_of(resident), bookkeeping=SharedMemory.bookkeeping)


def slot_bytes(loads: Iterable[Op]) -> int:
    """Of one slot for each of these loads in loops. Loops in sequence share those of one size."""
    sizes: dict[scf.For, Counter[int]] = defaultdict(Counter)
    for load in loads:
        sizes[loops_around(load)[0]][bytes_of(load.results)] += 1
    outer = {around for loop in sizes for around in loops_around(loop)}
    shared = reduce(or_, (sizes[loop] for loop in sizes.keys() - outer), Counter[int]())
    return sum(
        sum(each.elements()) for each in (shared, *map(sizes.__getitem__, sizes.keys() & outer))
    )


def pipeline_usage(loop: scf.For, stages: int, stored: Iterable[Type] = ()) -> Usage:
    """For a loop, in TTIR or TTGIR, that Triton will pipeline, beside TMA stores of these tiles.

    A dot's operand gets a slot for each stage, and so may its scales. Whatever else is loaded leaves
    its slot for registers as its trip begins, and so needs one less.
    """
    ops = loop.walk()
    operands = operands_of(ops)
    streamed = bytes_of(filter(loop.contains, operands))
    padding = bytes_of(filter(_is_padded, operands))
    loaded = bytes_of(op.result for op in ops if isinstance(op, LoadOp))
    is_scaled = any(isinstance(op, tt.DotScaled | ttng.ScaledMma) for op in ops)
    others = max(loaded - streamed, 0) * (stages if is_scaled else stages - 1)
    rings = stages * (streamed + padding) + others
    buffers = bytes_of(operands) - streamed + staging_bytes(stored)
    return Usage(rings, buffers, bookkeeping=SharedMemory.bookkeeping)


def staging_bytes(stored: Iterable[Type]) -> int:
    """In a loop, Triton keeps one buffer for each type of tile that TMA stores."""
    return sum(tile.bytes for tile in set(stored) if isinstance(tile, ShapedType))


def operands_of(ops: Iterable[Op]) -> set[AnyValue]:
    """The factors that the dots among these ops read from shared memory. In TTIR, any may be."""
    factors = (value for op in ops if isinstance(op, MmaOp) for value in (op.a, op.b))
    return set(map(underlying, filter(_may_be_in_shared_memory, factors)))


def tile_bytes(loop: scf.For) -> int:
    """What a trip's tiles take: one slot in each of its rings."""
    return bytes_of(load.results[0] for load in tile_loads(loop))


def bytes_of(values: Iterable[AnyValue]) -> int:
    return sum(value.type.bytes for value in values if isinstance(value.type, ShapedType))


def _is_padded(operand: AnyValue) -> bool:
    """Four-bit numbers that meet wider ones take twice their room."""
    encoding = operand.type.encoding if isinstance(operand.type, BufferType) else None
    return isinstance(encoding, NvmmaShared) and encoding.fp4_padded


def _may_be_in_shared_memory(operand: AnyValue) -> bool:
    if isinstance(operand.type, BufferType):
        return not operand.type.in_tensor_memory
    return isinstance(operand.type, TensorType) and operand.type.encoding is None
