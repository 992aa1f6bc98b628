"""Makes `torch.compile` go through the hook. It imports no part of torch that is not yet loaded.

Inductor's worker processes have no hook, and its caches know nothing of Triton's keys. So while a
hook is on, two of torch's options read otherwise. They are not assigned: that would hold for one
thread only, and lose the user's own values. Nor are they put in the environment, where a child
process without a hook would find them.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from layoutc.bridge import compat

_OPTIONS: dict[compat.Name, Callable[[Any, str], object]] = {
    compat.COMPILE_THREADS: lambda threads, key: 1,
    compat.CACHE_KEY_TAG: lambda tag, key: f"{tag}-{key}",
}
"""What each reads as, given the user's value and the hook's key."""

_key: str | None = None


def may_build_own_descriptors() -> bool:
    """Whether the kernel being compiled may get a launcher that goes by the caller's descriptors.

    Inductor's C++ launcher does. It may have its kernels compiled long after `cpp_wrapper` was set,
    in another thread, and shares them with the Python launcher, so none of Inductor's is safe.
    """
    return compat.is_called_by_inductor() or bool(compat.if_imported(compat.CPP_WRAPPER))


def why_no_scratch() -> str | None:
    """For the kernel being compiled. The static launcher hands one with scratch over to Triton's."""
    if compat.is_called_by_inductor() and compat.if_imported(compat.STATIC_LAUNCHER_ONLY):
        return "Inductor is held to its static launcher, which gives no scratch"
    is_for_cpp = compat.if_imported(compat.CPP_WRAPPER) or compat.is_compiled_for_cpp_launcher()
    if is_for_cpp and not compat.cpp_launcher_scales_scratch():
        return "before torch 2.13, Inductor's C++ launcher gives scratch to one program only"
    return None


def follow(key: str | None) -> None:
    """Takes the key of the newest hook, or None once there is none."""
    global _key
    earlier, _key = _key, None
    if earlier and earlier in (tag := compat.if_imported(compat.CACHE_KEY_TAG) or ""):
        # The user has assigned what they read.
        config = sys.modules[compat.CACHE_KEY_TAG.module]
        setattr(config, compat.CACHE_KEY_TAG.path, tag.replace(f"-{earlier}", ""))
    _key = key
    if _WATCHER in sys.meta_path:
        sys.meta_path.remove(_WATCHER)
    if key:
        sys.meta_path.insert(0, _WATCHER)
    for option in _OPTIONS:
        _overlay(option)
    compat.clear_inductor_caches()


def _overlay(option: compat.Name) -> None:
    def change(value: object) -> object:
        key = _key  # Another thread may remove the hook meanwhile.
        return _OPTIONS[option](value, key) if key else value

    compat.overlay_option(option, change if _key else None)


class _ImportWatcher:
    """Lays an option over as soon as its module is imported."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        option = next((option for option in _OPTIONS if option.module == name), None)
        if option is None:
            return None
        others = (finder for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, (other.find_spec(name, path, target) for other in others)), None)
        if spec and spec.loader:
            loader: Any = spec.loader
            execute = loader.exec_module

            def execute_and_overlay(module: ModuleType) -> None:
                execute(module)
                _overlay(option)

            loader.exec_module = execute_and_overlay
        return spec


_WATCHER = _ImportWatcher()
