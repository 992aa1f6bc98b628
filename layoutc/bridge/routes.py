"""A route is what layoutc does to a kernel on its way through Triton. A cache key names one.

Triton's cache on disk gets `code_key`, once the hook's policy has picked the kernel's route. The
caches in front of it (Inductor's, the autotuner's) get `key`, which covers the policy. The JIT's
memory gets the tag from `register`, which is also this process's own.
"""

from __future__ import annotations

import hashlib
import inspect
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from layoutc.bridge.mending import MEND
from layoutc.errors import UsageError
from layoutc.passmanager import Pass, Remark, parse_pipeline

if TYPE_CHECKING:
    from layoutc.bridge.policy import Policy

_UNIQUE_TO_THIS_PROCESS = os.urandom(16).hex()
CHOOSER, MERGER = "choose-loops", "merge-programs"
WINDOWS, PLANNER = "pointers-to-descriptors", "warp-specialize"
SWIZZLER = "optimize-swizzles"
_CHOICES = "marked", "auto", "forced"
_TAG = re.compile(r"(layoutc-[0-9a-f]+)\.[0-9a-f]{16}")

_by_key: dict[str, Route] = {}
_tags: dict[str, str] = {}
_other_hooks: dict[int, object] = {}
"""They are kept alive, so that an `id` in a key stands for one hook only."""


def ignore(remark: Remark) -> None:
    """An `on_remark` for when the report is all that anyone reads."""


@dataclass(frozen=True)
class Route:
    passes: tuple[Pass, ...]
    on_remark: Callable[[Remark], object] | None
    policy: Policy | None = None
    """A hook's has one, which may leave a kernel out or give it other passes."""
    is_rewritten: bool = False
    """Whether the kernel comes from the scheduling passes. Triton's specializer crashes on many."""
    is_behind_another: bool = False
    """Whether another tool's hook has taken the place of ours, and so has the say on calling it."""
    other_hook: str = ""
    """Stands in the keys for one that no key of Triton's accounts for."""

    @classmethod
    def create(
        cls, passes: Sequence[Pass], loops: str, on_remark: Callable[[Remark], object] | None
    ) -> Route:
        return cls(with_preparation(passes, loops), on_remark)

    @cached_property
    def code_key(self) -> str:
        """The same in every process that would compile the same code from a kernel."""
        return f"layoutc-{_fingerprint(self.passes)}{self.is_rewritten:d}{self.other_hook}"

    @cached_property
    def key(self) -> str:
        """For the caches in front of the compiler, which cannot tell one kernel from another."""
        return self.code_key + (self.policy.key if self.policy else "")

    @property
    def is_heard(self) -> bool:
        return self.on_remark not in (None, ignore)

    def for_rewritten(self) -> Route:
        return replace(self, is_rewritten=True)

    def beside(self, hook: object, is_behind: bool) -> Route:
        """With a hook that no key of Triton's accounts for, so that no other process can share."""
        _other_hooks[id(hook)] = hook
        name = f"{_UNIQUE_TO_THIS_PROCESS}{id(hook):x}{is_behind:d}"
        if name not in self._beside:
            self._beside[name] = replace(self, other_hook=name, is_behind_another=is_behind)
        return self._beside[name]

    @cached_property
    def _beside(self) -> dict[str, Route]:
        return {}

    def register(self) -> str:
        """Returns the tag that names it in a key of the JIT's memory, for `named_in` to find.

        No two processes have the same tag: `preload` takes a key from another process, and where
        layoutc is not on yet, files Triton's own kernel under it.
        """
        key = self._key_in_memory
        _by_key[key] = self
        return _tags.get(key) or _tags.setdefault(key, f"{key}.{os.urandom(8).hex()}")

    @cached_property
    def _key_in_memory(self) -> str:
        """A tuner's kernels launch through that very tuner."""
        is_own = self.policy and self.policy.settings.tunes
        return self.key + (os.urandom(8).hex() if is_own else "")


def with_preparation(passes: Sequence[Pass], loops: str) -> tuple[Pass, ...]:
    """With the choice of loops, the merging of programs, and the windows, in front of the planner.

    Where unmarked loops are taken, so are the buffers of Triton's own pipeliner.
    """
    if loops not in _CHOICES:
        raise UsageError(f"loops is one of {', '.join(map(repr, _CHOICES))}, not {loops!r}")
    passes, names = list(passes), [current.name for current in passes]
    if PLANNER in names:
        specializer = passes[names.index(PLANNER)]
        index = min(names.index(name) for name in (MERGER, WINDOWS, PLANNER) if name in names)
        passes[index:index] = _choosing(
            loops, passes[names.index(MERGER)] if MERGER in names else None
        )
        if WINDOWS not in names:
            disjoint = str(getattr(specializer, "assume_disjoint", True)).lower()
            options = f"marked=true stores=false paying-stores=true assume-disjoint={disjoint}"
            passes.insert(passes.index(specializer), *parse_pipeline(f"{WINDOWS}{{{options}}}"))
        if loops == "auto" and SWIZZLER not in names:
            passes += parse_pipeline(SWIZZLER)
    return tuple(passes)


def _choosing(loops: str, merger: Any) -> Sequence[Pass]:
    """Only unmarked loops are merged unasked. The cost model counts on no more than the merger does."""
    if loops != "auto":
        return parse_pipeline(CHOOSER if loops == "marked" else "")
    if merger is None:
        return parse_pipeline(f"{CHOOSER}{{unmarked=true}},{MERGER}")
    options = f"unmarked=true merge={merger.when != 'never'} tables={merger.tables}"
    return parse_pipeline(f"{CHOOSER}{{{options.lower()}}}")


def takes_unmarked_loops(passes: Sequence[Pass]) -> bool:
    return any(getattr(current, "unmarked", False) for current in passes)


def takes(route: Route, kernel: str) -> bool:
    return not (route.policy and route.policy.settings.why_left_out(kernel))


def named_in(key: str) -> tuple[Route | None, str]:
    """The route that a key of the JIT's memory names, and that key as this process writes it."""
    routes = [_by_key[name] for name in _TAG.findall(key) if name in _by_key]
    return routes[-1] if routes else None, _TAG.sub(lambda tag: _tags.get(tag[1], tag[0]), key)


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
        return f"{_UNIQUE_TO_THIS_PROCESS}{id(kind)}".encode()
    root = Path(file)
    while (root.parent / "__init__.py").is_file():
        root = root.parent
    return _digest_of_sources(root)


def _fingerprint(passes: Sequence[Pass]) -> str:
    """Changes whenever the passes, their options, or the code of either them or layoutc does."""
    digest = hashlib.sha256(_digest_of_sources(Path(__file__).parents[1]))
    for current in (*passes, *parse_pipeline(MEND)):
        digest.update(repr(current).encode() + _digest_of_pass(type(current)))
    return digest.hexdigest()
