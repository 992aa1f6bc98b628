"""What a work is, and who competes on it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

Call = Callable[[], Any]
"""Launches the work, and returns its result: a tensor, or a tuple of them."""
Tile = Mapping[str, int]


@dataclass(frozen=True)
class Setup:
    """A work's calls, with their inputs on the GPU."""

    bind: Callable[[Tile], Call]
    """It is called for each contender and tile, under that contender's hook."""
    tiles: Sequence[Tile]
    """Each contender gets its best of these."""
    vendor: Call | None
    """cuBLAS or cuDNN, on the same work or the nearest to it."""
    is_vendor_same: bool = False
    """Whether the vendor gives the same result, which then checks plain Triton's."""


def as_tuned(call: Call, vendor: Call | None, is_vendor_same: bool = False) -> Setup:
    """For a launcher that picks its tile without timing anything."""
    return Setup(lambda tile: call, [{}], vendor, is_vendor_same)


@dataclass(frozen=True)
class Work:
    name: str
    group: str
    set_up: Callable[..., Setup]
    """It may be given other sizes."""


@dataclass(frozen=True)
class Contender:
    name: str
    hook: Mapping[str, Any] | None
    """The arguments of `jit_hook`."""


@dataclass
class Trial:
    """How a contender did with one tile."""

    contender: str
    tile: dict[str, int]
    failure: str | None = None
    microseconds: float | None = None
    difference: float | None = None
    """From plain Triton's result with that tile."""
    kernels: list[dict[str, Any]] = field(default_factory=list)


PLAIN = Contender("plain", None)
LAYOUTC = Contender("layoutc", {"loops": "auto"})
TUNED, VENDOR = "tuned", "vendor"

CORE, MORE, EVERYDAY = GROUPS = "core", "more", "everyday"
