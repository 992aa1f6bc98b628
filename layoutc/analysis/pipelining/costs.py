"""The cycles for which an op keeps each unit of a multiprocessor busy, and until its result is there."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum

from layoutc.analysis.dataflow import is_tensor, shape_of
from layoutc.analysis.resources.registers import held_elements, registers_of
from layoutc.analysis.sum_orders import crosses_threads
from layoutc.dialects import arith, lc, scf, tt, ttg, ttng
from layoutc.dialects.interfaces import LoadOp
from layoutc.ir import AnyValue, BufferType, Op, TensorType
from layoutc.target import (
    INSTRUCTIONS,
    SPECIAL_FUNCTIONS,
    WARP_GROUP,
    WARP_SIZE,
    Target,
    TritonVersion,
)

TensorCoreOp = ttng.WarpGroupDot | ttng.QueuedMma
_MOVES_NOTHING = arith.Constant | tt.Splat | tt.MakeRange | tt.Rearrangement | tt.Join | tt.Split


class Unit(Enum):
    TENSOR_CORE = "the tensor core"
    SPECIAL = "the special-function units"
    ARITHMETIC = "arithmetic"
    COPIES = "the copies from global memory"


Usage = Counter[Unit]


@dataclass(frozen=True)
class Costs:
    """Those of ops on so many warps."""

    target: Target
    version: TritonVersion
    warps: int

    def usage(self, ops: Iterable[Op]) -> Usage:
        total = Usage()
        for op in ops:
            total.update(self._usage(op))
        return total

    def duration(self, ops: Iterable[Op]) -> int:
        """The cycles that the warps spend on them, with no time for the tensor core."""
        ops = list(ops)
        usage, stalls = self.usage(ops), sum(map(self._stall, ops))
        pace = max(self.target.issue_interval * WARP_GROUP // max(self.warps, WARP_GROUP), 1)
        return max(usage[Unit.SPECIAL], usage[Unit.ARITHMETIC] * pace) + stalls

    def latency(self, op: Op) -> int:
        """From when it has been issued, or the tensor core is done with it, until its result is there."""
        if isinstance(op, TensorCoreOp):
            return self.target.mma_latency
        if isinstance(op, LoadOp):
            return self.target.global_latency
        return self.target.shared_latency if isinstance(op, ttg.LocalLoad | ttng.TmemLoad) else 0

    def registers(self, value: AnyValue) -> int:
        return registers_of(value, self.version) if is_tensor(value) else 1

    def copying(self, buffers: Iterable[BufferType | TensorType]) -> int:
        return sum(buffer.bytes for buffer in buffers) // self.target.copied_bytes_per_cycle

    def _stall(self, op: Op) -> int:
        if isinstance(op, lc.ChannelOp | TensorCoreOp | ttng.FenceAsyncShared):
            return self.target.synchronization_cycles
        if isinstance(op, tt.Fold | ttg.ConvertLayout) and self._exchanges(op):
            return 2 * self.target.shared_latency
        return 0

    def _usage(self, op: Op) -> Usage:
        if isinstance(op, TensorCoreOp):
            return Usage({Unit.TENSOR_CORE: self._mma_cycles(op)})
        if isinstance(op, scf.Structured):
            # Most branches are there for the rare case: an epilogue, or a mask.
            arms = [self.usage(block) for block in op.blocks]
            is_optional = isinstance(op, scf.If) and len(arms) == 1
            return Usage() if is_optional else min(arms, key=Usage.total)
        groups = max(self.warps // WARP_GROUP, 1)
        instructions = self._instructions(op) * groups
        if op.name in SPECIAL_FUNCTIONS:
            lanes = self._elements(op.results[0]) * groups * WARP_GROUP * WARP_SIZE
            special = lanes // self.target.exponentials_per_cycle
            return Usage({Unit.ARITHMETIC: instructions, Unit.SPECIAL: special})
        return Usage({Unit.ARITHMETIC: instructions})

    def _mma_cycles(self, op: TensorCoreOp) -> int:
        """Its operands must also come out of shared memory in that time."""
        total = op.result if isinstance(op, ttng.WarpGroupDot) else op.accumulator
        rows, columns = shape_of(total)
        depth_bits = op.a.type.size * op.a.type.element.bits // rows
        buffers = (v.type for v in (op.a, op.b) if isinstance(v.type, BufferType))
        read = sum(buffer.bytes for buffer in buffers if not buffer.in_tensor_memory)
        return max(
            rows * columns * depth_bits // self.target.wgmma_bits_per_cycle,
            read // self.target.shared_bytes_per_cycle,
        )

    def _instructions(self, op: Op) -> int:
        """Those of one thread."""
        if isinstance(op, ttg.ConvertLayout):
            return 2 * registers_of(op.result, self.version) * self._exchanges(op)
        if isinstance(op, _MOVES_NOTHING | ttg.View | lc.ChannelOp) or _is_fused(op):
            return 0
        if isinstance(op, arith.Elementwise):
            # Narrow elements are worked on in pairs or fours.
            registers = max(map(self.registers, (*op.operands, *op.results)))
            return registers * INSTRUCTIONS.get(op.name, 1)
        if isinstance(op, tt.Fold):
            return sum(map(self._elements, op.operands))
        moved = (v for v in (*op.results, *op.operands[:1]) if is_tensor(v))
        return max((registers_of(value, self.version) // 2 for value in moved), default=1)

    def _elements(self, value: AnyValue) -> int:
        return held_elements(value.type, self.version) if isinstance(value.type, TensorType) else 1

    def _exchanges(self, op: tt.Fold | ttg.ConvertLayout) -> bool:
        """Whether elements go from one thread to another."""
        if isinstance(op, tt.Fold):
            return crosses_threads(op, self.version)
        before, after = (value.type.layout(self.version) for value in (op.source, op.result))
        return any(before[holder] != after[holder] for holder in ("lane", "warp"))


def _is_fused(op: Op) -> bool:
    users = op.results[0].uses if isinstance(op, arith.MulF) else ()
    return any(isinstance(user, arith.AddF | arith.SubF) for user in users)
