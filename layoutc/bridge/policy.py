"""What one hook does with each kernel: which route it takes, and what the report says of it."""

from __future__ import annotations

import hashlib
import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from layoutc.bridge import kernel_compat, memory_hits, torch_compat
from layoutc.bridge.device import current_gpu
from layoutc.bridge.provenance import Provenance, explanation_of, other_versions, small_grid_of
from layoutc.bridge.rewriting import LaunchLimits
from layoutc.bridge.routes import Route, takes
from layoutc.bridge.stages import Compilation
from layoutc.bridge.tuning.plans import route_of, usual_plan
from layoutc.passmanager import Remark
from layoutc.records.decisions import Decision, Identity, trusted
from layoutc.records.explanations import Explanation
from layoutc.records.journal import Compiled, Journal
from layoutc.records.settings import Settings


@dataclass(frozen=True)
class Choice:
    route: Route
    limits: LaunchLimits
    options: Any
    identity: Identity | None = None
    plan: str | None = None
    is_switched: bool = False


def route_for(settings: Settings, on_remark: Callable[[Remark], object] | None) -> Route:
    return Route.create(settings.passes(), settings.loops, on_remark)


class Policy:
    def __init__(
        self,
        settings: Settings,
        decisions: Sequence[Decision],
        journal: Journal,
        add_switch: Callable[[Route, Any], None] | None = None,
    ) -> None:
        """A compile worker launches nothing, and so adds no switch."""
        self.settings, self.decisions, self.journal = settings, decisions, journal
        self._add_switch = add_switch
        self._by_identity = defaultdict[Identity, list[Decision]](list)
        for decision in decisions:
            self._by_identity[decision.identity].append(decision)
        followed = (
            [] if settings.tunes else [(d.identity, d.sizes, d.plan, d.rejected) for d in decisions]
        )
        parts = settings.only, settings.skip, settings.tunes, bool(settings.decisions), followed
        self.key = hashlib.sha256(repr(parts).encode()).hexdigest()[:16]

    def decisions_on(self, identity: Identity) -> list[Decision]:
        return self._by_identity.get(identity, [])

    def choose(
        self, route: Route, source: Any, backend: Any, options: Any, limits: LaunchLimits
    ) -> Choice:
        choice = Choice(route, limits, options)
        is_served = backend.target.backend == "cuda" and kernel_compat.is_from_python(source)
        is_free = takes(route, source.name) and not route.is_rewritten
        if not (self.settings.decisions and is_served and is_free):
            return choice
        identity = Identity(
            source.name,
            kernel_compat.source_digest(source.fn),
            kernel_compat.variant_digest(source, options),
            current_gpu().name or f"sm_{backend.target.arch}",
            kernel_compat.triton_release(),
        )
        decisions = trusted(self.decisions_on(identity))
        if self.settings.tunes or not decisions:
            return replace(choice, identity=identity, is_switched=self.settings.tunes)
        plan = usual_plan(decisions)
        differ = any(decision.plan != plan for decision in decisions)
        return Choice(route_of(plan, route), limits, options, identity, plan, differ)

    def arrive(
        self, route: Route, choice: Choice, compilation: Compilation | None, kernel: Any
    ) -> None:
        """Triton has compiled the kernel, or found it on disk."""
        source = kernel.src
        if left_out := self.settings.why_left_out(source.name):
            explanation = Explanation("skipped", left_out)
        elif compilation is None:
            explanation = Explanation("left", "layoutc specializes only for NVIDIA's GPUs")
        else:
            explanation = explanation_of(kernel, choice.plan)
        record = Compiled(
            source.name,
            *kernel_compat.place_of(source),
            torch_compat.is_generated(source),
            **explanation._asdict(),
            is_cached=not compilation.has_run if compilation else None,
            process=os.getpid(),
            identity=choice.identity and list(choice.identity),
            plan=choice.plan,
        )
        spares_small_grids = kernel_compat.is_from_python(source) and small_grid_of(kernel) > 0
        is_switched = choice.is_switched or spares_small_grids
        origin = Provenance(record, choice.limits, dict(vars(choice.options)), is_switched)
        origin.put_on(kernel)
        self.adopt(route, kernel, is_from_cache=False)

    def adopt(self, route: Route, kernel: Any, is_from_cache: bool) -> None:
        """Takes a kernel that `arrive` has seen, in this process or another."""
        if origin := Provenance.on(kernel):
            self._add(origin.record, is_from_cache)
            if self._add_switch and origin.is_switched:
                self._add_switch(route, kernel)

    def recall(self, route: Route, function: Any, key: str, device: int) -> Any:
        """The kernel that an earlier hook has left in the JIT's memory under this key, or None."""
        kernel = memory_hits.take_back(route.key, function, key, device)
        if origin := Provenance.on(kernel):
            for record in origin.record, *other_versions(kernel):
                self._add(record, is_from_cache=True)
        return kernel

    def _add(self, record: Compiled, is_from_cache: bool) -> None:
        if is_from_cache:
            is_cached = None if record.is_cached is None else True
            record = replace(record, is_cached=is_cached, process=os.getpid())
        self.journal.add(record)
