"""Gives each compilation one route, and makes its cache keys and its stages agree on it.

Triton reads its stage hook three times: for the key in memory, for the key on disk, and for the
stages. Other threads may enter or remove a hook in between, and under `AsyncCompileMode` or
`preload` the readings are far apart. So only the first reading counts:

- The key in memory holds a route's tag, and the compilation on a miss is pinned to that route.
- The key on disk is taken together with the stages, which are set on that compilation's own backend.

The two wrappers that do this stay once they are in, since a compilation may outlive its hook. They
change nothing for one that has no route. So do those that lend scratch and that note each kernel.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from layoutc.bridge import autotuner_compat, compat, inductor, jit_compat, memory_hits, scratch
from layoutc.bridge.autotuning import keep_choices_apart
from layoutc.bridge.rewriting import LaunchLimits
from layoutc.bridge.routes import Route, named_in, takes
from layoutc.bridge.stages import Compilation


class _Pin(NamedTuple):
    route: Route | None
    limits: LaunchLimits | None


class _Addition(NamedTuple):
    """To the key in memory, from the stage hook if Triton asks that, and else from a wrapper."""

    route: Route | None
    state: object
    by_hook: str
    by_wrapper: str


_newest: Route | None = None
_addition = _Addition(None, None, "", "")
_pin: ContextVar[_Pin | None] = ContextVar("layoutc_pin", default=None)
_expected = threading.local()
"""Its `answer` gives the addition to a key on disk, for which Triton is about to ask the hook.

Its `arrival` has a source that is being compiled, and what to call with the kernel.
"""


def take_stage_hook() -> None:
    """Whatever hook was there goes on being called."""
    _wrap_compilations()
    autotuner_compat.AUTOTUNER_KEY.wrap_once(_autotuner_key)
    if not compat.asks_hook_for_keys():
        compat.MEMORY_KEY.wrap_once(_memory_key)
    if not isinstance(hook := compat.stage_hook(), _Dispatcher):
        compat.set_stage_hook(_Dispatcher(hook))


def follow(route: Route | None) -> None:
    """Sets the route of the compilations that start from now on. None gives the stage hook back."""
    global _newest
    _newest = route
    keep_choices_apart(route)
    if route:
        memory_hits.shelve(route.key, route.policy)
        route.register()  # `preload` may name it before any launch has.
        return
    compat.set_stage_hook(_foreign_hook())
    autotuner_compat.AUTOTUNER_KEY.unwrap()
    compat.MEMORY_KEY.unwrap()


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
def pinned(route: Route | None, limits: LaunchLimits | None = None) -> Iterator[None]:
    """What this thread compiles meanwhile takes the route. With no limits, Triton launches it."""
    _wrap_compilations()
    token = _pin.set(_Pin(route, limits))
    try:
        yield
    finally:
        _pin.reset(token)


def _wrap_compilations() -> None:
    compat.DISK_KEY.wrap_once(_disk_key)
    compat.COMPILE_ON_MISS.wrap_once(_compile_on_miss)
    compat.NEW_LAUNCHER.wrap_once(scratch.start_launcher)
    compat.NEW_KERNEL.wrap_once(_new_kernel)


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
        (route, _, in_memory, _), answer = _in_memory(), vars(_expected).pop("answer", None)
        on_disk = answer() if answer else route.key if route else ""
        if self.previous is None:
            return on_disk, in_memory
        theirs = self.previous()
        return on_disk + theirs[0], f"{theirs[1]}{in_memory}"


def _will_be_asked() -> bool:
    """A hook in front of ours need not pass Triton's question on."""
    return compat.asks_hook_for_keys() and isinstance(compat.stage_hook(), _Dispatcher)


def _name_in_memory(route: Route | None) -> str:
    return f"-{route.register()}-{compat.is_ttgir_stage_patched()}" if route else ""


def _in_memory() -> _Addition:
    """Each launch comes here, so the result is kept while nothing that it depends on changes."""
    global _addition
    last, state = _addition, compat.stage_hook_and_stage()
    if last.route is not _newest or last.state != state:
        route = _newest
        wrapped = "" if _will_be_asked() else _name_in_memory(current_route())
        last = _addition = _Addition(route, state, _name_in_memory(route), wrapped)
    return last


def _memory_key(original: Callable[..., str], *arguments: Any) -> str:
    return original(*arguments) + _in_memory().by_wrapper


def _autotuner_key(original: Callable[[], str]) -> str:
    """Triton leaves its stage hook out of the key of the timings that it keeps on disk."""
    route, name = current_route(), autotuner_compat.kernel_being_autotuned()
    return original() + (route.key if route and takes(route, name) else "")


def _limits(pin: _Pin | None) -> LaunchLimits:
    if pin is None:
        return limits_of_caller()
    limits = pin.limits or LaunchLimits(False, scratch.why_none_can_be_lent(is_for_jit=True))
    if limits.fixed_descriptors and not limits.why_no_scratch:
        # The process that has set them could not see this kernel's tuner.
        return replace(limits, why_no_scratch=inductor.why_no_scratch())
    return limits


def limits_of_caller() -> LaunchLimits:
    """For a compilation that does not come from the JIT."""
    obstacle = scratch.why_none_can_be_lent(is_for_jit=False)
    return LaunchLimits(inductor.may_build_own_descriptors(), obstacle)


def _disk_key(
    original: Callable[..., str], source: Any, backend: Any, options: Any, *rest: Any, **named: Any
) -> str:
    key, pin = original(source, backend, options, *rest, **named), _pin.get()
    # The JIT comes without a pin only if it had its key in memory before the first hook was on.
    route = pin.route if pin else current_route()
    if route and not pin and jit_compat.is_called_by_jit():
        route = None
    _expected.arrival = None

    def take_route() -> str:
        if route is None:
            return ""
        policy = route.policy
        is_taken = takes(route, source.name) and backend.target.backend == "cuda"
        limits = _limits(pin) if is_taken else LaunchLimits(False, None)  # They ask for the GPU.
        choice = policy and policy.choose(route, source, backend, options, limits)
        taken = choice.route if choice else route
        compilation = Compilation(taken, source, backend, limits) if is_taken else None
        if policy and choice:
            _expected.arrival = source, partial(policy.arrive, route, choice, compilation)
        return compilation.key if compilation else ""

    # A pinned compilation cannot wait to be asked: the hook may be gone by then.
    if not pin and _will_be_asked():
        _expected.answer = take_route
        return key
    _expected.answer = (lambda: "") if _will_be_asked() else None
    return key + take_route()


def _new_kernel(original: Callable[..., None], kernel: Any, source: Any, *rest: Any) -> None:
    """Triton makes one at the end of a compilation, and also of what it finds on disk."""
    original(kernel, source, *rest)
    expected, arrive = vars(_expected).pop("arrival", None) or (None, None)
    if arrive and expected is source:
        arrive(kernel)


def _compile_on_miss(
    original: Callable[..., Any], kernel: Any, key: str, *rest: Any, **named: Any
) -> Any:
    route, key = named_in(key)
    if route is None and (unasked := current_route()) and unasked.is_behind_another:
        compat.MEMORY_KEY.wrap_once(_memory_key)
        route, key = unasked, key + _name_in_memory(unasked)
    signature, device, constants, options, attributes, *others = rest
    if route and route.policy and (found := route.policy.recall(route, kernel, key, device)):
        return found
    if route and not takes(route, kernel.__name__) and not _foreign_hook():
        # From 3.7 on, a stage hook's tag passes for one more argument, and so changes the key on disk.
        attributes = {path: given for path, given in attributes.items() if path[0] < len(signature)}
    rest = signature, device, constants, options, attributes, *others
    variable = jit_compat.async_mode()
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
