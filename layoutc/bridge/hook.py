"""Routes `@triton.jit` compilations through a layoutc pipeline."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from threading import RLock

from layoutc.bridge import dispatch, inductor
from layoutc.bridge.compat import installed_version
from layoutc.bridge.routes import Route
from layoutc.errors import UsageError
from layoutc.passmanager import Pass, Remark

_active: list[Hook] = []
_lock = RLock()


class Hook:
    """On from the moment it is made until `remove()`, or the end of its `with` block.

    Of several hooks, the newest that is still on decides, in every thread.
    """

    def __init__(
        self, passes: Sequence[Pass], loops: str, on_remark: Callable[[Remark], object] | None
    ) -> None:
        installed_version()
        if early := next((current for current in passes if current.takes_ttir), None):
            raise UsageError(f"'{early.name}' may change a launch: give it to layoutc.schedule()")
        self._route = Route.create(passes, loops, on_remark)
        self.__enter__()

    def __enter__(self) -> Hook:
        with _lock:
            dispatch.take_stage_hook()
            if self not in _active:
                _active.append(self)
                _follow_newest()
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()

    def remove(self) -> None:
        """Kernels launched from now on are plain Triton's again."""
        with _lock:
            if self in _active:
                _active.remove(self)
                _follow_newest()


def _follow_newest() -> None:
    route = _active[-1]._route if _active else None
    dispatch.follow(route)
    inductor.follow(route.key if route else None)
