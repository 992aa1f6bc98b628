"""Whether a kernel's buffers, warps and registers fit the chip."""

from __future__ import annotations

from functools import partial

from layoutc.analysis.kernel import inherited, target_of
from layoutc.dialects import tt, ttg, ttng
from layoutc.ir import Op
from layoutc.ir.attributes import integer_value
from layoutc.layouts import TensorMemory
from layoutc.sim.buffers import TENSOR_MEMORY_ROWS, size_in_bytes
from layoutc.sim.faults import Actor, Fault
from layoutc.sim.lifetimes import peak, total
from layoutc.target import WARP_GROUP, WARP_SIZE, Target, TritonVersion

_FEWEST_REGISTERS, _MOST_REGISTERS, _REGISTER_STEP = 24, 256, 8


def check_budgets(function: tt.Func, version: TritonVersion) -> list[Fault]:
    """Returns the warnings. Triton's own scratch space is not counted."""
    target = target_of(function)
    if target is None:
        return []
    column = TENSOR_MEMORY_ROWS * 4
    for kind, name, unit, limit in (
        (ttg.LocalAlloc, "bytes of shared memory", 1, target.shared_bytes),
        (ttng.TmemAlloc, "columns of tensor memory", column, target.tensor_memory_columns),
    ):
        live = peak(function, partial(_room, kind, version))
        if total(live) > limit * unit:
            notes = [(Actor("the kernel", op), f"{size // unit} for") for size, op in live[:6]]
            needed = f"{total(live) // unit} {name} are in use at once"
            raise Fault("budget", f"over budget: {needed}, and {target} has {limit}", *notes)
    cap = integer_value(inherited(function, "ttg.maxnreg"))
    if cap and cap > _MOST_REGISTERS:
        message = f"over budget: maxnreg is {cap}, and a thread has at most {_MOST_REGISTERS}"
        raise Fault("budget", message)
    scopes = function.find(ttg.WarpSpecialize)
    for op in scopes:
        _check_scope(op, target, cap)
    warps = max(map(_total_warps, scopes), default=0)
    return [fault for op in scopes if (fault := _unmet_requests(op, target, cap, warps))]


def _round_up(number: int, step: int) -> int:
    return -(-number // step) * step


def _total_warps(op: ttg.WarpSpecialize) -> int:
    return (ttg.warp_count(op) or 0) + _round_up(sum(op.worker_warps), WARP_GROUP)


def _over_budget(op: ttg.WarpSpecialize, message: str) -> Fault:
    note = (Actor("the kernel", op), "the warps are started by")
    return Fault("budget", f"over budget: {message}", note)


def _check_scope(op: ttg.WarpSpecialize, target: Target, cap: int | None) -> None:
    warps, request = _total_warps(op), max(op.requested_registers, default=0)
    if warps > target.warps:
        raise _over_budget(op, f"{warps} warps, and a block has at most {target.warps}")
    if request > _MOST_REGISTERS:
        asked = f"a worker asks for {request} registers"
        raise _over_budget(op, f"{asked}, and a thread has at most {_MOST_REGISTERS}")
    # The cap is only a limit, until warps trade registers: then each thread starts with that many.
    if request and cap and cap * warps * WARP_SIZE > target.registers:
        needed = f"{warps} warps with a maxnreg of {cap} need {cap * warps * WARP_SIZE} registers"
        raise _over_budget(op, f"{needed}, and a block has {target.registers}")


def _unmet_requests(
    op: ttg.WarpSpecialize, target: Target, cap: int | None, warps: int
) -> Fault | None:
    """Requests that leave the default partition too little. Triton drops them without a word."""
    if not op.requested_registers or len(op.requested_registers) != len(op.worker_warps):
        return None
    # The largest workers come first, and each group of four warps shares its largest request.
    workers = sorted(zip(op.worker_warps, op.requested_registers, strict=True), key=lambda w: -w[0])
    by_warp = [_round_up(asked, _REGISTER_STEP) for count, asked in workers for _ in range(count)]
    groups = [max(by_warp[i : i + WARP_GROUP]) for i in range(0, len(by_warp), WARP_GROUP)]
    needed = (WARP_GROUP * sum(groups) + (ttg.warp_count(op) or 0) * _FEWEST_REGISTERS) * WARP_SIZE
    threads = warps * WARP_SIZE
    start = cap or target.registers // threads // _REGISTER_STEP * _REGISTER_STEP
    if needed <= start * threads:
        return None
    shortage = f"the requests need {needed} registers, and the block has {start * threads}"
    return _over_budget(op, f"{shortage}, so Triton ignores them")


def _room(kind: type[ttg.Alloc], version: TritonVersion, op: Op) -> int:
    """Two tiles of 64 rows can lie in the same columns of tensor memory."""
    if not isinstance(op, kind):
        return 0
    buffer = op.result.type
    is_half = isinstance(buffer.encoding, TensorMemory) and buffer.shape[-2] == 64
    return size_in_bytes(buffer, version) >> is_half
