"""The private names of torch that the bridge leans on. Importing this does not import torch."""

from __future__ import annotations

import copy
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from types import FrameType
from typing import Any

from layoutc.bridge.compat import Name, frames, loaded

_INDUCTOR = "torch._inductor"
_TUNERS = f"{_INDUCTOR}.runtime.triton_heuristics"

COMPILE_THREADS = Name(f"{_INDUCTOR}.config", "compile_threads")
CPP_WRAPPER = Name(f"{_INDUCTOR}.config", "cpp_wrapper")
STATIC_LAUNCHER_ONLY = Name(f"{_INDUCTOR}.config", "strict_static_cuda_launcher")
CACHE_KEY_TAG = Name("torch.compiler.config", "cache_key_tag")
NEW_JOB = Name(f"{_INDUCTOR}.async_compile", "AsyncCompile.triton")
PRECOMPILE = Name(_TUNERS, "CachingAutotuner.precompile")
STATIC_KERNEL = Name(_TUNERS, "StaticTritonCompileResult.can_statically_launch")
TEMPLATE_TIMINGS = Name(f"{_INDUCTOR}.codecache", "PersistentCache.lookup")
INDUCTOR_CACHES = (
    Name(f"{_INDUCTOR}.codecache", "PyCodeCache"),
    Name(f"{_INDUCTOR}.async_compile", "CompiledTritonKernels"),
)

WATCHED_MODULES = frozenset(
    name.module for name in (COMPILE_THREADS, CACHE_KEY_TAG, NEW_JOB, PRECOMPILE, TEMPLATE_TIMINGS)
)
"""Those in which a hook changes something, once they are imported."""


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


# Measuring.


def keep_gpu_busy(cycles: int) -> None:
    sys.modules["torch.cuda"]._sleep(cycles)


@contextmanager
def unobserved() -> Iterator[None]:
    """Hides tensor operations from the program's modes, such as activation checkpointing."""
    modes = loaded("torch.utils._python_dispatch")._disable_current_modes()
    with modes, sys.modules["torch._C"].DisableTorchFunction():
        yield


def untraced(function: Callable[..., Any]) -> Callable[..., Any]:
    """A launch may come from eager code inside `torch.compile`, which would trace our frames."""
    is_traced = "torch._dynamo" in sys.modules
    return sys.modules["torch"].compiler.disable(function) if is_traced else function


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
    """None also while its module is being imported, and has not got to it."""
    found = sys.modules.get(name.module)
    for step in name.path.split("."):
        found = getattr(found, step, None)
    return found


def is_generated(source: Any) -> bool:
    """Whether the kernel stands in a module that Inductor has written."""
    return str(getattr(getattr(source, "fn", None), "__module__", "")).startswith(_INDUCTOR)


def is_inductors_trial(module: str, frame: FrameType) -> bool:
    return module.startswith(_INDUCTOR) and frame.f_code.co_name.startswith("bench")


def with_pool(compiler: Any, change: Callable[[Any], object]) -> Any:
    """A copy of Inductor's `AsyncCompile` that gives its jobs to `change(pool of workers)`."""
    changed = copy.copy(compiler)
    changed.process_pool = lambda: change(compiler.process_pool())
    return changed


def kernels_of(tuner: Any) -> list[Any]:
    """Those that one of Inductor's tuners has so far: Triton's, or static ones made of them."""
    return [result.kernel for result in tuner.compile_results]


def has_launchers(tuner: Any) -> bool:
    return bool(tuner.launchers)


def reloader_in(arguments: Mapping[str, Any]) -> Callable[[], Any]:
    """From those of `precompile`. It gives the kernel anew, with its Python function."""
    return lambda: arguments["reload_kernel"]().fn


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
