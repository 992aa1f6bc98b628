"""The private names of torch that the bridge leans on. Importing this does not import torch."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from layoutc.bridge.compat import Name, frames

_INDUCTOR = "torch._inductor"
_TUNERS = f"{_INDUCTOR}.runtime.triton_heuristics"

COMPILE_THREADS = Name(f"{_INDUCTOR}.config", "compile_threads")
CPP_WRAPPER = Name(f"{_INDUCTOR}.config", "cpp_wrapper")
STATIC_LAUNCHER_ONLY = Name(f"{_INDUCTOR}.config", "strict_static_cuda_launcher")
CACHE_KEY_TAG = Name("torch.compiler.config", "cache_key_tag")
INDUCTOR_CACHES = (
    Name(f"{_INDUCTOR}.codecache", "PyCodeCache"),
    Name(f"{_INDUCTOR}.async_compile", "CompiledTritonKernels"),
)


# The allocator.


def has_torch_allocator() -> bool:
    return hasattr(sys.modules.get("torch._C"), "_cuda_cudaCachingAllocator_raw_alloc")


def torch_allocator() -> tuple[Callable[[int, int], int], Callable[[int], None]]:
    """One gives an address on the current device for a size and a stream, and one takes it back."""
    native = sys.modules["torch._C"]
    sys.modules["torch.cuda"].init()
    return (
        native._cuda_cudaCachingAllocator_raw_alloc,
        native._cuda_cudaCachingAllocator_raw_delete,
    )


# Inductor.


def is_called_by_inductor() -> bool:
    return any(module.startswith(_INDUCTOR) for module, _ in frames())


def is_compiled_for_cpp_launcher() -> bool:
    """Inductor tells the tuner of each such kernel to keep the cubin."""
    tuners = (f.f_locals.get("self") for module, f in frames() if module == _TUNERS)
    return any(getattr(tuner, "inductor_meta", {}).get("store_cubin") for tuner in tuners)


def cpp_launcher_scales_scratch() -> bool:
    """That of torch 2.11 allocates one program's share for the whole grid."""
    major, minor = sys.modules["torch"].__version__.split(".")[:2]
    return (int(major), int(minor)) >= (2, 13)


def if_imported(name: Name) -> Any:
    return getattr(sys.modules.get(name.module), name.path, None)


def clear_inductor_caches() -> None:
    for kind in filter(None, map(if_imported, INDUCTOR_CACHES)):
        kind.cache_clear()


def overlay_option(option: Name, change: Callable[[Any], object] | None) -> None:
    """Has one of torch's options read as `change(value)`, or with None as its value again.

    Each of torch's config modules has a class of its own, whose `__getattr__` finds the values.
    """
    kind = type(sys.modules.get(option.module))
    if not hasattr(kind, "__getattr__"):  # It is not imported yet.
        return
    if change:
        setattr(kind, option.path, property(lambda config: change(config.__getattr__(option.path))))
    elif option.path in vars(kind):
        delattr(kind, option.path)
