"""Groups a trip's ops into the few *tasks* that the scheduler places. A task runs without a break.

Each dot, signal and access to memory has one, and so has each piece of work on large tensors. Other
ops join the first task that needs them, so they hold no registers before that.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import accumulate

import networkx as nx

from layoutc.analysis.dataflow import free_values, is_tensor
from layoutc.analysis.pipelining.costs import Costs, TensorCoreOp, Unit
from layoutc.analysis.pipelining.modulo import within_a_trip
from layoutc.analysis.pipelining.running_sums import may_be_asynchronous
from layoutc.analysis.pipelining.trip import Trip, fenced
from layoutc.analysis.resources.registers import registers_of, stays_in_registers
from layoutc.dialects import arith, lc, scf, tt, ttng
from layoutc.heuristics import LARGE_VALUE_REGISTERS
from layoutc.ir import AnyValue, Effects, IntegerType, Op
from layoutc.ir.types import element_of
from layoutc.rewrite.fusion import is_sum, readers_of


@dataclass(eq=False)
class Task:
    ops: list[Op]
    duration: int
    """The cycles that it takes its warps."""
    on_tensor_core: int

    @property
    def main(self) -> Op:
        """The op that the others are there for."""
        return self.ops[-1]

    @property
    def is_asynchronous(self) -> bool:
        """Whether its warps go on while the tensor core works."""
        return may_be_asynchronous(self.main) or isinstance(self.main, ttng.QueuedMma)


def is_large(value: AnyValue, costs: Costs) -> bool:
    is_index = isinstance(value.op, tt.Rearrangement) and isinstance(
        element_of(value.type), IntegerType
    )
    is_held = is_tensor(value) and stays_in_registers(value) and not is_index
    return is_held and registers_of(value, costs.version) >= LARGE_VALUE_REGISTERS


def tasks_of(trip: Trip, costs: Costs) -> list[Task]:
    """In an order that keeps the dependences, and is as near to the trip's own as may be."""
    place = {op: index for index, op in enumerate(trip.ops)}
    within = within_a_trip(trip.graph)
    main: dict[Op, Op] = {}
    dots = dict(zip(trip.ops, accumulate(map(may_be_asynchronous, trip.ops)), strict=True))
    for op in reversed(trip.ops):
        needing = sorted({main[later] for later in within.successors(op)}, key=place.__getitem__)
        joins = needing and _joins(op, needing, trip, costs)
        # A product that waited for the next dot would keep its registers beside that one's.
        is_put_off = joins and dots[op] < dots[needing[0]] and _frees_registers(op, costs)
        main[op] = needing[0] if joins and not is_put_off else op
    graph: nx.DiGraph[Op] = nx.DiGraph((main[u], main[v]) for u, v in within.edges)
    graph.add_nodes_from(main.values())
    for group in _fused_groups(trip, place):
        nx.add_cycle(graph, [main[op] for op in group])
    groups = nx.condensation(graph)
    members: dict[int, list[Op]] = {group: [] for group in groups}
    for op in trip.ops:
        members[groups.graph["mapping"][main[op]]].append(op)
    ordered = nx.lexicographical_topological_sort(groups, key=lambda g: place[members[g][-1]])
    return [_task(members[group], costs) for group in ordered]


def _joins(op: Op, needing: list[Op], trip: Trip, costs: Costs) -> bool:
    """Whether an op belongs to the first of the tasks that need it."""
    if isinstance(op, ttng.FenceAsyncShared):
        beside = op.previous in trip.slots or op.next in trip.slots.values()
        return beside and op in (fenced(each) for each in (op.previous, op.next) if each)
    if isinstance(op, lc.Entry):
        return True
    if any(inner.effects not in (Effects.NONE, Effects.NESTED) for inner in op.walk()):
        return False
    if isinstance(needing[0], TensorCoreOp | lc.ChannelOp):
        return isinstance(op, arith.Constant) or not any(map(is_tensor, op.results))
    if not any(is_large(value, costs) for value in (*free_values(op), *op.results)):
        return True
    # Only the last op that makes a dot's operand has to wait until the dot before has read its own.
    is_last = all(isinstance(user, tt.Rearrangement) for v in op.results for user in v.uses)
    uses = ((user, value) for value in needing[0].results for user in value.uses)
    makes_operand = any(may_be_asynchronous(user) and user.operands[0] is v for user, v in uses)
    return len(needing) == 1 and (is_last or not makes_operand)


def _frees_registers(op: Op, costs: Costs) -> bool:
    read = {value for value in free_values(op) if is_large(value, costs)}
    return len(read) > sum(is_large(value, costs) for value in op.results)


def _fused_groups(trip: Trip, place: dict[Op, int]) -> list[list[Op]]:
    """A product stays with its sums, and with any branch between, so the same ones are fused."""
    groups = []
    for product in (op for outer in trip.ops for op in outer.find(arith.MulF)):
        sums = filter(is_sum, readers_of(product.results[0]))
        holders = [holder for op in (product, *sums) if (holder := op.ancestor_in(trip.block))]
        between = trip.ops[place[holders[0]] : max(place[holder] for holder in holders)]
        groups.append(holders + [op for op in between if isinstance(op, scf.Structured)])
    return groups


def _task(ops: list[Op], costs: Costs) -> Task:
    task = Task(ops, max(costs.duration(ops), 1), costs.usage(ops)[Unit.TENSOR_CORE])
    if task.on_tensor_core and not task.is_asynchronous:
        task.duration += task.on_tensor_core + costs.target.mma_latency
    return task
