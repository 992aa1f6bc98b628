"""Has Inductor's worker processes compile under this process's hook, and takes their kernels in.

Each job carries the hook along, so it does not matter when the workers were started. The wrappers
stay after the last hook, since a forked worker may still have one.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from layoutc.bridge import device, dispatch, inductor, kernel_compat, torch_compat
from layoutc.bridge.policy import Policy, route_for
from layoutc.bridge.provenance import Provenance
from layoutc.bridge.rewriting import LaunchLimits
from layoutc.bridge.routes import Route, ignore
from layoutc.errors import DeclinedWarning
from layoutc.passmanager import Remark
from layoutc.passmanager.registry import is_installed
from layoutc.records.decisions import Decision, passes_of
from layoutc.records.journal import Journal
from layoutc.records.settings import Settings

_REMARKS = "layoutc_remarks"
"""An attribute of a tuner that comes straight from a worker: the remarks, and the warnings."""


def can_take(route: Route) -> bool:
    """Whether a worker would find each pass, also of the plans that decisions name."""
    plans = {decision.plan for decision in route.policy.decisions} if route.policy else set()
    passes = [*route.passes, *(current for plan in plans for current in passes_of(plan))]
    return all(is_installed(type(current)) for current in passes)


def install() -> None:
    for name, wrapper in (
        (torch_compat.NEW_JOB, _new_job),
        (torch_compat.PRECOMPILE, _precompile),
        (torch_compat.STATIC_KERNEL, _static_kernel),
    ):
        if torch_compat.if_imported(name):
            name.wrap_once(wrapper)


@dataclass(frozen=True)
class _JobHook:
    """All that a worker needs to compile what this process would. It must not touch the GPU."""

    settings: Settings
    decisions: Sequence[Decision]
    gpu: device.Gpu
    limits: LaunchLimits
    is_heard: bool
    warns: bool


@dataclass(frozen=True)
class _Pool:
    workers: Any
    route: Route | None

    def submit(self, job: Callable[..., Any], *arguments: Any) -> Any:
        route, hook = self.route, None
        if route and (policy := route.policy):
            hook = _JobHook(
                policy.settings,
                policy.decisions,
                device.current_gpu(),
                dispatch.limits_of_caller(),
                is_heard=route.is_heard,
                warns=route.on_remark is None,
            )
        return self.workers.submit(_work, hook, job, *arguments)


def _new_job(original: Callable[..., Any], compiler: Any, *rest: Any, **named: Any) -> Any:
    carrying = partial(_Pool, route=dispatch.current_route())
    return original(torch_compat.with_pool(compiler, carrying), *rest, **named)


def _work(hook: _JobHook | None, job: Callable[..., Any], *arguments: Any) -> Any:
    """In a worker, which does one job at a time. A job gives a tuner, and its time."""
    if hook is None:
        inductor.key_caches(None)
        with dispatch.pinned(None):
            return job(*arguments)
    remarks: list[Remark] = []
    on_remark = remarks.append if hook.is_heard else None if hook.warns else ignore
    policy = Policy(hook.settings, hook.decisions, Journal())
    route = replace(route_for(hook.settings, on_remark), policy=policy)
    install()
    inductor.key_caches(route.key)
    device.told.set(hook.gpu)
    with dispatch.pinned(route, hook.limits), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", DeclinedWarning)
        result = job(*arguments)
    declines = [str(each.message) for each in caught if each.category is DeclinedWarning]
    setattr(result[0], _REMARKS, (remarks, declines))
    return result


def _precompile(original: Callable[..., Any], tuner: Any, *rest: Any, **named: Any) -> Any:
    """The kernels that a tuner already has are from a worker, or from Inductor's cache of graphs."""
    route, said = dispatch.current_route(), vars(tuner).pop(_REMARKS, None)
    if route and route.policy and not torch_compat.has_launchers(tuner):
        for kernel in torch_compat.kernels_of(tuner):
            if (origin := Provenance.on(kernel)) and origin.is_switched:
                kernel_compat.reload_with(kernel.src, torch_compat.reloader_in(named))
            route.policy.adopt(route, kernel, is_from_cache=said is None)
        remarks, declines = said or ((), ())
        for remark in remarks:
            (route.on_remark or ignore)(remark)
        for message in declines:
            warnings.warn(message, DeclinedWarning, stacklevel=1)
    return original(tuner, *rest, **named)


def _static_kernel(original: Callable[..., Any], kernel: Any, *rest: Any, **named: Any) -> Any:
    """The static launcher keeps no metadata, and has no room for a switch. None does without it."""
    origin = Provenance.on(kernel)
    static = None if origin and origin.is_switched else original(kernel, *rest, **named)
    if origin and static is not None:
        origin.put_on(static)
    return static
