"""Gives every op of a scope to one or more partitions."""

from __future__ import annotations

from dataclasses import dataclass

from layoutc.analysis.dataflow import is_tensor
from layoutc.analysis.dependences import Dependences
from layoutc.analysis.effects import is_removable
from layoutc.analysis.prefetchable_loads import held_back, movable_ops, tile_loads
from layoutc.analysis.slices import forward_slice
from layoutc.dialects import lc, scf, tt, ttg, ttng
from layoutc.dialects.lc import COMPUTE, DEFAULT, LOAD, MMA
from layoutc.ir import AnyValue, Effects, Op
from layoutc.rewrite.dead_code import erase_unused

from ..partition_slices import Slice, assign
from ..step import Declined, Kernel, Step


@dataclass(frozen=True)
class Partition(Step, name="partition"):
    """Gives loads, MMAs and register work to partitions of their own, and writes ttg.partition.

    Loads that may run ahead and MMAs that run from a queue each get a worker. All other work
    stays on the kernel's own warps. A worker repeats the index arithmetic that it needs.
    """

    def rewrite(self, kernel: Kernel) -> None:
        for scope in kernel.scopes():
            _Partitioner(kernel, scope).run()


class _Partitioner:
    def __init__(self, kernel: Kernel, scope: lc.Scope) -> None:
        erase_unused(movable_ops(scope))
        self._kernel, self._scope = kernel, scope
        self._ops = movable_ops(scope)
        self._dependences = Dependences.within(scope)
        self._tiles = set(tile_loads(scope))
        self._computed = self._computed_tensors()

    def run(self) -> None:
        held = {load: self._why_held(load) for load in self._ops if load in self._tiles}
        workers: dict[str, list[Op]] = {
            MMA: [op for op in self._ops if isinstance(op, ttng.QueuedMma)],
            LOAD: [load for load, reason in held.items() if reason is None],
        }
        workers = {role: ops for role, ops in workers.items() if ops}
        for load, reason in held.items():
            if reason and LOAD not in workers:
                raise Declined(load, f"no load can run ahead: {reason}")
            if reason:
                self._kernel.remarks.missed(load, f"this load does not run ahead: {reason}")
        if not workers and (inner := self._scope.find(scf.While)):
            raise Declined(inner[0], "loads inside a while loop cannot run ahead")
        if not workers:
            raise Declined(self._scope, "it has no load of a tile that could run ahead")
        lc.set_roles(self._scope, [COMPUTE, *workers])
        self._assign(list(workers.values()))

    def _assign(self, workers: list[list[Op]]) -> None:
        taken = {op for ops in workers for op in ops}
        fixed = [op for op in self._ops if op not in taken and not self._is_repeatable(op)]
        slices = [
            Slice(self._scope, index, ops, self._is_repeatable)
            for index, ops in enumerate([fixed, *workers])
        ]
        for op in self._ops:
            if partitions := [part.partition for part in slices if op in part.ops]:
                assign(op, *partitions)
            elif op.effects is not Effects.NONE:
                assign(op, DEFAULT)

    def _why_held(self, load: Op) -> str | None:
        if not self._computed.isdisjoint(load.operands):
            return "its addresses come from what the loop computes"
        return held_back(load, self._scope, self._dependences)

    def _is_plain(self, op: Op) -> bool:
        """Whether running an op a second time gives the same result, and does nothing else."""
        if op.regions or not is_removable(op) or isinstance(op, tt.MakeDescriptor | tt.Dot):
            return False
        if isinstance(op, tt.Load):
            return op not in self._tiles and not self._dependences.obstacle(op, is_tile=False)
        return op.effects is Effects.NONE

    def _is_repeatable(self, op: Op) -> bool:
        return isinstance(op, ttg.View) or (
            self._is_plain(op) and self._computed.isdisjoint(op.operands)
        )

    def _computed_tensors(self) -> set[AnyValue]:
        """The tensors that depend on the scope's real work, which no worker can repeat."""
        work = [value for op in self._ops if not self._is_plain(op) for value in op.results]
        return set(filter(is_tensor, forward_slice(work, is_tensor)))
