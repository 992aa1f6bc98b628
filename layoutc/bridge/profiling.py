"""Keeps a kernel's `launch_metadata`, which profilers read, across the launches of its plan."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

_COUNTS_OF_WORK = "flops", "bytes"
"""How the names begin of the entries that Triton's profiler adds up."""


class PlannedGrid(tuple[int, ...]):
    """The extents of one launch. Triton hands this very object on to `launch_metadata`."""

    original: Sequence[int]

    def __new__(cls, extents: Iterable[int], original: Sequence[int]) -> PlannedGrid:
        grid = super().__new__(cls, extents)
        grid.original = original
        return grid


def launch_metadata(kernel: Any, is_first: bool) -> Callable[..., dict[str, Any]] | None:
    """The user's function sees the caller's grid and arguments. The work is counted only once."""
    if kernel.launch_metadata is None:
        return None

    def describe(grid: Any, metadata: Any, named: dict[str, Any]) -> dict[str, Any]:
        given = {name: value for name, value in named.items() if name in kernel.arg_names}
        entries = kernel.launch_metadata(getattr(grid, "original", grid), metadata, given)
        return {k: v for k, v in entries.items() if is_first or not k.startswith(_COUNTS_OF_WORK)}

    return describe
