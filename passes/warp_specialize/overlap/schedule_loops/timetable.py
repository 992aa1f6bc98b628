"""A schedule as the warps see it: an order of tasks, each with its stage. And how fast that runs."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import networkx as nx

from layoutc.analysis.pipelining.modulo import Node, Recurrence, Schedule, longest_recurrence
from layoutc.analysis.pipelining.trip import Trip
from layoutc.dialects.loop_schedule import Place, Places
from layoutc.ir import Block

from .partners import with_partners
from .task_graph import TaskGraph
from .tasks import Task


@dataclass
class Timetable:
    tasks: TaskGraph
    stages: dict[Task, int]
    """In the order of a trip of the expanded loop."""
    holds_operands: bool = False
    """Whether the left operands that are the same in every trip are to stay in registers."""

    @classmethod
    def in_order(cls, tasks: TaskGraph) -> Timetable:
        return cls(tasks, dict.fromkeys(tasks.tasks, 0))._with_late_releases()

    @classmethod
    def of(cls, tasks: TaskGraph, schedule: Schedule) -> Timetable:
        order = sorted(tasks.tasks, key=lambda task: schedule.times[task] % schedule.interval)
        first = min(map(schedule.stage, order))
        return cls(tasks, {t: schedule.stage(t) - first for t in order})._with_late_releases()

    def for_twin(self, block: Block) -> Timetable | None:
        """The same for another consumer's copy of the loop, unless that differs too much."""
        own = self.tasks
        twin = TaskGraph(Trip(block, own.trip.rings, own.trip.is_unrolled), own.costs)
        if twin.shape() != own.shape():
            return None
        twins = dict(zip(own.tasks, twin.tasks, strict=True))
        stages = {twins[task]: stage for task, stage in self.stages.items()}
        return Timetable(twin, stages, self.holds_operands)

    @property
    def is_pipelined(self) -> bool:
        """Whether anything but the release of a slot comes a trip late."""
        return any(s and not self.tasks.may_come_a_trip_late(t) for t, s in self.stages.items())

    @property
    def places(self) -> Places:
        ops = [(op, stage) for task, stage in self.stages.items() for op in task.ops]
        return {op: Place(stage, order) for order, (op, stage) in enumerate(ops)}

    @property
    def registers(self) -> int:
        """The most that a thread's large values take at once."""
        count = len(self.stages)
        place: dict[Node, int] = {
            task: s * count + index for index, (task, s) in enumerate(self.stages.items())
        }
        held = [self.tasks.invariant_registers] * count
        for _, amount, start, ends in self.tasks.values:
            # A dot reads its operand until it is waited for, which may be as late as the trip's end.
            last = max(
                (place[task] // count + 1 + laps) * count if offset else place[task] + laps * count
                for task, offset, laps in ends
            )
            for index in range(place[start], last):
                held[index % count] += amount
        return max(held)

    @cached_property
    def interval(self) -> int:
        """The cycles of a trip, if no tile is late and no other consumer is in the way."""
        return self.slowest_cycle(loaders=False).interval

    def overtaken_by(self, dot: Task) -> list[Task]:
        """The work of threads that follows a dot here, and came before it in the loop as written."""
        order, own = list(self.stages), self.tasks.tasks
        written = {task: (-stage, own.index(task)) for task, stage in self.stages.items()}
        later = (task for task in order[order.index(dot) :] if written[task] < written[dot])
        return [task for task in later if not task.on_tensor_core and not self._is_release(task)]

    def is_overdue(self, task: Task) -> bool:
        """Whether it frees a slot whose dots were all issued in an earlier trip of the expanded loop."""
        dots = [dot for dot in self.tasks.awaited_by(task) if isinstance(dot, Task)]
        is_late = all(self.stages[dot] < self.stages[task] for dot in dots)
        return self._is_release(task) and bool(dots) and is_late

    def with_before(self, task: Task, earlier: Task) -> Timetable | None:
        """None if it depends on one of the tasks that it would pass."""
        order = list(self.stages)
        start, end = order.index(earlier), order.index(task)
        passed: dict[Node, int] = {each: self.stages[each] for each in order[start:end]}
        for source, _, edge in self.tasks.graph.in_edges(task, data=True):
            if passed.get(source) == self.stages[task] + edge["distance"]:
                return None
        order.insert(start, order.pop(end))
        return replace(self, stages={each: self.stages[each] for each in order})

    def slowest_cycle(self, loaders: bool) -> Recurrence:
        own, order = self.tasks, list(self.stages)
        graph = with_partners(own.graph, own, loaders).copy()
        self._chain(graph, {task: task.duration for task in order})
        self._chain(graph, {task: task.on_tensor_core for task in order if task.on_tensor_core})
        for dot in filter(own.is_waited_for, order):
            distance = 1 + self.stages[dot] - self.stages[order[0]]
            graph.add_edge(dot, order[0], delay=own.finishing(dot), distance=distance)
        return longest_recurrence(graph)

    def _chain(self, graph: nx.MultiDiGraph[Node], cycles: dict[Task, int]) -> None:
        """Each waits for the one before it, and the first for the last trip's last."""
        order = list(cycles)
        for task, following in zip(order, order[1:] + order[:1], strict=True):
            distance = (following is order[0]) + self.stages[task] - self.stages[following]
            graph.add_edge(task, following, delay=cycles[task], distance=distance)

    def _with_late_releases(self) -> Timetable:
        """To free a slot, warps must wait for its dots. So that comes where they would wait anyway.

        The tensor core may be later than the schedule says, since other warps use it too.
        """
        graph, count = self.tasks.graph, len(self.stages)
        place: dict[Node, float] = {
            t: s * count + i for i, (t, s) in enumerate(self.stages.items())
        }
        needs = [
            (place[dot], place[task] + edge["distance"] * count)
            for dot, task, edge in graph.edges(data=True)
            if edge["awaits"] and not self._is_release(task)
        ]
        late = {t: self._deadline(t, place, needs) for t in self.stages if self._is_release(t)}
        place |= {task: max(place[task], deadline - 0.5) for task, deadline in late.items()}
        order = sorted(self.stages, key=lambda task: place[task] % count)
        return Timetable(self.tasks, {task: int(place[task] // count) for task in order})

    def _is_release(self, task: Node) -> bool:
        return isinstance(task, Task) and task.main in self.tasks.trip.slots.values()

    def _deadline(
        self, release: Task, place: dict[Node, float], needs: list[tuple[float, float]]
    ) -> float:
        """`needs` has the place of each dot, with that of a task which waits for it."""
        own, count = self.tasks, len(self.stages)
        dots = [place[dot] for dot in own.awaited_by(release)]
        if not dots:
            return 0
        trip_end = (max(dots) // count + 1) * count
        successors = own.graph.out_edges(release, data=True)
        uses = (place[task] + edge["distance"] * count for _, task, edge in successors)
        needed: float = min(uses, default=trip_end)
        first_dot = min(place[task] % count for task in self.stages if task.is_asynchronous)
        last_stage = max(self.stages.values()) if self.is_pipelined else 1
        may_be_late = own.may_come_a_trip_late(release) and trip_end <= last_stage * count
        limit = (
            trip_end + first_dot + 1 if may_be_late and needed > trip_end + first_dot else trip_end
        )
        # Dots finish in order, so a wait for any later one is a wait for these too.
        waits = (need - (dot - max(dots)) // count * count for dot, need in needs)
        return min(limit, needed, *waits)
