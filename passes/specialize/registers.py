"""Shares a block's warps and registers out among the partitions."""

from __future__ import annotations

from layoutc.dialects import ttg
from layoutc.target import WARP_GROUP

from .stage import Declined, Kernel

_SCALAR_REGISTERS = 40
_TENSOR_REGISTERS = 88


def request_registers(kernel: Kernel, op: ttg.WarpSpecialize) -> None:
    """Workers ask for few registers, and the default partition gets all that is left.

    On Blackwell, Triton shrinks the workers and sets these numbers itself.
    """
    groups = -(-sum(op.worker_warps) // WARP_GROUP)
    total = kernel.warps + groups * WARP_GROUP
    if total > kernel.target.warps:
        raise Declined(op, f"it needs {total} warps, and a block has at most {kernel.target.warps}")
    if not kernel.target.has_tensor_memory:
        requests = (
            _SCALAR_REGISTERS if warps == 1 else _TENSOR_REGISTERS for warps in op.worker_warps
        )
        op.requested_registers = tuple(requests)
