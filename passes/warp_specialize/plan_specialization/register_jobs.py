"""The register work that could leave the compute partition, found by its structure.

To *rescale* is to read an accumulator from tensor memory in a loop, and write it back changed
element by element. An *epilogue* is all that is made of the accumulators once a tile's MMAs are
done. Either may take only small values from the other register work, and gives it nothing back.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from layoutc.analysis.dataflow import free_values, text_order, underlying
from layoutc.analysis.dependences import Dependences
from layoutc.analysis.effects import GlobalAccesses, global_address, orders_everything
from layoutc.analysis.kernel import loops_around
from layoutc.analysis.slices import reachable, users_through_views
from layoutc.dialects import arith, lc, scf, tt, ttng
from layoutc.dialects.lc import EPILOGUE, LOAD, MMA, RESCALE
from layoutc.ir import AnyValue, BufferType, Effects, Op, TensorType
from layoutc.rewrite.fusion import is_sum, path_to_product, readers_of
from layoutc.rewrite.relayout import depends_on_its_threads

from ..kernel import Declined

if TYPE_CHECKING:
    from .roles import WorkerOps

_WRITES = tt.Store | tt.DescriptorWrite | tt.DescriptorScatter | tt.Atomic


@dataclass
class Job:
    loops: list[scf.For]
    """Those of the MMAs into its accumulators, whose trips it would overlap."""
    ops: list[Op]
    """Those that no other partition needs."""
    spreads: list[Op] = field(default_factory=list)
    """The ops that spread a small value over a tile. Whoever needs one repeats it."""
    inputs: list[AnyValue] = field(default_factory=list)
    """The small tensors that it takes from the compute partition."""
    obstacle: Declined | None = None
    """Why no worker can take it, if none can."""


class RegisterJobs:
    def __init__(self, scope: lc.Scope, work: WorkerOps) -> None:
        self._scope, self._work, self._order = scope, work, text_order(scope)
        self._movable, self._loaded = set(work.ops), set(work.by_role[LOAD])
        self._mmas: dict[AnyValue, list[Op]] = {}
        for mma in work.by_role[MMA]:
            assert isinstance(mma, ttng.QueuedMma)
            self._mmas.setdefault(underlying(mma.accumulator), []).append(mma)
        self.by_role: dict[str, Job] = {}
        for role, ops in (RESCALE, self._rescaling()), (EPILOGUE, self._epilogue()):
            if ops:
                job = self.by_role[role] = Job(self._loops_of(ops), ops)
                job.obstacle = self._complete(job) or _broken_fusion(job) or self._broken_order(job)

    def fillings(self, ops: Iterable[Op]) -> list[Op]:
        """The stores that start these ops' accumulators off, from no value that the scope computes."""
        users = (user for buffer in _buffers_of(ops) for user in users_through_views(buffer))
        stores = (op for op in users if isinstance(op, ttng.TmemStore) and op in self._movable)
        return [op for op in stores if op.source not in self._work.computed]

    def _accesses(self, kind: type[Op]) -> list[Op]:
        """Those of accumulators, in the scope's loops."""
        ops = (op for op in self._work.ops if isinstance(op, kind))
        return [
            op for op in ops if _buffers_of([op])[0] in self._mmas and loops_around(op, self._scope)
        ]

    def _rescaling(self) -> list[Op]:
        return [op for store in self._accesses(ttng.TmemStore) for op in self._round_trip(store)]

    def _round_trip(self, store: Op) -> list[Op]:
        """The ops from a load of the accumulator to this store, if nothing else sees their tiles."""
        (buffer,) = _buffers_of([store])
        for load in (op for op in self._makers([store]) if isinstance(op, ttng.TmemLoad)):
            if underlying(load.source) is buffer and load.block is store.block:
                ops = _all_made_from(load)
                between = (op for op in ops if op not in (load, store))
                if all(isinstance(op, arith.Elementwise | tt.Rearrangement) for op in between):
                    return ops
        return []

    def _epilogue(self) -> list[Op]:
        loads = filter(self._ends_a_tile, self._accesses(ttng.TmemLoad))
        chains = (ops for ops in map(_all_made_from, loads) if all(map(self._only_leads_out, ops)))
        return list(dict.fromkeys(op for ops in chains for op in ops))

    def _ends_a_tile(self, load: Op) -> bool:
        """Whether it follows a loop of its MMAs, or in a flattened loop, stands in a later branch."""
        (buffer,) = _buffers_of([load])
        loop = loops_around(load, self._scope)[0]
        for mma in (op for op in self._mmas[buffer] if self._order[op] < self._order[load]):
            around = loops_around(mma, self._scope)
            is_guarded = isinstance(load.parent, scf.If) and not load.parent.contains(mma)
            if loop in around[1:] or (loop in around and is_guarded):
                return True
        return False

    def _only_leads_out(self, op: Op) -> bool:
        is_plain = op.effects is Effects.NONE or isinstance(op, tt.Reduce | tt.Scan | ttng.TmemLoad)
        return op in self._movable and (is_plain or isinstance(op, _WRITES))

    def _makers(self, ops: list[Op]) -> list[Op]:
        """These ops, and those that compute their whole tiles."""

        def makers(op: Op) -> list[Op]:
            tiles = (v for v in free_values(op) if self._is_computed(v) and not is_small(v))
            return [v.op for v in tiles if v.op and v.op in self._movable]

        return reachable(ops, makers)

    def _is_computed(self, value: AnyValue) -> bool:
        return value in self._work.computed and value.op not in self._loaded

    def _complete(self, job: Job) -> Declined | None:
        """Adds what its ops need: the tiles that only they use, and the small values."""
        given, reason = set(job.ops), "it needs a whole tile of the other register work"
        added = [op for op in self._makers(job.ops) if op not in given and not _spreads(op)]
        own = given.union(added)
        for op in added:
            if op.effects is not Effects.NONE or not own.issuperset(_users_of(op)):
                return Declined(op, reason)
        job.ops += added
        wanted = (value for op in job.ops for value in free_values(op))
        for value in reachable(wanted, lambda v: v.op.operands if v.op and _spreads(v.op) else ()):
            if not self._is_computed(value) or value.op in own:
                continue
            if value.op and _spreads(value.op):
                job.spreads.append(value.op)
            elif is_small(value):
                job.inputs.append(value)
            else:
                return Declined(job.ops[0], reason)
        return None

    def _loops_of(self, ops: list[Op]) -> list[scf.For]:
        mmas = (mma for buffer in _buffers_of(ops) for mma in self._mmas[buffer])
        return list(dict.fromkeys(o for mma in mmas for o in loops_around(mma, self._scope)[:1]))

    def _broken_order(self, job: Job) -> Declined | None:
        """Nothing orders the worker's effects with another partition's."""
        if foreign := next(filter(depends_on_its_threads, self._order), None):
            return Declined(foreign, f"'{foreign.name}' may depend on the threads that run it")
        dependences, own = Dependences.within(self._scope), set(job.ops)
        others = GlobalAccesses(op for op in self._order if op not in own)
        accesses = [op for op in dependences.accesses if op not in own]
        for write in filter(global_address, job.ops):
            rivals = (op for op in accesses if dependences.may_overlap(op, write))
            rival = write if orders_everything(write) else others.conflict(write)
            if rival := rival or next(rivals, None):
                return _out_of_order(rival)
        # A write waits for an earlier tile's load only in that its partition waits for the tile.
        loads = self._work.by_role[LOAD] if any(map(self._awaits_a_tile, job.ops)) else []
        writes = (
            w for op in loads for w in dependences.rivals(op) if dependences.may_follow(op, w)
        )
        return next(map(_out_of_order, writes), None)

    def _awaits_a_tile(self, op: Op) -> bool:
        if isinstance(op, ttng.TmemLoad):
            return any(self._order[m] < self._order[op] for m in self._mmas[underlying(op.source)])
        return any(value.op in self._loaded for value in op.operands)


def _out_of_order(access: Op) -> Declined:
    return Declined(access, f"this '{access.name}' must stay in order with other accesses")


def _broken_fusion(job: Job) -> Declined | None:
    own = set(job.ops)
    for value in filter(path_to_product, job.inputs):
        if fused := next((op for op in readers_of(value) if op in own and is_sum(op)), None):
            return Declined(fused, "a channel would part this sum from the product that it fuses")
    return None


def _buffers_of(ops: Iterable[Op]) -> list[AnyValue]:
    operands = (value for op in ops for value in op.operands)
    return list(dict.fromkeys(underlying(v) for v in operands if isinstance(v.type, BufferType)))


def _users_of(op: Op) -> list[Op]:
    return [user for result in op.results for user in result.uses]


def _all_made_from(op: Op) -> list[Op]:
    return reachable([op], _users_of)


def _spreads(op: Op) -> bool:
    return isinstance(op, tt.Broadcast | tt.ExpandDims) and is_small(op.source)


def is_small(value: AnyValue) -> bool:
    """A row or a column, or less."""
    return not isinstance(value.type, TensorType) or sum(n > 1 for n in value.type.shape) <= 1
