"""Finds a trip's timetable: the simplest one, unless more stages or unrolling make it clearly faster."""

from __future__ import annotations

from dataclasses import dataclass, replace

from layoutc.analysis.pipelining.costs import Unit
from layoutc.analysis.pipelining.trip import Trip
from layoutc.dialects import lc
from layoutc.heuristics import (
    GAIN_OF_A_STAGE,
    INTERVAL_TOLERANCE,
    MOST_SCHEDULED_TASKS,
    SHARED_UNIT_SLACK,
)

from .partners import with_partners
from .task_graph import TaskGraph
from .timetable import Timetable


@dataclass(frozen=True)
class Budget:
    stages: int
    registers: int
    """For a thread's large values."""
    busiest: int
    """The cycles of the busiest unit, while all the consumers that share it make one trip."""
    may_unroll: bool = True


def best_timetable(tasks: TaskGraph, budget: Budget, best: Timetable | None = None) -> Timetable:
    """`best` is the one to beat, by default the trip's own order."""
    best = best or Timetable.in_order(tasks)
    if len(tasks.tasks) > MOST_SCHEDULED_TASKS:
        return best
    enough = max(
        int(budget.busiest * (1 - SHARED_UNIT_SLACK)),
        sum(task.duration for task in tasks.tasks if not isinstance(task.main, lc.Exit)),
        tasks.costs.usage(tasks.trip.ops)[Unit.TENSOR_CORE],
    )
    for stages in range(1, budget.stages + 1):
        # The MMA partition's second stage costs no registers, and a few instructions.
        gain = GAIN_OF_A_STAGE if stages > 1 + tasks.trip.has_queue else INTERVAL_TOLERANCE
        best = _improved(tasks, replace(budget, stages=stages), best, enough, gain)
    if budget.stages > 1 and budget.may_unroll and best.interval * (1 - GAIN_OF_A_STAGE) >= enough:
        trip = Trip(tasks.trip.block, tasks.trip.rings, is_unrolled=True)
        unrolled = TaskGraph(trip, tasks.costs)
        best = _improved(unrolled, replace(budget, stages=2), best, enough, GAIN_OF_A_STAGE)
    return best


def leanest(best: Timetable, slack: float) -> Timetable:
    """Of the pipelined ones that are slower by no more than this share, that with the fewest registers."""
    interval, stages = int(best.interval * (1 + slack)), 1 + max(best.stages.values())
    while found := _solved(best.tasks, stages, best.registers - 1, interval, interval):
        if found.registers >= best.registers or found.interval > interval or not found.is_pipelined:
            break
        best = found
    return best


def with_work_before_dots(best: Timetable, longest: int) -> Timetable:
    """Puts work that a trip's first dot has overtaken back in front of it, within that interval.

    Behind the dot, ptxas would spread it between that dot's instructions, and so hold them up.
    """
    first = next(task for task in best.stages if task.main in best.tasks.trip.dots)
    for task in best.overtaken_by(first):
        other = best.with_before(task, first)
        if other and other.interval <= longest and other.registers <= best.registers:
            best = other
    return best


def with_prompt_releases(best: Timetable) -> Timetable:
    """Frees the slots of the last trip's dots as soon as this trip's are issued, unless that costs time."""
    order = list(best.stages)
    following = order[max(i for i, task in enumerate(order) if task.is_asynchronous) + 1 :]
    work = next((task for task in following if not best.is_overdue(task)), None)
    for release in filter(best.is_overdue, following[following.index(work) :] if work else ()):
        other = work and best.with_before(release, work)
        if other and other.interval <= best.interval:
            best = other
    return best


def _improved(
    tasks: TaskGraph, budget: Budget, best: Timetable, enough: int, gain: float
) -> Timetable:
    longest = int(best.interval * (1 - gain))
    if longest < enough:
        return best
    found = _solved(tasks, budget.stages, budget.registers, enough, longest)
    return found if found and found.interval <= longest else best


def _solved(
    tasks: TaskGraph, stages: int, registers: int, shortest: int, longest: int
) -> Timetable | None:
    problem = tasks.problem(stages, registers)
    problem = replace(problem, graph=with_partners(problem.graph, tasks, loaders=False))
    schedule = problem.solve(shortest, longest)
    return schedule and Timetable.of(tasks, schedule)
