"""Routes `@triton.jit` compilations through a layoutc pipeline."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from layoutc.bridge.caches import fingerprint, salt_keys
from layoutc.bridge.stages import Stages, reroute
from layoutc.bridge.toolchain import Toolchain, installed_version
from layoutc.passmanager import Remark, parse_pipeline

_active: list[Hook] = []


class Hook:
    """On from the moment it is made until `remove()`, or the end of its `with` block.

    Of several hooks, the newest that is still on decides.
    """

    def __init__(self, pipeline: str, on_remark: Callable[[Remark], object] | None) -> None:
        installed_version()
        self._passes = parse_pipeline(pipeline)
        self._on_remark = on_remark
        self._key = f"-layoutc-{fingerprint(self._passes)}"
        self.__enter__()

    def __enter__(self) -> Hook:
        if not _active:
            _Dispatcher.install()
        if self not in _active:
            _active.append(self)
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()

    def remove(self) -> None:
        """Kernels launched from now on are plain Triton's again."""
        if self in _active:
            _active.remove(self)
            if not _active:
                _Dispatcher.uninstall()


class _Dispatcher:
    """What Triton calls. A hook that was there before goes on being called, first."""

    _installed: _Dispatcher

    def __init__(self, previous: Callable[..., Any] | None) -> None:
        self._previous = previous
        self._restore_keys = salt_keys(lambda: _active[-1]._key)

    @classmethod
    def install(cls) -> None:
        from triton import knobs

        cls._installed = cls(knobs.runtime.add_stages_inspection_hook)
        knobs.runtime.add_stages_inspection_hook = cls._installed

    @classmethod
    def uninstall(cls) -> None:
        from triton import knobs

        cls._installed._restore_keys()
        if knobs.runtime.add_stages_inspection_hook is cls._installed:
            knobs.runtime.add_stages_inspection_hook = cls._installed._previous

    def __call__(self, *arguments: Any) -> tuple[str, str] | None:
        earlier = self._previous(*arguments) if self._previous else None
        if not arguments:  # Later Tritons ask for additions to their keys, which have ours already.
            return earlier or ("", "")
        self._compile_with_layoutc(*arguments)
        return None

    @staticmethod
    def _compile_with_layoutc(
        backend: Any, stages: Stages, options: Any, language: Any, capability: int | None
    ) -> None:
        # Gluon kernels do their own scheduling, and other vendors' backends give no capability.
        if _active and language.name == "TRITON" and capability and capability >= 80:
            hook = _active[-1]
            reroute(stages, Toolchain(backend, options, capability), hook._passes, hook._on_remark)
