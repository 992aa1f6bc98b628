"""Immutable values of which only one copy exists, so that comparing and hashing them is free."""

from __future__ import annotations

from threading import Lock
from typing import Any
from weakref import WeakValueDictionary

_instances: WeakValueDictionary[tuple[object, ...], Any] = WeakValueDictionary()
_lock = Lock()


class _Interning(type):
    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        fresh = super().__call__(*args, **kwargs)
        with _lock:
            return _instances.setdefault((cls, *fresh.__dict__.values()), fresh)


class Interned(metaclass=_Interning):
    """Base of `@dataclass(frozen=True, eq=False)` classes: equal fields give the same object."""

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), tuple(getattr(self, name) for name in self.__match_args__)  # type: ignore[attr-defined]
