"""Gives each compilation one route, and makes its cache keys and its stages agree on it.

Triton reads its stage hook three times: for the key in memory, for the key on disk, and for the
stages. Other threads may enter or remove a hook in between, and under `AsyncCompileMode` or
`preload` the readings are far apart. So only the first reading counts:

- The key in memory holds a route's tag, and the compilation on a miss is pinned to that route.
- The key on disk is taken together with the stages, which are set on that compilation's own backend.

The two wrappers that do this stay once they are in, since a compilation may outlive its hook. They
change nothing for one that has no route. So does the one that lends scratch, for the same reason.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from layoutc.bridge import compat, inductor, scratch
from layoutc.bridge.autotuning import Choices
from layoutc.bridge.rewriting import LaunchLimits
from layoutc.bridge.routes import Route, named_in
from layoutc.bridge.stages import Compilation


class _Pin(NamedTuple):
    route: Route | None


_newest: Route | None = None
_last_addition: tuple[Route | None, object, str] = None, None, ""
_pin: ContextVar[_Pin | None] = ContextVar("layoutc_pin", default=None)
_expected = threading.local()
"""Its `answer` gives the addition to a key on disk, for which Triton is about to ask the hook."""
_wrapped: dict[compat.Name, Callable[[], None]] = {}
_lock = threading.Lock()


def take_stage_hook() -> None:
    """Whatever hook was there goes on being called."""
    _wrap_compilations()
    _wrap_once(compat.AUTOTUNER_KEY, _autotuner_key)
    _wrap_once(compat.AUTOTUNER_MISS, _autotuner_miss)
    if not compat.asks_hook_for_keys():
        _wrap_once(compat.MEMORY_KEY, _memory_key)
    if not isinstance(hook := compat.stage_hook(), _Dispatcher):
        compat.set_stage_hook(_Dispatcher(hook))


def follow(route: Route | None) -> None:
    """Sets the route of the compilations that start from now on. None gives the stage hook back."""
    global _newest
    _newest = route
    if route:
        route.register()  # `preload` may name it before any launch has.
        return
    compat.set_stage_hook(_foreign_hook())
    with _lock:
        for name in _wrapped.keys() & {
            compat.AUTOTUNER_KEY,
            compat.AUTOTUNER_MISS,
            compat.MEMORY_KEY,
        }:
            _wrapped.pop(name)()


def foreign_key() -> object:
    """Changes with another tool's hook, and with what that adds to Triton's keys."""
    hook = _foreign_hook()
    return hook and (hook, compat.asks_hook_for_keys() and hook()[1])


def beside_foreign_hook(route: Route) -> Route:
    """Triton 3.6 leaves another tool's hook out of its keys."""
    hook = _foreign_hook()
    is_unkeyed = hook and not compat.asks_hook_for_keys()
    return route.beside(hook, is_behind=False) if is_unkeyed else route


def _foreign_hook() -> Any:
    """The hook on Triton's stages that is not ours, if there is one."""
    hook = compat.stage_hook()
    return hook.previous if isinstance(hook, _Dispatcher) else hook


def current_route() -> Route | None:
    route, hook = _newest, compat.stage_hook()
    if route is None or hook is None:
        return None
    if not isinstance(hook, _Dispatcher):
        return route.beside(hook, is_behind=True)
    return beside_foreign_hook(route) if hook.previous else route


@contextmanager
def pinned(route: Route | None) -> Iterator[None]:
    """What this thread compiles meanwhile takes the route, and is for Triton's own launcher."""
    _wrap_compilations()
    token = _pin.set(_Pin(route))
    try:
        yield
    finally:
        _pin.reset(token)


def _wrap_compilations() -> None:
    _wrap_once(compat.DISK_KEY, _disk_key)
    _wrap_once(compat.COMPILE_ON_MISS, _compile_on_miss)
    _wrap_once(compat.NEW_LAUNCHER, scratch.start_launcher)


def _wrap_once(name: compat.Name, wrapper: Callable[..., Any]) -> None:
    """Again only if a tool that was there before us has since put Triton's own function back."""
    with _lock:
        if name not in _wrapped or name.is_unwrapped():
            _wrapped[name] = name.wrap(wrapper)


@dataclass(frozen=True, eq=False)
class _Dispatcher:
    """What Triton calls: with no stages for additions to its keys, and else to have them changed."""

    previous: Any

    def __call__(self, /, *arguments: Any, **named: Any) -> tuple[str, str] | None:
        if not arguments and not named:  # Each launch asks this, so it comes first.
            return self._additions_to_keys()
        given = dict(zip(("self", "stages"), arguments, strict=False)) | named
        backend, stages = given.get("self"), given.get("stages")
        if stages is None:
            return self._additions_to_keys()
        before = stages.get("ttgir")
        if self.previous:
            self.previous(*arguments, **named)
        if compilation := Compilation.on(backend):
            compilation.note_hook_call(has_lost_stage=stages.get("ttgir") is not before)
        return None

    def _additions_to_keys(self) -> tuple[str, str]:
        route, answer = _newest, vars(_expected).pop("answer", None)
        on_disk = answer() if answer else route.key if route else ""
        in_memory = _name_in_memory(route)
        if self.previous is None:
            return on_disk, in_memory
        theirs = self.previous()
        return on_disk + theirs[0], f"{theirs[1]}{in_memory}"


def _will_be_asked() -> bool:
    """A hook in front of ours need not pass Triton's question on."""
    return compat.asks_hook_for_keys() and isinstance(compat.stage_hook(), _Dispatcher)


def _name_in_memory(route: Route | None) -> str:
    return f"-{route.register()}-{compat.is_ttgir_stage_patched()}" if route else ""


def _memory_key(original: Callable[..., str], *arguments: Any) -> str:
    """Each launch comes here, so the addition is kept while nothing that it depends on changes."""
    global _last_addition
    (route, state, addition), now = _last_addition, compat.stage_hook_and_stage()
    if route is not _newest or state != now:
        route = _newest
        addition = "" if _will_be_asked() else _name_in_memory(current_route())
        _last_addition = route, now, addition
    return original(*arguments) + addition


def _route_key() -> str:
    route = current_route()
    return route.key if route else ""


def _autotuner_key(original: Callable[[], str]) -> str:
    """Triton leaves its stage hook out of the key of the timings that it keeps on disk."""
    return original() + _route_key()


def _autotuner_miss(original: Callable[..., Any], tuner: Any, *rest: Any, **named: Any) -> Any:
    compat.replace_choices(tuner, lambda plain: Choices(plain, _route_key))
    return original(tuner, *rest, **named)


def _disk_key(
    original: Callable[..., str], source: Any, backend: Any, *rest: Any, **named: Any
) -> str:
    key, pin = original(source, backend, *rest, **named), _pin.get()
    # The JIT comes without a pin only if it had its key in memory before the first hook was on.
    route = pin.route if pin else current_route()
    if backend.target.backend != "cuda" or (route and not pin and compat.is_called_by_jit()):
        route = None

    def take_route() -> str:
        if route is None:
            return ""
        fixed_descriptors = not pin and inductor.may_build_own_descriptors()
        limits = LaunchLimits(fixed_descriptors, scratch.why_none_can_be_lent(bool(pin)))
        return Compilation(route, source, backend, limits).key

    # A pinned compilation cannot wait to be asked: the hook may be gone by then.
    if not pin and _will_be_asked():
        _expected.answer = take_route
        return key
    _expected.answer = (lambda: "") if _will_be_asked() else None
    return key + take_route()


def _compile_on_miss(
    original: Callable[..., Any], kernel: Any, key: str, *rest: Any, **named: Any
) -> Any:
    route, key = named_in(key)
    if route is None and (unasked := current_route()) and unasked.is_behind_another:
        _wrap_once(compat.MEMORY_KEY, _memory_key)
        route, key = unasked, key + _name_in_memory(unasked)
    variable = compat.async_mode()
    mode = variable.get()
    token = variable.set(mode and _PinningMode(mode, route))
    try:
        with pinned(route):
            return original(kernel, key, *rest, **named)
    finally:
        variable.reset(token)


@dataclass(frozen=True)
class _PinningMode:
    """Stands in for an `AsyncCompileMode`, whose workers have no pin and whose key has no route."""

    mode: Any
    route: Route | None

    def submit(self, key: str, compile: Callable[[], Any], *rest: Any) -> Any:
        key += _name_in_memory(self.route)
        return self.mode.submit(key, partial(self._run, compile), *rest)

    def _run(self, compile: Callable[[], Any]) -> Any:
        with pinned(self.route):
            return compile()
