"""Stands between a program and each kernel's launcher, and decides at the first launch with new sizes."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from math import inf
from threading import RLock
from typing import Any

from layoutc.bridge import autotuner_compat, compat, kernel_compat, torch_compat
from layoutc.bridge.kernel_compat import PROFILING, Launch
from layoutc.bridge.routes import Route
from layoutc.bridge.tuning import stopwatch
from layoutc.bridge.tuning.following import REMEMBERED_SIZES, launch_for
from layoutc.bridge.tuning.measuring import Measurer
from layoutc.bridge.tuning.outputs import Unmeasurable
from layoutc.bridge.tuning.plans import usual_plan
from layoutc.bridge.tuning.versions import SizeReader, Versions
from layoutc.records.decisions import Decision, Sizes, changes_launch, nearest, trusted
from layoutc.records.journal import Place, Timed

_EXACT_SIZES, _NEAR = 8, 0.6
"""After so many sizes, a variant's launches are new only at this distance from all earlier ones."""
_TIMED_LAUNCHES, _PATIENCE_SECONDS = 3, 2
"""Where no plans are compared, so many of the program's own launches are timed."""


def tune_launches(is_on: Callable[[], bool], route: Route, kernel: Any) -> None:
    """A function that `torch.compile` has made keeps its kernels, even once the hook is not on."""
    kernel_compat.launch_through(kernel, lambda own: _Switch(is_on, Versions(route, kernel, own)))


@dataclass(eq=False)
class _Site:
    """How the launches with some sizes go."""

    sizes: Sizes
    launch: Launch
    timed: Timed
    samples_wanted: int = 0
    samples: list[float] = field(default_factory=list)
    retry_after: float = inf
    """The launches after which it is tried again to measure."""

    @property
    def is_due(self) -> bool:
        return self.timed.launches >= self.retry_after


def _is_autotuning() -> bool:
    trials = autotuner_compat.is_autotuners_trial, torch_compat.is_inductors_trial
    return any(is_trial(*frame) for frame in compat.frames() for is_trial in trials)


class _Switch:
    def __init__(self, is_on: Callable[[], bool], versions: Versions) -> None:
        self._is_on, self._versions, self._journal = is_on, versions, versions.policy.journal
        self._measurer, self._deciding = Measurer(versions), RLock()
        self._reader = SizeReader(self._measurer.size_arguments)
        self._decisions = list(versions.policy.decisions_on(versions.identity))
        self._by_key: dict[object, _Site] = {}
        self._sites: list[_Site] = []

    def __call__(
        self, x: int, y: int, z: int, stream: int, function: Any, packed: Any, *rest: Any
    ) -> None:
        """An autotuner's launches are not the program's, and are not counted.

        Of its tiles, those that the planner has changed are measured, so that none loses for that.
        """
        key, is_on = (x, y, z, self._reader.key(rest)), self._is_on() and x and y and z
        site, is_counted = self._by_key.get(key), is_on and not _is_autotuning()
        is_open = site is None or site.is_due
        if is_open and (is_counted or (is_on and site is None and self._measurer.is_changed)):
            site = torch_compat.untraced(self._site_for)(key, (x, y, z), stream, rest)
        run, function, packed, _ = site.launch if site else self._versions.own
        launch = partial(run, x, y, z, stream, function, packed, *rest)
        if site and is_counted and len(site.samples) < site.samples_wanted:
            torch_compat.untraced(self._launch_timed)(site, launch, stream)
        else:
            launch()
        if site and is_counted:
            self._journal.count_launch(site.timed)

    def _launch_timed(self, site: _Site, launch: Callable[[], None], stream: int) -> None:
        """The work before it may wait for a peer, so a time that is long in coming is done without."""
        with stopwatch.on_stream(stream):
            if stopwatch.is_capturing():
                return launch()
            wanted, site.samples_wanted = site.samples_wanted, 0
            with suppress(stopwatch.Overdue):
                site.samples += stopwatch.microseconds(launch, _PATIENCE_SECONDS)
                site.samples_wanted, site.timed.microseconds = wanted, round(min(site.samples), 1)
        return None

    def _site_for(
        self, key: object, grid: tuple[int, ...], stream: int, rest: tuple[Any, ...]
    ) -> _Site:
        sizes = self._reader.sizes(grid, rest)
        with self._deciding, stopwatch.on_stream(stream), torch_compat.unobserved():
            site = self._known_site(sizes)
            if site is None or (site.is_due and not stopwatch.is_capturing()):
                earlier, site = site, self._new_site(sizes, stream, rest[PROFILING:], site)
                self._sites = [each for each in self._sites if each is not earlier] + [site]
                self._by_key.clear()
            if len(self._by_key) >= REMEMBERED_SIZES:
                self._by_key.clear()
            self._by_key[key] = site
            return site

    def _known_site(self, sizes: Sizes) -> _Site | None:
        if site := next((site for site in self._sites if site.sizes == sizes), None):
            return site
        if len(self._sites) < _EXACT_SIZES or any(each.sizes == sizes for each in self._decisions):
            return None
        near = (site for site in self._sites if sizes.distance(site.sizes) < _NEAR)
        others = (site for site in near if not changes_launch(site.timed.plan))
        return min(others, key=lambda site: sizes.distance(site.sizes), default=None)

    def _new_site(
        self, sizes: Sizes, stream: int, values: tuple[Any, ...], earlier: _Site | None
    ) -> _Site:
        if decision := next((each for each in self._decisions if each.sizes == sizes), None):
            settings = self._versions.policy.settings
            if settings.plans or settings.reorder_sums:
                self._journal.add(
                    f"{decision.kernel}: sizes that the file has were not measured again"
                )
            return self._decided(decision)
        try:
            decision = self._measurer.decide(sizes, stream, values)
        except Unmeasurable as obstacle:
            site = self._undecided(sizes, str(obstacle))
            if obstacle.may_pass:
                site.retry_after = max(2 * earlier.retry_after, 1) if earlier else 0
            return site
        if decision is None:
            return self._undecided(sizes, None)
        self._decisions.append(decision)
        for site in self._sites:  # It may be nearer to them, or have rejected their plan.
            site.launch = self._launch_for(site.sizes)
        return self._decided(decision)

    def _launch_for(self, sizes: Sizes) -> Launch:
        """By the nearest decision so far. Unlike `layoutc exec`, it may merge on a small grid."""
        decisions = trusted(self._decisions)
        decision = nearest(decisions, sizes)
        return launch_for(
            self._versions, decision.plan if decision else usual_plan(decisions), sizes
        )

    def _timed(self, sizes: Sizes, **facts: Any) -> Timed:
        record = self._versions.record
        place = Place(record.name, record.file, record.line, record.is_generated)
        timed = Timed(place, self._versions.identity.variant, str(sizes), **facts)
        self._journal.add(timed)
        return timed

    def _decided(self, decision: Decision) -> _Site:
        sizes, plan, times = decision.sizes, decision.plan, decision.microseconds
        time = times.get(plan, 0.0)
        timed = self._timed(
            sizes, plan=plan, times=times, rejected=decision.rejected, microseconds=time
        )
        return _Site(sizes, self._launch_for(sizes), timed)

    def _undecided(self, sizes: Sizes, note: str | None) -> _Site:
        samples = 0 if self._measurer.may_wait else _TIMED_LAUNCHES
        launch = self._launch_for(sizes) if note else self._versions.own
        return _Site(sizes, launch, self._timed(sizes, note=note), samples)
