"""Lets a hook hear of the kernels that an earlier one like it has left in the JIT's memory.

A launch that finds its kernel there tells nobody, and must not pay for telling. So a new hook moves
those kernels to other keys, and takes each back at its first miss.
"""

from __future__ import annotations

from collections import defaultdict
from typing import Any
from weakref import ref

from layoutc.bridge.kernel_compat import kernels_in_memory

_SHELVED = "-shelved"
_places = defaultdict[str, set[tuple[ref[Any], str, int]]](set)
_listeners: dict[str, object] = {}
"""Both go by the key of a route."""


def shelve(route_key: str, listener: object) -> None:
    """Unless it is this listener that has heard of them."""
    if _listeners.get(route_key) is listener:
        return
    _listeners[route_key] = listener
    for reference, key, device in tuple(_places.pop(route_key, ())):
        if (function := reference()) is not None:
            kernels = kernels_in_memory(function, device)
            if (kernel := kernels.pop(key, None)) is not None:
                kernels[key + _SHELVED] = kernel


def take_back(route_key: str, function: Any, key: str, device: int) -> Any:
    """None if there is no such kernel, which the JIT is then about to put there."""
    _places[route_key].add((ref(function), key, device))
    kernels = kernels_in_memory(function, device)
    if (kernel := kernels.pop(key + _SHELVED, None)) is not None:
        kernels[key] = kernel
    return kernel
