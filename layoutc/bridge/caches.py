"""Keeps kernels compiled with and without layoutc apart, in memory and on disk.

Triton 3.6 leaves its stage hook out of both cache keys. So while a hook is on, the two functions
that every key goes through add that hook's fingerprint, in all versions alike.
"""

from __future__ import annotations

import hashlib
import inspect
import os
from collections.abc import Callable, Sequence
from functools import cache, wraps
from pathlib import Path
from typing import Any

import layoutc
from layoutc.passmanager import Pass

UNIQUE_TO_THIS_PROCESS = os.urandom(16).hex()


@cache
def _digest_of_sources(root: Path) -> bytes:
    digest = hashlib.sha256()
    for path in sorted(root.rglob("*.py")) if root.is_dir() else [root]:
        digest.update(path.read_bytes())
    return digest.digest()


def _digest_of_pass(kind: type) -> bytes:
    """Covers the whole top-level package of a pass, since the pass may call anything in it."""
    module = inspect.getmodule(kind)
    file = getattr(module, "__file__", None)
    if module is None or file is None or not Path(file).is_file():
        # Defined in a notebook or at a prompt: no later process may reuse what it compiled.
        return f"{UNIQUE_TO_THIS_PROCESS}{id(kind)}".encode()
    root = Path(file)
    while (root.parent / "__init__.py").is_file():
        root = root.parent
    return _digest_of_sources(root)


def fingerprint(passes: Sequence[Pass]) -> str:
    """Changes whenever the passes, their options, or the code of either them or layoutc does."""
    digest = hashlib.sha256(_digest_of_sources(Path(layoutc.__file__).parent))
    for current in passes:
        digest.update(repr(current).encode() + _digest_of_pass(type(current)))
    return digest.hexdigest()


def salt_keys(salt: Callable[[], str]) -> Callable[[], None]:
    """Adds `salt()` to every cache key, and returns the function that undoes this."""
    from triton.backends.nvidia.compiler import CUDABackend
    from triton.runtime import jit

    def salted(original: Callable[..., str]) -> Callable[..., str]:
        @wraps(original)
        def key(*arguments: Any) -> str:
            return original(*arguments) + salt()

        return key

    on_disk, in_memory = CUDABackend.hash, jit.compute_cache_key
    CUDABackend.hash, jit.compute_cache_key = salted(on_disk), salted(in_memory)

    def restore() -> None:
        CUDABackend.hash, jit.compute_cache_key = on_disk, in_memory

    return restore
