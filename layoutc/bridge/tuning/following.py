"""Picks each launch's plan by its sizes, if the decisions differ or merge programs. Nothing is measured."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from typing import Any

from layoutc.bridge import kernel_compat, torch_compat
from layoutc.bridge.kernel_compat import Launch
from layoutc.bridge.routes import Route
from layoutc.bridge.small_grids import sparing
from layoutc.bridge.tuning.versions import SizeReader, Versions
from layoutc.errors import describe
from layoutc.records.decisions import Sizes, nearest, trusted

REMEMBERED_SIZES = 1 << 14


def follow_decisions(route: Route, kernel: Any) -> None:
    kernel_compat.launch_through(kernel, lambda own: _switch(route, Versions(route, kernel, own)))


def launch_for(versions: Versions, plan: str, sizes: Sizes) -> Launch:
    """The kernel's own if the plan can no longer be had, as after a change to layoutc."""
    try:
        launch, reason = versions.launch_of(plan, sizes), "it changes nothing"
    except Exception as fault:
        launch, reason = None, describe(fault)
    if launch:
        versions.report(plan)
    else:
        note = f"{versions.record.name}: passed over the plan '{plan}': {reason}"
        versions.policy.journal.add(note)
    return launch or versions.own


def _switch(route: Route, versions: Versions) -> Callable[..., None]:
    """All plans are compiled now, so that no later launch has to wait for one."""
    decisions = trusted(versions.policy.decisions_on(versions.identity))
    spared = cache(partial(sparing, route, versions.kernel, decisions))
    launches = {
        id(each): spared(torch_compat.untraced(launch_for)(versions, each.plan, each.sizes))
        for each in decisions
    }
    names = {name for decision in decisions for name in decision.arguments}
    reader = SizeReader([argument for argument in versions.arguments if argument.name in names])
    chosen: dict[object, Launch] = {}
    key_of = reader.key

    def choose(grid: tuple[int, int, int], rest: tuple[Any, ...]) -> Launch:
        if len(chosen) >= REMEMBERED_SIZES:
            chosen.clear()
        decision = nearest(decisions, reader.sizes(grid, rest))
        launch = chosen[(*grid, key_of(rest))] = (
            launches[id(decision)] if decision else spared(versions.own)
        )
        return launch

    def launch(x: int, y: int, z: int, stream: int, function: Any, packed: Any, *rest: Any) -> None:
        run, function, packed, _ = chosen.get((x, y, z, key_of(rest))) or choose((x, y, z), rest)
        run(x, y, z, stream, function, packed, *rest)

    return launch
