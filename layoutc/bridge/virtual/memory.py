"""The virtual GPU's memory is the host's. A mark on each of torch's storages says whose it is."""

from __future__ import annotations

import ctypes
import sys
from enum import IntEnum
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from layoutc.sim.numbers import Array


class Place(IntEnum):
    """The result of an operation lies in the greatest place among its operands'."""

    HOST = 0
    UNKNOWN = 1
    """Made where the virtual GPU could not see it, as by autograd. It passes for the GPU's."""
    GPU = 2


_MARK, _PINNED = "layoutc_place", "layoutc_is_pinned"
_exposed: WeakValueDictionary[int, Any] = WeakValueDictionary()


def place_of(storage: Any) -> Place:
    return getattr(storage, _MARK, Place.UNKNOWN)


def mark(storage: Any, place: Place) -> None:
    """torch keeps a storage's Python object for as long as the storage itself."""
    setattr(storage, _MARK, place)


def pin(storage: Any) -> None:
    """A kernel can reach such memory of the host's."""
    setattr(storage, _PINNED, True)


def is_pinned(storage: Any) -> bool:
    return hasattr(storage, _PINNED)


def is_on_host(data: Array) -> bool:
    """Whether a real GPU could not reach these bytes from `allocation_behind`."""
    storage = getattr(data.base, "owner", None)
    return storage is not None and place_of(storage) is Place.HOST and not is_pinned(storage)


def is_reachable(storage: Any) -> bool:
    return bool(storage.device.type == "cpu")


def expose(storage: Any) -> None:
    """The program has taken an address in it, and may hand that to a kernel as a number."""
    if is_reachable(storage):
        _exposed[id(storage)] = storage


def bytes_of(storage: Any) -> Array:
    """`Tensor.numpy` would forbid the storage to grow."""
    if not (size := storage.nbytes()):
        return np.empty(0, np.uint8)
    memory: Any = (ctypes.c_char * size).from_address(storage.data_ptr())
    memory.owner = storage
    return np.frombuffer(memory, np.uint8)


def find_allocation(address: int) -> tuple[str, Array] | None:
    for storage in list(_exposed.values()):
        if 0 <= address - storage.data_ptr() < storage.nbytes():
            return f"the tensor at {storage.data_ptr():#x}", bytes_of(storage)
    return None


def allocation_behind(argument: Any) -> Array | None:
    """All the bytes that a kernel may reach from a pointer; None if it has none, as a meta tensor.

    The argument is a tensor, an address, or an object with `data_ptr`, whose `base` may be a tensor
    or a NumPy array.
    """
    tensor_type = getattr(sys.modules.get("torch"), "Tensor", ())
    owner = argument
    while not isinstance(owner, tensor_type) and getattr(owner, "base", None) is not None:
        owner = owner.base
    if isinstance(owner, np.ndarray):
        return owner.ravel("K").view(np.uint8)
    if not isinstance(owner, tensor_type):
        found = find_allocation(address_of(argument))
        return found[1] if found else None
    storage = owner.untyped_storage()
    return bytes_of(storage) if is_reachable(storage) else None


def address_of(argument: Any) -> int:
    if argument is None or isinstance(argument, int):
        return argument or 0
    if not hasattr(argument, "data_ptr"):
        raise TypeError(f"a pointer must be an address or have `data_ptr`, not {argument!r}")
    return int(argument.data_ptr())
