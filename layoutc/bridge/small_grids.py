"""Launches a kernel whose programs were merged unasked only on grids that are large enough.

A merged program has a multiprocessor to itself, where several of Triton's share one. So a grid that
Triton runs in one round may take two.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from math import prod
from threading import Lock
from typing import Any

from layoutc.bridge import dispatch, kernel_compat, torch_compat
from layoutc.bridge.kernel_compat import Launch
from layoutc.bridge.provenance import Provenance, explanation_of, other_versions, small_grid_of
from layoutc.bridge.routes import CHOOSER, Route
from layoutc.bridge.tuning.plans import route_of
from layoutc.bridge.tuning.versions import compile_again
from layoutc.errors import describe
from layoutc.records.decisions import PLANNER_PLAN, Decision


def spare_small_grids(route: Route, kernel: Any) -> None:
    kernel_compat.launch_through(kernel, lambda own: sparing(route, kernel, [], own).run)


def sparing(route: Route, kernel: Any, decisions: Sequence[Decision], merged: Launch) -> Launch:
    """For a version of the kernel. From the smallest grid that was measured on, the decisions hold.

    The unmerged kernel is compiled at the first launch that needs it, as any new variant is.
    """
    small = small_grid_of(merged.kernel) if merged.kernel else 0
    most = min([small, *(prod(decision.grid) - 1 for decision in decisions)])
    if most < 1:
        return merged
    route = route_of(PLANNER_PLAN, route) if decisions else route
    compiling, unmerged = Lock(), None

    def compile_once() -> Launch:
        nonlocal unmerged
        with compiling:  # A second kernel would replace one that may be running.
            unmerged = unmerged or _unmerged(route, kernel, most) or merged
        return unmerged

    def launch(x: int, y: int, z: int, stream: int, function: Any, packed: Any, *rest: Any) -> None:
        chosen = unmerged if 0 < x * y * z <= most else merged
        run, function, packed, _ = chosen or torch_compat.untraced(compile_once)()
        run(x, y, z, stream, function, packed, *rest)

    return Launch(launch)


def _unmerged(route: Route, kernel: Any, most: int) -> Launch | None:
    """The hook that is on by now hears of it."""
    origin, policy = Provenance.on(kernel), (dispatch.current_route() or route).policy
    assert origin and policy
    passes: Iterable[Any] = route.passes
    passes = (replace(each, merge=False) if each.name == CHOOSER else each for each in passes)
    try:
        compiled = compile_again(kernel, origin, replace(route, passes=tuple(passes)))
        launch = kernel_compat.launch_of(compiled)
    except Exception as fault:
        policy.journal.add(f"{origin.record.name}: merged on small grids too: {describe(fault)}")
        return None
    explanation = explanation_of(compiled, None)
    reason = f"on grids of up to {most} programs, {explanation.reason}"
    changes: dict[str, Any] = explanation._replace(reason=reason)._asdict()
    record = replace(origin.record, **changes, plan=None, process=os.getpid())
    other_versions(kernel).append(record)
    policy.journal.add(record)
    return launch
