"""Routes `@triton.jit` compilations through a layoutc pipeline."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from threading import RLock
from typing import Any

from layoutc.bridge import dispatch, inductor, inductor_workers
from layoutc.bridge.compat import installed_version
from layoutc.bridge.policy import Policy, route_for
from layoutc.bridge.provenance import Provenance
from layoutc.bridge.routes import Route
from layoutc.bridge.small_grids import spare_small_grids
from layoutc.bridge.torch_compat import WATCHED_MODULES
from layoutc.bridge.tuning.following import follow_decisions
from layoutc.bridge.tuning.tuner import tune_launches
from layoutc.passmanager import Remark
from layoutc.records.journal import Journal
from layoutc.records.report import Report
from layoutc.records.settings import Settings
from layoutc.startup.layoutc_imports import ImportWatcher

_active: list[Hook] = []
_lock = RLock()


class Hook:
    """On from the moment it is made until `remove()`, or the end of its `with` block.

    Of several hooks, the newest that is still on decides, in every thread.
    """

    def __init__(
        self,
        settings: Settings,
        on_remark: Callable[[Remark], object] | None,
        folder: str | None = None,
    ) -> None:
        """The records also go to the folder, from which `layoutc exec` reads them."""
        installed_version()
        route = route_for(settings, on_remark)
        commands = (hook._policy.journal.folder for hook in tuple(_active))
        journal = Journal(folder or next(filter(None, commands), None))
        if journal.folder and not folder:
            journal.add("the program has a hook of its own, whose options hold while it is on")
        add_switch = partial(_add_switch, lambda: self in _active)
        self._policy: Policy = Policy(settings, settings.load_decisions(), journal, add_switch)
        self._route = replace(route, policy=self._policy)
        self.__enter__()

    def __enter__(self) -> Hook:
        with _lock:
            dispatch.take_stage_hook()
            if self not in _active:
                _active.append(self)
                _follow_newest()
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()

    def remove(self) -> None:
        """Kernels launched from now on are plain Triton's again."""
        with _lock:
            if self in _active:
                _active.remove(self)
                _follow_newest()

    def report(self) -> Report:
        """On each kernel that this process has so far compiled under the hook, or taken from a cache."""
        return Report.of(
            list(self._policy.journal.records), self._policy.decisions, self._policy.settings
        )


def _add_switch(is_on: Callable[[], bool], route: Route, kernel: Any) -> None:
    """A kernel that `layoutc.schedule` has rewritten has no identity, so it is never tuned."""
    origin = Provenance.on(kernel)
    assert origin and route.policy
    if route.policy.settings.tunes and origin.record.identity:
        tune_launches(is_on, route, kernel)
    elif origin.record.plan:
        follow_decisions(route, kernel)
    else:
        spare_small_grids(route, kernel)


def _newest_route() -> Route | None:
    """An import may ask without the lock, while another thread removes the last hook."""
    return next((hook._route for hook in _active[-1:]), None)


def _follow_newest() -> None:
    dispatch.follow(_newest_route())
    _WATCHER.watch(bool(_active))
    reach_inductor()


def reach_inductor() -> None:
    """As far as it has been imported."""
    route = _newest_route()
    is_serial = bool(route and not inductor_workers.can_take(route))
    inductor.key_caches(route.key if route else None, is_serial)
    if route:
        inductor_workers.install()


_WATCHER = ImportWatcher(WATCHED_MODULES.__contains__, lambda name: reach_inductor())
