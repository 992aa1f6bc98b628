"""Runs a kernel over its grid, one program after another."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np

from layoutc.analysis.kernel import launches_of
from layoutc.dialects import tt, ttg
from layoutc.dialects.launch import Binding, read_plan, three_axes
from layoutc.errors import LayoutError, SimulationError
from layoutc.ir import AnyValue, DescriptorType, Module
from layoutc.sim import (
    assembly_ops,
    barrier_ops,
    buffer_ops,
    cluster_ops,
    copy_ops,
    folds,
    gathers,
    global_ops,
    indexed_ops,
    mma_ops,
)
from layoutc.sim.arguments import bind, parameters_of
from layoutc.sim.budgets import check_budgets
from layoutc.sim.control import run_region
from layoutc.sim.faults import Actor, Fault, explain, unsupported
from layoutc.sim.global_memory import GlobalMemory
from layoutc.sim.interpreter import can_run
from layoutc.sim.machine import Machine, Partition, Steps
from layoutc.sim.numbers import Array, dtype_of
from layoutc.sim.record import TRACED_PROGRAMS, Report, Timeline
from layoutc.sim.tensor_maps import Descriptor

_REGISTERED_ON_IMPORT = (
    assembly_ops,
    barrier_ops,
    buffer_ops,
    cluster_ops,
    copy_ops,
    folds,
    gathers,
    global_ops,
    indexed_ops,
    mma_ops,
)
_DEFAULT = "the default partition"


@dataclass
class Simulation:
    module: Module
    seed: int = 0
    trace: bool = False
    on_progress: Callable[[int, int], object] | None = None
    """Called after each program, with the number that are done and their total."""
    on_race: Callable[[SimulationError], object] | None = None
    """Takes each race, after which the run goes on. Without it, the first race is raised."""
    most_programs: int | None = None
    multiprocessors: int | None = None
    find_allocation: Callable[[int], tuple[str, Array] | None] | None = None
    """Gives the name and the bytes of the allocation that holds an address of the host."""

    def run(self, grid: int | Sequence[int], arguments: Sequence[object]) -> Report:
        plan, axes = read_plan(self.module), three_axes(grid)
        launches = launches_of(self.module, plan)
        memory, report = GlobalMemory(), Report()
        values = bind(parameters_of(self.module), arguments, memory)
        names = [value.name or "" for value in launches[0][0].arguments]
        plan.check_bindings(names, lambda binding: _is_bound(values[binding.argument], binding))
        workspaces = [
            memory.add_workspace(f"workspace {number}", w.size(axes), dtype_of(w.element))
            for number, w in enumerate(plan.workspaces)
        ]
        grids = [launch.extents(axes) if prod(axes) else axes for _, launch in launches]
        with np.errstate(all="ignore"):
            for (function, launch), extents in zip(launches, grids, strict=True):
                added = launch.appended(axes, workspaces)
                given = list(map(_as_declared, values, function.arguments))
                given += [np.int32(value) if isinstance(value, int) else value for value in added]
                for _ in self._launch(function, extents, given, memory, report):
                    if self.on_progress:
                        self.on_progress(report.programs, sum(map(prod, grids)))
        return report

    def _launch(
        self,
        function: tt.Func,
        grid: tuple[int, ...],
        values: list[Any],
        memory: GlobalMemory,
        report: Report,
    ) -> Iterator[None]:
        """Yields after each program."""
        self._check(function, report)
        width, height, _ = grid
        indices = range(prod(grid))[: self.most_programs]
        report.programs_left_out += prod(grid) - len(indices)
        pending = ((i % width, i // width % height, i // (width * height)) for i in indices)
        for program in pending:
            traced = self.trace and report.programs < TRACED_PROGRAMS
            timeline = Timeline(report, program) if traced else None
            chance = random.Random(f"{self.seed} {program}")
            machine = Machine(self.module, memory, program, grid, chance, report, timeline, pending)
            warps = ttg.warp_count(function.regions[0].blocks[0].terminator) or 4
            main = Partition(machine, _DEFAULT, warps, function.regions[0])
            machine.start(main, _run_to_the_end(main, values))
            machine.run()
            memory.forget_accesses()
            report.programs += 1
            yield

    def _check(self, function: tt.Func, report: Report) -> None:
        """What is wrong whichever way the branches go."""
        actor = Actor("the kernel", function)
        try:
            for op in function.walk()[1:]:
                if not can_run(op):
                    actor = Actor("the kernel", op)
                    raise unsupported(f"'{op.name}'")
            for warning in check_budgets(function, self.module.version):
                report.warnings.append(explain(self.module, warning, None))
        except LayoutError as error:
            raise explain(self.module, Fault("invalid", error.message), actor) from None
        except Fault as fault:
            raise explain(self.module, fault, None if fault.notes else actor) from None


def _run_to_the_end(main: Partition, values: list[Any]) -> Steps:
    """A block's shared and tensor memory goes to the next block as soon as its threads end."""
    yield from run_region(main, main.code, values)
    access = main.access()
    for memory in main.machine.buffers.values():
        if event := memory.unfinished(access):
            message = f"race on {memory}: the kernel ends while it is in use"
            raise Fault("race", message, (event.actor, "the use is"))
    return []


def _as_declared(value: Any, argument: AnyValue) -> Any:
    """Each launch builds its descriptors from its own function's types."""
    if isinstance(value, Descriptor) and isinstance(argument.type, DescriptorType):
        return replace(value, type=argument.type)
    return value


def _is_bound(value: Any, binding: Binding) -> bool:
    """By its bits, since -0.0 is not 0.0."""
    if not isinstance(value, np.generic):
        return False
    return value.tobytes() == np.array(binding.value).astype(value.dtype).tobytes()
