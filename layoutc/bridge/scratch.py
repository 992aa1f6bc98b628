"""Lends global scratch to a kernel that needs it only because a pass has added a descriptor.

Triton asks the user's allocator for it, and raises if there is none. Such a kernel is flagged in its
metadata, which the caches keep, and its launcher alone is changed. No allocator is ever set.
"""

from __future__ import annotations

from collections.abc import Callable
from operator import index
from typing import Any

from layoutc.bridge import compat, inductor, jit_compat, torch_compat
from layoutc.bridge.device import multiprocessors
from layoutc.errors import Error

LENT = "layoutc_lends_scratch"
"""The flag's name in a kernel's metadata."""
_MOST_BYTES = 1 << 31
"""A program finds its share at a signed 32-bit offset."""


def is_needed_by(ir: str) -> bool:
    return "tt.make_tensor_descriptor" in ir


def why_none_can_be_lent(is_for_jit: bool) -> str | None:
    """To the kernel that is being compiled. Without a GPU, nobody will launch it."""
    if not is_for_jit and jit_compat.is_called_by_c_exporter():
        return "Triton's ahead-of-time launcher gives no scratch"
    if not is_for_jit and (reason := inductor.why_no_scratch()):
        return reason
    if multiprocessors() and compat.launches_on_cuda() and not torch_compat.has_torch_allocator():
        return "torch, which would allocate the scratch, is not imported or has no CUDA"
    return None


def start_launcher(
    original: Callable[..., None], launcher: Any, source: Any, metadata: Any
) -> None:
    """Wraps the making of one of Triton's launchers."""
    original(launcher, source, metadata)
    if getattr(metadata, LENT, False):
        compat.take_over_scratch(launcher, _with_scratch)


def _with_scratch(
    launch: Callable[..., None], position: int, share: int, alignment: int
) -> Callable[..., None]:
    """`launch` takes the scratch at that position, and each program needs `share` bytes.

    Torch's allocator is asked for a bare address on the launch's stream, which takes a fraction of
    the time of a tensor. It hands the block out again only to later work on that stream, and in a
    capture takes it from the graph's pool. A buffer of our own would have to follow all such pools.
    """
    users_allocator = compat.users_allocator
    allocate, free = torch_compat.torch_allocator()

    def launch_with_scratch(*given: Any) -> None:
        size = index(given[0]) * index(given[1]) * index(given[2]) * share
        if size <= 0:
            return launch(*given)
        if size > _MOST_BYTES:
            raise Error(
                f"a grid of {size // share} programs is too large for the descriptors that layoutc "
                "has added to this kernel: launch it without the hook"
            )
        arguments, stream = list(given), given[3]
        if (allocator := users_allocator()) is not None:
            arguments[position] = allocator(size, alignment, stream)
            return launch(*arguments)
        address = arguments[position] = allocate(size, stream)
        try:
            return launch(*arguments)
        finally:
            free(address)

    return launch_with_scratch
