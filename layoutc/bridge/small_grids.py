"""Launches a kernel whose programs were merged unasked only on grids that are large enough.

A merged program has a multiprocessor to itself, where several of Triton's share one. So a grid that
Triton runs in one round may take two.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache
from typing import Any

from layoutc.bridge import kernel_compat, torch_compat
from layoutc.bridge.kernel_compat import Launch
from layoutc.bridge.provenance import Provenance, explanation_of, other_versions, small_grid_of
from layoutc.bridge.routes import CHOOSER, Route
from layoutc.bridge.tuning.versions import compile_again
from layoutc.errors import describe


def spare_small_grids(route: Route, kernel: Any) -> None:
    """The unmerged kernel is compiled at the first launch that needs it, as any new variant is."""
    most = small_grid_of(kernel)

    def switch(own: Launch) -> Callable[..., None]:
        unmerged = cache(lambda: torch_compat.untraced(_unmerged)(route, kernel) or own)

        def launch(
            x: int, y: int, z: int, stream: int, function: Any, packed: Any, *rest: Any
        ) -> None:
            run, function, packed, _ = unmerged() if 0 < x * y * z <= most else own
            run(x, y, z, stream, function, packed, *rest)

        return launch

    kernel_compat.launch_through(kernel, switch)


def _unmerged(route: Route, kernel: Any) -> Launch | None:
    origin = Provenance.on(kernel)
    assert origin and route.policy
    passes: Iterable[Any] = route.passes
    passes = (replace(each, merge=False) if each.name == CHOOSER else each for each in passes)
    try:
        compiled = compile_again(kernel, origin, replace(route, passes=tuple(passes)))
        launch = kernel_compat.launch_of(compiled)
    except Exception as fault:
        route.policy.journal.add(
            f"{origin.record.name}: merged on small grids too: {describe(fault)}"
        )
        return None
    explanation = explanation_of(compiled, None)
    reason = f"on grids of up to {small_grid_of(kernel)} programs, {explanation.reason}"
    changes: dict[str, Any] = explanation._replace(reason=reason)._asdict()
    record = replace(origin.record, **changes, process=os.getpid())
    other_versions(kernel).append(record)
    route.policy.journal.add(record)
    return launch
