"""The GPU that kernels are compiled for. A compile worker cannot ask, and is told."""

from __future__ import annotations

from contextlib import suppress
from contextvars import ContextVar
from typing import NamedTuple


class Gpu(NamedTuple):
    name: str = ""
    multiprocessors: int = 0
    """A wrong number costs speed, and nothing else."""


told: ContextVar[Gpu | None] = ContextVar("layoutc_gpu", default=None)
_may_have_one = True
_known: dict[int, Gpu] = {}


def current_gpu() -> Gpu:
    """Empty if there is none."""
    return told.get() or _found()


def multiprocessors() -> int:
    return current_gpu().multiprocessors


def forget() -> None:
    """A virtual GPU has come or gone."""
    global _may_have_one
    _may_have_one = True
    _known.clear()


def _found() -> Gpu:
    from triton.runtime import driver

    global _may_have_one
    try:
        if not _may_have_one:
            return Gpu()
        device = driver.active.get_current_device()
        return _known.get(device) or _known.setdefault(device, _described(device))
    except Exception:  # Triton has many ways to say that there is no GPU, and all are slow.
        _may_have_one = False
        return Gpu()


def _described(device: int) -> Gpu:
    from triton.runtime import driver

    properties, name = driver.active.utils.get_device_properties(device), ""
    with suppress(Exception):  # A driver that stands in for a GPU need not have one.
        name = driver.active.get_device_interface().get_device_name(device)
    return Gpu(name, int(properties["multiprocessor_count"]))
