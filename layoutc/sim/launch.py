"""Runs a kernel over its grid, and checks what holds for the whole launch."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from random import Random
from typing import Any

import numpy as np

from layoutc.analysis.kernel import launches_of
from layoutc.dialects import tt, ttng
from layoutc.dialects.launch import Binding, read_plan, three_axes
from layoutc.errors import LayoutError, SimulationError
from layoutc.ir import AnyValue, DescriptorType, Module, Op
from layoutc.sim import (  # noqa: F401  Each registers its ops as it is imported.
    assembly_memory,
    assembly_ops,
    atomic_ops,
    barrier_ops,
    buffer_ops,
    cluster_ops,
    copy_ops,
    folds,
    gathers,
    global_ops,
    indexed_ops,
    mma_ops,
    spins,
)
from layoutc.sim.arguments import bind, parameters_of
from layoutc.sim.budgets import check_budgets
from layoutc.sim.clocks import Program
from layoutc.sim.control import run_region
from layoutc.sim.faults import Actor, Fault, explain, unsupported
from layoutc.sim.global_memory import FindAllocation, GlobalMemory
from layoutc.sim.global_races import Aliases
from layoutc.sim.interpreter import can_run
from layoutc.sim.kernel import Kernel, Lowering
from layoutc.sim.machine import Machine, Partition, Steps
from layoutc.sim.numbers import dtype_of
from layoutc.sim.record import TRACED_PROGRAMS, Report, Timeline
from layoutc.sim.tensor_maps import Descriptor
from layoutc.sim.turns import Grid, Index

_DEFAULT = "the default partition"


@dataclass
class Simulation:
    """One module, which may be run many times."""

    module: Module
    seed: int = 0
    trace: bool = False
    on_progress: Callable[[int, int], object] | None = None
    """Called after each program, with the number that are done and their total."""
    on_race: Callable[[SimulationError], object] | None = None
    """Takes the first race of each pair of ops, and the run goes on. Without it, a race is raised."""
    most_programs: int | None = None
    """Of each grid. More are run only while those wait for them."""
    multiprocessors: int | None = None
    find_allocation: FindAllocation | None = None
    lower: Callable[[Module], Lowering | None] | None = None
    """Asks Triton for its barriers and offsets. Without them, a partition's warps count as one."""

    def run(self, grid: int | Sequence[int], arguments: Sequence[object]) -> Report:
        plan, axes = read_plan(self.module), three_axes(grid)
        launches = launches_of(self.module, plan)
        memory, report = GlobalMemory(self.find_allocation), Report()
        values = bind(parameters_of(self.module), arguments, memory)
        names = [value.name or "" for value in launches[0][0].arguments]
        plan.check_bindings(names, lambda binding: _is_bound(values[binding.argument], binding))
        workspaces = [
            memory.add_workspace(f"workspace {number}", w.size(axes), dtype_of(w.element))
            for number, w in enumerate(plan.workspaces)
        ]
        report.warnings += self._warnings
        grids = [launch.extents(axes) if prod(axes) else axes for _, launch in launches]
        total = sum(min(prod(extents), self.most_programs or prod(extents)) for extents in grids)
        with np.errstate(all="ignore"):
            for (function, launch), extents in zip(launches, grids, strict=True):
                added = launch.appended(axes, workspaces)
                given = list(map(_as_declared, values, function.arguments))
                given += [np.int32(value) if isinstance(value, int) else value for value in added]
                for _ in self._launch(self._kernels[function], extents, given, memory, report):
                    if self.on_progress:
                        self.on_progress(report.programs, max(total, report.programs))
        return report

    @cached_property
    def _warnings(self) -> list[SimulationError]:
        """Raises what is wrong whichever way the branches go."""
        launches = launches_of(self.module, read_plan(self.module))
        return [warning for function, _ in launches for warning in self._check(function)]

    @cached_property
    def _kernels(self) -> dict[tt.Func, Kernel]:
        functions = [function for function, _ in launches_of(self.module, read_plan(self.module))]
        lowering = self.lower(self.module) if self.lower else None
        return {
            function: Kernel(self.module, function, lowering, self.multiprocessors)
            for function in functions
        }

    def _launch(
        self,
        kernel: Kernel,
        extents: tuple[int, ...],
        values: list[Any],
        memory: GlobalMemory,
        report: Report,
    ) -> Iterator[None]:
        """Yields after each program."""
        uses = (_aliases(memory, values, at) for at in (kernel.read, kernel.written, kernel.polled))
        memory.races.begin_launch(kernel.warps, *uses)
        resident = kernel.resident_programs()
        grid = Grid(extents, self.most_programs, resident, Random(self.seed))
        on_race, earlier = self._race_handler(), report.programs

        def start(index: Index) -> Machine:
            number = earlier + grid.taken
            is_traced = self.trace and number <= TRACED_PROGRAMS
            timeline = Timeline(report, index, number) if is_traced else None
            program = Program(index, on_race)
            machine = Machine(kernel, memory, program, grid, self.seed, report, timeline)
            main = Partition(machine, _DEFAULT, kernel.warp_count, kernel.function.regions[0])
            machine.start(main, _run_to_the_end(main, values))
            return machine

        for _ in grid.run(start, memory, kernel.polls):
            report.programs += 1
            yield
        report.programs = earlier + grid.taken  # Launch control lets a program do those of others.
        report.programs_left_out += grid.size - grid.taken
        report.tells_warps_apart = kernel.tells_warps_apart

    def _race_handler(self) -> Callable[[Fault, Actor], None]:
        seen: set[frozenset[Op]] = set()

        def handle(fault: Fault, actor: Actor) -> None:
            ops = frozenset([actor.op, *(other.op for other, _ in fault.notes)])
            if self.on_race is None:
                raise explain(self.module, fault, actor)
            if ops not in seen:
                seen.add(ops)
                self.on_race(explain(self.module, fault, actor))

        return handle

    def _check(self, function: tt.Func) -> list[SimulationError]:
        actor = Actor("the kernel", function)
        try:
            for op in function.walk()[1:]:
                if not can_run(op):
                    actor = Actor("the kernel", op)
                    raise unsupported(f"'{op.name}'")
            warnings = check_budgets(function, self.module.version)
        except LayoutError as error:
            raise explain(self.module, Fault("invalid", error.message), actor) from None
        except Fault as fault:
            raise explain(self.module, fault, None if fault.notes else actor) from None
        return [explain(self.module, warning, None) for warning in warnings]


def _aliases(memory: GlobalMemory, values: list[Any], at: list[int] | None) -> set[Aliases] | None:
    """The arrays behind the arguments at some positions."""
    if at is None:
        return None
    chosen = (values[index] for index in at)
    pointers = (value.base if isinstance(value, Descriptor) else value for value in chosen)
    return set(filter(None, (memory.aliases_at(int(pointer)) for pointer in pointers)))


def _run_to_the_end(main: Partition, values: list[Any]) -> Steps:
    """A block's shared and tensor memory goes to the next block as soon as its threads end."""
    yield from run_region(main, main.code, values)
    access = main.access()
    for memory in main.machine.buffers.values():
        for event in memory.unfinished(access):
            message = f"race on {memory}: the kernel ends while it is in use"
            fault = Fault("race", message, (event.actor, "the use is"))
            # PTX makes no promise for a TMA store that is left behind, but the chip finishes it.
            if not isinstance(event.actor.op, ttng.TmaWrite | ttng.TmaScatter):
                raise fault
            main.machine.warn(fault, main.actor)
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
