"""Whether a kernel's buffers and warps fit the chip. Triton's own scratch space comes on top."""

from __future__ import annotations

from layoutc.analysis.dataflow import passed_on_as
from layoutc.analysis.kernel import target_of
from layoutc.dialects import tt, ttg, ttng
from layoutc.ir import AnyValue, Block, BufferType, Op
from layoutc.layouts import TensorMemory
from layoutc.sim.buffers import TENSOR_MEMORY_ROWS, size_in_bytes
from layoutc.sim.faults import Actor, Fault
from layoutc.target import WARP_GROUP, TritonVersion

_Live = list[tuple[int, ttg.Alloc]]


def check_budgets(function: tt.Func, version: TritonVersion) -> None:
    target = target_of(function)
    if target is None:
        return
    column = TENSOR_MEMORY_ROWS * 4
    for kind, name, unit, limit in (
        (ttg.LocalAlloc, "bytes of shared memory", 1, target.shared_bytes),
        (ttng.TmemAlloc, "columns of tensor memory", column, target.tensor_memory_columns),
    ):
        live = sorted(_peak(function, kind, version), key=lambda entry: -entry[0])
        if _total(live) > limit * unit:
            notes = [(Actor("the kernel", op), f"{size // unit} for") for size, op in live[:6]]
            needed = f"{_total(live) // unit} {name} are in use at once"
            raise Fault("budget", f"over budget: {needed}, and {target} has {limit}", *notes)
    for op in function.find(ttg.WarpSpecialize):
        warps = (ttg.warp_count(op) or 0) + -(-sum(op.worker_warps) // WARP_GROUP) * WARP_GROUP
        if warps > target.warps:
            message = f"over budget: {warps} warps, and a block has at most {target.warps}"
            raise Fault("budget", message, (Actor("the kernel", op), "they are started by"))


def _room(buffer: BufferType, version: TritonVersion) -> int:
    """Two tiles of 64 rows can lie in the same columns of tensor memory."""
    is_half = isinstance(buffer.encoding, TensorMemory) and buffer.shape[-2] == 64
    return size_in_bytes(buffer, version) >> is_half


def _total(live: _Live) -> int:
    return sum(size for size, _ in live)


def _peak(op: Op, kind: type[ttg.Alloc], version: TritonVersion) -> _Live:
    """The buffers made inside an op that are live together when they take the most room."""
    peaks = [_peak_in(block, kind, version) for region in op.regions for block in region.blocks]
    if isinstance(op, ttg.WarpSpecialize):
        return [entry for peak in peaks for entry in peak]
    return max(peaks, key=_total, default=[])


def _peak_in(block: Block, kind: type[ttg.Alloc], version: TritonVersion) -> _Live:
    order = {op: index for index, op in enumerate(block)}
    live: dict[tuple[int, ttg.Alloc], int] = {}
    peak: _Live = []
    for op, index in order.items():
        if isinstance(op, kind):
            holders = (user.ancestor_in(block) for user in _users(op.result))
            end = max(
                (order[holder] if holder else len(order) for holder in holders), default=index
            )
            live[_room(op.result.type, version), op] = end
        if op.regions or isinstance(op, kind):
            live = {entry: end for entry, end in live.items() if end >= index}
            peak = max(peak, [*live, *_peak(op, kind, version)], key=_total)
    return peak


def _users(buffer: AnyValue) -> list[Op]:
    """The ops that use a buffer, under any view or name."""
    found, seen, pending = [], {buffer}, [buffer]
    while pending:
        value = pending.pop()
        for user in value.uses:
            found.append(user)
            aliases = (
                passed_on_as(value, user) if user.regions or user.is_terminator else user.results
            )
            fresh = [
                alias
                for alias in aliases
                if isinstance(alias.type, BufferType) and alias not in seen
            ]
            seen.update(fresh)
            pending += fresh
    return found
