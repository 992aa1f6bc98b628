"""Makes `torch.compile` go through the hook. It imports no part of torch that is not yet loaded.

Inductor's caches know nothing of Triton's keys. So while a hook is on, their tag reads otherwise. It
is not assigned: that would hold for one thread only, and lose the user's own value. Nor is it put in
the environment, where a child process without a hook would find it.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from layoutc.bridge import torch_compat
from layoutc.bridge.torch_compat import CACHE_KEY_TAG, COMPILE_THREADS, TEMPLATE_TIMINGS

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


def key_caches(key: str | None, is_serial: bool = False) -> None:
    """Takes the key of the newest hook, or None once there is none.

    `is_serial` keeps compilations in this process, for passes that no worker could import.
    """
    global _key
    earlier, _key = _key, None
    if earlier and earlier in (tag := torch_compat.if_imported(CACHE_KEY_TAG) or ""):
        # The user has assigned what they read.
        config = sys.modules[CACHE_KEY_TAG.module]
        setattr(config, CACHE_KEY_TAG.path, tag.replace(f"-{earlier}", ""))
    _key = key
    torch_compat.overlay_option(CACHE_KEY_TAG, _tagged if key else None)
    torch_compat.overlay_option(COMPILE_THREADS, (lambda threads: 1) if is_serial else None)
    if key and torch_compat.if_imported(TEMPLATE_TIMINGS):
        TEMPLATE_TIMINGS.wrap_once(_template_timings)
    if key != earlier:
        torch_compat.clear_inductor_caches()


def _tagged(text: str) -> str:
    key = _key  # Another thread may remove the hook meanwhile.
    return f"{text}-{key}" if key else text


def _template_timings(
    original: Callable[..., Any],
    cache: Any,
    choices: Any,
    op: str,
    inputs: str,
    *rest: Any,
    **named: Any,
) -> Any:
    """What `max-autotune` has timed is kept on disk without the tag."""
    return original(cache, choices, op, _tagged(inputs), *rest, **named)
