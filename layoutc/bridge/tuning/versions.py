"""One variant of a kernel under each plan. All take the same arguments."""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from operator import index, itemgetter
from typing import Any

from layoutc.bridge import kernel_compat
from layoutc.bridge.arguments import Argument, arguments_in_ir
from layoutc.bridge.dispatch import pinned
from layoutc.bridge.kernel_compat import PROFILING, Launch
from layoutc.bridge.launcher import launch_program
from layoutc.bridge.planning import Compiler
from layoutc.bridge.provenance import Provenance, explanation_of, other_versions
from layoutc.bridge.routes import Route, ignore
from layoutc.bridge.tuning.plans import route_of
from layoutc.passmanager import parse_pipeline
from layoutc.records.decisions import PLANNER_PLAN, Identity, Sizes, changes_launch
from layoutc.records.explanations import Explanation


def compile_again(kernel: Any, origin: Provenance, route: Route) -> Any:
    """The same variant on another route, with no remarks and no record."""
    import triton

    source, target = kernel_compat.live(kernel.src), kernel.metadata.target
    with pinned(replace(route, on_remark=ignore, policy=None), origin.limits):
        return triton.compile(source, target, origin.options)


class Versions:
    def __init__(self, route: Route, kernel: Any, own: Launch) -> None:
        """`own` is the launch of the kernel that the program has got from Triton."""
        origin = Provenance.on(kernel)
        assert origin and origin.record.identity and route.policy
        self.kernel, self.own, self.record = kernel, own, origin.record
        self.identity, self.policy = Identity(*origin.record.identity), route.policy
        self.arguments = arguments_in_ir(kernel.src.signature)
        self._origin, self._route = origin, replace(route, on_remark=ignore, policy=None)
        self._compiled = {origin.record.plan or PLANNER_PLAN: kernel}
        self._schedules: dict[tuple[str, str], Launch | None] = {}
        self._reported = {origin.record.plan}

    def compile(self, plan: str) -> Any:
        """For a plan that keeps the launch. It needs no GPU, so other threads may do it."""
        if plan not in self._compiled:
            route = route_of(plan, self._route)
            self._compiled[plan] = compile_again(self.kernel, self._origin, route)
        return self._compiled[plan]

    def launch_of(self, plan: str, sizes: Sizes) -> Launch | None:
        """None if the scheduling passes would change nothing."""
        if changes_launch(plan):
            if (key := (plan, str(sizes))) not in self._schedules:
                self._schedules[key] = self._scheduled(plan, sizes)
            return self._schedules[key]
        compiled = self.compile(plan)
        return self.own if compiled is self.kernel else kernel_compat.launch_of(compiled)

    def report(self, plan: str) -> None:
        """That the program's launches now use it."""
        if plan in self._reported:
            return
        self._reported.add(plan)
        if changes_launch(plan):
            explanation = Explanation("changed", "its work is spread anew, which may reorder sums")
        else:
            explanation = explanation_of(self.compile(plan), plan)
        changes: dict[str, Any] = explanation._asdict()
        record = replace(self.record, **changes, plan=plan, process=os.getpid())
        other_versions(self.kernel).append(record)
        self.policy.journal.add(record)

    def _scheduled(self, plan: str, sizes: Sizes) -> Launch | None:
        from triton.runtime import driver

        places = {argument.name: place for place, argument in enumerate(self.arguments)}
        bound = " ".join(f"{places[name]}={value}" for name, value in sizes.arguments.items())
        passes = parse_pipeline(f"bind-args{{{bound}}},{plan}" if bound else plan)
        device, function = (
            driver.active.get_current_device(),
            kernel_compat.live(self.kernel.src).fn,
        )
        variant = kernel_compat.variant_of(self.kernel, device, self._origin.options)
        key = self.identity.variant
        compiler = Compiler(function, device, key, variant, passes, ignore, self._route)
        if not compiler.rewrites(sizes.grid):
            return None
        program, own = compiler.program(sizes.grid), self.own

        def run(
            x: int, y: int, z: int, stream: int, function: Any, packed: Any, *rest: Any
        ) -> None:
            if stream != driver.active.get_current_stream(device):  # Its workspaces go by that.
                return own.run(x, y, z, stream, own.function, own.packed, *rest)
            values = list(rest[PROFILING:])
            flat = [argument.among(values) for argument in self.arguments]
            launch_program(program, sizes.grid, values, flat, device)
            return None

        return Launch(run)


class SizeReader:
    """Reads some arguments from what a launcher is given after the kernel's code."""

    def __init__(self, arguments: Sequence[Argument]) -> None:
        self._arguments = arguments
        self.key: Callable[[Sequence[Any]], Hashable] = self._values
        """It is on the path of every launch."""
        places = [argument.path[0] for argument in arguments]
        if all(len(argument.path) == 1 for argument in arguments):
            self.key = itemgetter(*(PROFILING + int(place) for place in places)) if places else len

    def _values(self, rest: Sequence[Any]) -> tuple[Any, ...]:
        return tuple(argument.among(rest[PROFILING:]) for argument in self._arguments)

    def sizes(self, grid: Sequence[int], rest: Sequence[Any]) -> Sizes:
        names = (argument.name for argument in self._arguments)
        named = dict(zip(names, map(index, self._values(rest)), strict=True))
        return Sizes(tuple(map(index, grid)), named)
