"""The GPU that kernels are compiled for. A compile worker cannot ask, and is told."""

from __future__ import annotations

from contextlib import suppress
from contextvars import ContextVar
from functools import cache
from typing import NamedTuple


class Gpu(NamedTuple):
    name: str = ""
    multiprocessors: int = 0
    """A wrong number costs speed, and nothing else."""


told: ContextVar[Gpu | None] = ContextVar("layoutc_gpu", default=None)
_may_have_one = True


def current_gpu() -> Gpu:
    """Empty if there is none."""
    return told.get() or _found()


def multiprocessors() -> int:
    return current_gpu().multiprocessors


def _found() -> Gpu:
    from triton.runtime import driver

    global _may_have_one
    try:
        return _described(driver.active.get_current_device()) if _may_have_one else Gpu()
    except Exception:  # Triton has many ways to say that there is no GPU, and all are slow.
        _may_have_one = False
        return Gpu()


@cache
def _described(device: int) -> Gpu:
    from triton.runtime import driver

    properties, name = driver.active.utils.get_device_properties(device), ""
    with suppress(Exception):  # A driver that stands in for a GPU need not have one.
        name = driver.active.get_device_interface().get_device_name(device)
    return Gpu(name, int(properties["multiprocessor_count"]))
