"""Shares a block's warps and registers out among the partitions."""

from __future__ import annotations

from layoutc.dialects import ttg
from layoutc.ir.attributes import Integer, integer_value
from layoutc.ir.types import I32
from layoutc.target import WARP_GROUP, WARP_SIZE

from .stage import Declined, Kernel

_SCALAR_REGISTERS = 40
_TENSOR_REGISTERS = 88


def lower_register_cap(kernel: Kernel, op: ttg.WarpSpecialize) -> None:
    """`maxnreg` is what every thread starts with, so with more warps it may have to be less."""
    for outer in op.ancestors():
        if cap := integer_value(outer.attributes.get("ttg.maxnreg")):
            most = kernel.target.registers // (_total_warps(kernel, op) * WARP_SIZE) // 8 * 8
            outer.attributes["ttg.maxnreg"] = Integer(min(cap, most) // 8 * 8, I32)


def _total_warps(kernel: Kernel, op: ttg.WarpSpecialize) -> int:
    return kernel.warps + -(-sum(op.worker_warps) // WARP_GROUP) * WARP_GROUP


def request_registers(kernel: Kernel, op: ttg.WarpSpecialize) -> None:
    """Workers ask for few registers, and the default partition gets all that is left.

    On Blackwell, Triton shrinks the workers and sets these numbers itself.
    """
    total = _total_warps(kernel, op)
    if total > kernel.target.warps:
        raise Declined(op, f"it needs {total} warps, and a block has at most {kernel.target.warps}")
    if not kernel.target.has_tensor_memory:
        requests = (
            _SCALAR_REGISTERS if warps == 1 else _TENSOR_REGISTERS for warps in op.worker_warps
        )
        op.requested_registers = tuple(requests)
