"""A trip as the modulo scheduler takes it: its tasks, the delays between them, and their claims."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from functools import cached_property

import networkx as nx

from layoutc.analysis.dataflow import free_values
from layoutc.analysis.pipelining.costs import Costs, Unit
from layoutc.analysis.pipelining.modulo import Claim, Event, Node, Problem
from layoutc.analysis.pipelining.trip import Trip
from layoutc.analysis.resources.registers import registers_of
from layoutc.dialects import lc, tt, ttng
from layoutc.heuristics import REGISTERS_BESIDE_A_DOT
from layoutc.ir import AnyValue, Op

from .tasks import Task, is_large, tasks_of

TRIP_START = "trip start"
_WARPS, _REGISTERS, _UNFINISHED = "warps", "registers", "unfinished dots"


class TaskGraph:
    def __init__(self, trip: Trip, costs: Costs) -> None:
        self.trip, self.costs = trip, costs
        self.tasks = tasks_of(trip, costs)
        self.task_of = {op: task for task in self.tasks for op in task.ops}
        self.graph: nx.MultiDiGraph[Node] = nx.MultiDiGraph()
        self.graph.add_nodes_from(self.tasks)
        for first, second, edge in trip.graph.edges(data=True):
            self._add_dependence(first, second, edge["distance"], edge["awaits"])
        self.values = list(self._register_claims())
        # A value that outlived the next trip's would have to be copied.
        for claim in self.values:
            for task, offset, distance in claim.ends:
                if (laps := 1 + trip.is_unrolled - distance) > 0:
                    self._add_edge(task, claim.start, max(offset, 1), laps)
        self._hold_back_large_loads()

    def shape(self) -> Hashable:
        """Two graphs of one shape allow the same timetables."""
        number: dict[Node, int] = {task: index for index, task in enumerate(self.tasks)}
        edges = ((u, v, edge["distance"]) for u, v, edge in self.graph.edges(data=True))
        names = tuple(task.main.name for task in self.tasks)
        return names, frozenset((number[u], number[v], distance) for u, v, distance in edges)

    def finishing(self, task: Task) -> int:
        """The cycles from its start until the tensor core has done its work."""
        is_running = task.is_asynchronous
        return task.duration + is_running * (task.on_tensor_core + self.costs.target.mma_latency)

    def is_waited_for(self, task: Task) -> bool:
        """Whether it is a dot that must have finished when the trip ends."""
        return task.main in self.trip.dots and task.main not in self.trip.running

    def awaited_by(self, task: Task) -> list[Node]:
        """The dots that must have finished before it."""
        return [dot for dot, _, edge in self.graph.in_edges(task, data=True) if edge["awaits"]]

    def may_come_a_trip_late(self, task: Task) -> bool:
        """Whether it frees a slot whose dots may all still be running when the trip ends."""
        dots = self.awaited_by(task)
        is_release = task.ops == [task.main] and task.main in self.trip.slots.values()
        return is_release and any(isinstance(d, Task) and d.main in self.trip.running for d in dots)

    def problem(self, stages: int, registers: int) -> Problem:
        graph = self.graph.copy()
        graph.add_node(TRIP_START, stages=0)
        claims, waited = list(self.values), list(filter(self.is_waited_for, self.tasks))
        for task in self.tasks:
            graph.nodes[task]["stages"] = max(stages, 1 + self.may_come_a_trip_late(task))
            if not isinstance(task.main, lc.Exit):
                claims.append(_claim(_WARPS, task, task.duration))
            if task.on_tensor_core:
                claims.append(_claim(Unit.TENSOR_CORE, task, task.on_tensor_core))
        claims += [_claim(_UNFINISHED, task, self.finishing(task)) for task in waited]
        if waited:  # A trip's start takes all the room, so none of them can run across it.
            claims.append(Claim(_UNFINISHED, len(waited), TRIP_START, (Event(TRIP_START, 1),)))
        room = registers - self.invariant_registers
        capacities = {_WARPS: 1, Unit.TENSOR_CORE: 1, _UNFINISHED: len(waited), _REGISTERS: room}
        return Problem(graph, claims, capacities)

    def _add_dependence(self, first: Op, second: Op, distance: int, awaits: bool) -> None:
        earlier, later = self.task_of[first], self.task_of[second]
        delay = earlier.duration
        if awaits:
            delay = self.finishing(earlier)
        elif earlier.is_asynchronous and later.on_tensor_core:
            delay = max(delay, earlier.on_tensor_core)
        elif not earlier.is_asynchronous:
            delay += self.costs.latency(first)
        if earlier is not later or distance:
            self._add_edge(earlier, later, delay, distance, awaits and earlier.is_asynchronous)

    def _add_edge(
        self, first: Node, second: Node, delay: int, distance: int, awaits: bool = False
    ) -> None:
        """Of those between two tasks, it keeps one for each distance."""
        known = self.graph.get_edge_data(first, second, distance, {"delay": 0, "awaits": False})
        delay, awaits = max(delay, known["delay"]), awaits or bool(known["awaits"])
        self.graph.add_edge(first, second, distance, delay=delay, distance=distance, awaits=awaits)

    def _register_claims(self) -> Iterator[Claim]:
        """Threads work through a tensor bit by bit, so a result can take its operand's registers."""
        ends: dict[AnyValue, list[Event]] = {}
        for op in self.trip.ops:
            task = self.task_of[op]
            for value in free_values(op):
                if (source := self.trip.source_of(value)) and is_large(value, self.costs):
                    is_read_on = isinstance(op, ttng.WarpGroupDot) and value is op.a
                    offset = self.finishing(task) if is_read_on else 0
                    ends.setdefault(source[0], []).append(Event(task, offset, source[1]))
        for value, events in ends.items():
            assert value.op is not None
            maker = self.task_of[value.op]
            if later := {e: None for e in events if e.node is not maker or e.distance}:
                yield Claim(
                    _REGISTERS, registers_of(value, self.costs.version), maker, tuple(later)
                )

    @cached_property
    def invariant_registers(self) -> int:
        used = dict.fromkeys(value for op in self.trip.ops for value in free_values(op))
        outer = (value for value in used if value.block is not self.trip.block)
        return sum(self.costs.registers(value) for value in outer if is_large(value, self.costs))

    def _hold_back_large_loads(self) -> None:
        """Their addresses take registers too, which no claim counts."""
        dot = None
        for task in self.tasks:
            dot = task if task.on_tensor_core else dot
            size = self.costs.registers(task.main.result) if isinstance(task.main, tt.Load) else 0
            if dot and size > REGISTERS_BESIDE_A_DOT:
                self._add_edge(dot, task, self.finishing(dot), 0)


def _claim(resource: Unit | str, task: Task, cycles: int) -> Claim:
    return Claim(resource, 1, task, (Event(task, cycles),))
