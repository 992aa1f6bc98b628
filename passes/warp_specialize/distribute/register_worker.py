"""The one worker that takes the roles `rescale` and `epilogue`, and how its small inputs reach it.

One is enough. Both roles work on the same accumulator, so the next tile's first rescaling would
wait for the epilogue's load anyway, and a second worker's registers would be the softmax's loss.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from layoutc.dialects import lc, scf, ttg, ttng
from layoutc.ir import AnyValue, Block, BufferType, Builder, Effects, Op, Type
from layoutc.layouts import TensorMemory
from layoutc.rewrite.code_motion import hoist_after
from layoutc.rewrite.relayout import lay_out_anew, pins_layouts
from layoutc.target import WARP_GROUP, WARP_SIZE

from ..kernel import Kernel
from ..plan_specialization.register_jobs import Job, RegisterJobs, is_small
from ..plan_specialization.roles import WorkerOps


@dataclass
class RegisterWorker:
    name: str = ""
    ops: list[Op] = field(default_factory=list)
    spreads: set[Op] = field(default_factory=set)
    """As in `Job`."""

    @classmethod
    def of(cls, kernel: Kernel, scope: lc.Scope, roles: Sequence[str]) -> RegisterWorker:
        """For those of the roles that have work. The ops that make its inputs may be moved."""
        if not roles:
            return cls()
        found = RegisterJobs(scope, kernel.analyses.get(WorkerOps, scope))
        jobs: dict[str, Job] = {}
        for role in roles:
            if (job := found.by_role.get(role)) is None:
                message = f"there is no '{role}' worker, since it would have no work"
                kernel.remarks.missed(scope, message)
            elif job.obstacle:
                message = f"there is no '{role}' worker: {job.obstacle.reason}"
                kernel.remarks.declined(job.obstacle.op, message)
            else:
                jobs[role] = job
        ops = [op for job in jobs.values() for op in job.ops]
        spreads = {op for job in jobs.values() for op in job.spreads}
        readers = spreads.union(ops)
        for value in dict.fromkeys(value for job in jobs.values() for value in job.inputs):
            if value.op is None or isinstance(value.op, scf.Structured):
                _give_maker(value, [user for user in value.uses if user in readers])
            else:
                _make_early(value.op)
        kernel.analyses.invalidate(scope)
        return cls("+".join(jobs), ops + found.fillings(ops), spreads)


def fit_to_lanes(kernel: Kernel, worker: Block) -> int:
    """Puts the worker on four warps, if each of its accumulators' rows is a lane of tensor memory.

    Other tiles keep the layouts that Triton chose, and so the kernel's warps. Returns the warps.
    """
    ops = worker.collect([])
    accesses = (op for op in ops if isinstance(op, ttng.TmemLoad | ttng.TmemStore))
    buffers = (buffer.type for op in accesses for buffer, _ in op.accesses())
    if kernel.warps == WARP_GROUP or pins_layouts(ops) or not all(map(has_a_row_a_lane, buffers)):
        return kernel.warps
    lay_out_anew(ops, WARP_GROUP, kernel.version)
    return WARP_GROUP


def has_a_row_a_lane(buffer: Type) -> bool:
    if not isinstance(buffer, BufferType) or not isinstance(buffer.encoding, TensorMemory):
        return False
    return buffer.shape[0] == buffer.encoding.block_m == WARP_GROUP * WARP_SIZE


def _give_maker(value: AnyValue, readers: list[Op]) -> None:
    """A channel starts at the op that makes a value. A loop's result would cross in every trip."""
    place = Builder.after(value.op) if value.op else Builder.at_start(value.block)
    same = place.value(ttg.ConvertLayout, value.type, source=value, name=value.name)
    value.replace_uses(same, readers)


def _make_early(op: Op) -> None:
    """Lifts small arithmetic over the work on whole tiles, which the worker then runs beside."""
    if not _is_cheap(op):
        return
    needed, anchor = set(op.operands), op.previous
    while anchor and anchor.previous and not isinstance(anchor, scf.Structured | scf.While):
        if not needed.isdisjoint(anchor.results):
            if not _is_cheap(anchor):
                break
            needed.update(anchor.operands)
        anchor = anchor.previous
    if anchor:
        hoist_after(op, anchor)


def _is_cheap(op: Op) -> bool:
    is_pure = op.effects is Effects.NONE and not op.regions
    return is_pure and all(map(is_small, (*op.operands, *op.results)))
