"""Makes `torch.compile` go through the hook. It imports no part of torch that is not yet loaded."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable

_CONFIG, _COMPILER_CONFIG = "torch._inductor.config", "torch.compiler.config"
_KERNEL_CACHES = {
    "torch._inductor.codecache": "PyCodeCache",
    "torch._inductor.async_compile": "CompiledTritonKernels",
}


def builds_own_descriptors() -> bool:
    """Inductor's C++ launcher goes by the caller's descriptors, not by the compiled kernel's."""
    return bool(getattr(sys.modules.get(_CONFIG), "cpp_wrapper", False))


def route(key: str) -> Callable[[], None]:
    """Returns the function that undoes this.

    Inductor's worker processes have no hook, and its caches know nothing of Triton's keys.
    """
    tag = getattr(sys.modules.get(_COMPILER_CONFIG), "cache_key_tag", None)
    tag = os.environ.get("TORCH_COMPILE_CACHE_KEY_TAG", "") if tag is None else tag
    undoing = [
        _configure(_CONFIG, "compile_threads", "TORCHINDUCTOR_COMPILE_THREADS", 1, None),
        _configure(
            _COMPILER_CONFIG, "cache_key_tag", "TORCH_COMPILE_CACHE_KEY_TAG", tag + key, tag
        ),
    ]
    _forget_kernels()

    def restore() -> None:
        for undo in undoing:
            undo()
        _forget_kernels()

    return restore


def _configure(
    module: str, name: str, variable: str, value: object, default: object
) -> Callable[[], None]:
    """Sets an option now, and for when its module is first imported."""
    written, before = os.environ.get(variable), getattr(sys.modules.get(module), name, default)

    def assign(text: str | None, setting: object) -> None:
        os.environ.pop(variable, None)
        if text is not None:
            os.environ[variable] = text
        if module in sys.modules:
            setattr(sys.modules[module], name, setting)

    assign(str(value), value)
    return lambda: assign(written, before)


def _forget_kernels() -> None:
    for module, name in _KERNEL_CACHES.items():
        if clear := getattr(getattr(sys.modules.get(module), name, None), "cache_clear", None):
            clear()
