"""Routes `@triton.jit` compilations through a layoutc pipeline."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from typing import Any

from layoutc.bridge import inductor
from layoutc.bridge.caches import UNIQUE_TO_THIS_PROCESS, fingerprint, salt_keys
from layoutc.bridge.stages import reroute
from layoutc.bridge.toolchain import Toolchain, installed_version, multiprocessors
from layoutc.errors import DeclinedWarning, UsageError
from layoutc.passmanager import Pass, Remark, parse_pipeline

_SPECIALIZER = "warp-specialize"
_CHOICES = {"marked": "choose-loops", "auto": "choose-loops{unmarked=true}", "forced": ""}

_active: list[Hook] = []


class Hook:
    """On from the moment it is made until `remove()`, or the end of its `with` block.

    Of several hooks, the newest that is still on decides.
    """

    def __init__(
        self, passes: Sequence[Pass], loops: str, on_remark: Callable[[Remark], object] | None
    ) -> None:
        installed_version()
        if loops not in _CHOICES:
            raise UsageError(f"loops is one of {', '.join(map(repr, _CHOICES))}, not {loops!r}")
        if early := next((current for current in passes if current.takes_ttir), None):
            raise UsageError(f"'{early.name}' may change a launch: give it to layoutc.schedule()")
        self._passes = list(passes)
        names = [current.name for current in self._passes]
        if _SPECIALIZER in names:
            index = names.index(_SPECIALIZER)
            self._passes[index:index] = parse_pipeline(_CHOICES[loops])
        self._on_remark = on_remark
        self._key = f"-layoutc-{fingerprint(self._passes)}"
        self.__enter__()

    def __enter__(self) -> Hook:
        _Dispatcher.install()
        if self not in _active:
            _active.append(self)
            _Dispatcher.follow_newest()
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()

    def remove(self) -> None:
        """Kernels launched from now on are plain Triton's again."""
        if self in _active:
            _active.remove(self)
            _Dispatcher.follow_newest()
            if not _active:
                _Dispatcher.uninstall()


def foreign_hook() -> object:
    """The hook on Triton's stages that is not ours, if there is one."""
    from triton import knobs

    hook = knobs.runtime.add_stages_inspection_hook
    return hook._previous if isinstance(hook, _Dispatcher) else hook


class _Dispatcher:
    """What Triton calls. A hook that was there before goes on being called, first."""

    _installed: _Dispatcher | None = None
    _leave_inductor: Callable[[], None] | None = None

    def __init__(self, knobs: Any) -> None:
        self._knobs, self._previous = knobs, knobs.add_stages_inspection_hook
        self._restore_keys = salt_keys(self._salt)
        knobs.add_stages_inspection_hook = self

    @property
    def _is_in_place(self) -> bool:
        return self._knobs.add_stages_inspection_hook is self

    def _salt(self) -> str:
        """If another hook has taken our place, nobody can say who compiles: share with no one."""
        launch = f"-{multiprocessors()}-{inductor.builds_own_descriptors()}"
        return _active[-1]._key + launch + ("" if self._is_in_place else UNIQUE_TO_THIS_PROCESS)

    @classmethod
    def follow_newest(cls) -> None:
        if cls._leave_inductor:
            cls._leave_inductor()
        cls._leave_inductor = inductor.route(_active[-1]._key) if _active else None

    @classmethod
    def install(cls) -> None:
        from triton import knobs

        if cls._installed is None or not cls._installed._is_in_place:
            cls.uninstall()
            cls._installed = cls(knobs.runtime)

    @classmethod
    def uninstall(cls) -> None:
        dispatcher, cls._installed = cls._installed, None
        if dispatcher is not None:
            dispatcher._restore_keys()
            if dispatcher._is_in_place:
                dispatcher._knobs.add_stages_inspection_hook = dispatcher._previous

    def __call__(self, *arguments: Any) -> tuple[str, str] | None:
        if not arguments:  # Later Tritons ask for additions to their keys, which have ours already.
            return self._previous() if self._previous else ("", "")
        backend, stages, options, language, capability = arguments
        stock = stages.get("ttgir")
        if self._previous:
            self._previous(*arguments)
        # Gluon kernels do their own scheduling, and other vendors' backends give no capability.
        if self is not self._installed or language.name != "TRITON" or (capability or 0) < 80:
            return None
        if stages["ttgir"] is stock:
            hook = _active[-1]
            reroute(stages, Toolchain(backend, options, capability), hook._passes, hook._on_remark)
        else:
            message = "compiled without layoutc: an earlier hook has replaced Triton's TTGIR stage"
            warnings.warn(message, DeclinedWarning, stacklevel=1)
        return None
