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

from layoutc.bridge import compat, torch_compat

_OPTIONS: dict[compat.Name, Callable[[Any, str], object]] = {
    torch_compat.COMPILE_THREADS: lambda threads, key: 1,
    torch_compat.CACHE_KEY_TAG: lambda tag, key: f"{tag}-{key}",
}
"""What each reads as, given the user's value and the hook's key."""

_key: str | None = None


def may_build_own_descriptors() -> bool:
    """Whether the kernel being compiled may get a launcher that goes by the caller's descriptors.

    Inductor's C++ launcher does. It may have its kernels compiled long after `cpp_wrapper` was set,
    in another thread, and shares them with the Python launcher, so none of Inductor's is safe.
    """
    return torch_compat.is_called_by_inductor() or bool(
        torch_compat.if_imported(torch_compat.CPP_WRAPPER)
    )


def why_no_scratch() -> str | None:
    """For the kernel being compiled. The static launcher hands one with scratch over to Triton's."""
    if torch_compat.is_called_by_inductor() and torch_compat.if_imported(
        torch_compat.STATIC_LAUNCHER_ONLY
    ):
        return "Inductor is held to its static launcher, which gives no scratch"
    is_for_cpp = (
        torch_compat.if_imported(torch_compat.CPP_WRAPPER)
        or torch_compat.is_compiled_for_cpp_launcher()
    )
    if is_for_cpp and not torch_compat.cpp_launcher_scales_scratch():
        return "before torch 2.13, Inductor's C++ launcher gives scratch to one program only"
    return None


def follow(key: str | None) -> None:
    """Takes the key of the newest hook, or None once there is none."""
    global _key
    earlier, _key = _key, None
    if earlier and earlier in (tag := torch_compat.if_imported(torch_compat.CACHE_KEY_TAG) or ""):
        # The user has assigned what they read.
        config = sys.modules[torch_compat.CACHE_KEY_TAG.module]
        setattr(config, torch_compat.CACHE_KEY_TAG.path, tag.replace(f"-{earlier}", ""))
    _key = key
    if _WATCHER in sys.meta_path:
        sys.meta_path.remove(_WATCHER)
    if key:
        sys.meta_path.insert(0, _WATCHER)
    for option in _OPTIONS:
        _overlay(option)
    torch_compat.clear_inductor_caches()


def _overlay(option: compat.Name) -> None:
    def change(value: object) -> object:
        key = _key  # Another thread may remove the hook meanwhile.
        return _OPTIONS[option](value, key) if key else value

    torch_compat.overlay_option(option, change if _key else None)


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
