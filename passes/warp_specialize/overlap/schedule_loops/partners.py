"""The other partitions that a trip exchanges slots with, as further nodes of its graph.

They keep their own order, and tell the scheduler when a slot will be there. Nothing but speed depends
on them.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

import networkx as nx

from layoutc.analysis.dataflow import free_values
from layoutc.analysis.pipelining.modulo import Node, within_a_trip
from layoutc.analysis.slices import forward_slice, reachable
from layoutc.dialects import lc, ttg, ttng
from layoutc.dialects.loop_schedule import MOST_STAGES
from layoutc.ir import AnyValue, Block, BufferType, Op

from .task_graph import TaskGraph


def with_partners(
    graph: nx.MultiDiGraph[Node], own: TaskGraph, loaders: bool
) -> nx.MultiDiGraph[Node]:
    """Without `loaders`, a tile is taken to be there when it is needed."""
    rings, block = own.trip.rings, own.trip.block

    def partners_of(each: Block) -> list[Block]:
        channels = dict.fromkeys(op.channel for op in each if isinstance(op, lc.ChannelOp))
        others = (other for channel in channels for other in rings.counterparts(each, channel))
        # Another consumer does the same as this one.
        others = (o for o in others if not any(isinstance(op, ttng.WarpGroupDot) for op in o))
        return [other for other in others if loaders or not _is_loader(other)]

    blocks = reachable([block], partners_of)
    if len(blocks) == 1:
        return graph
    joint = graph.copy()
    for partner in blocks[1:]:
        _add_in_order(joint, partner, own)
    uses = defaultdict[str, dict[Block, list[lc.ChannelOp]]](dict)
    for each in blocks:
        for op in (op for op in each if isinstance(op, lc.ChannelOp)):
            uses[op.channel].setdefault(each, []).append(op)
    for by_block in uses.values():
        writers = [
            ops for ops in by_block.values() if any(isinstance(op, lc.Publish) for op in ops)
        ]
        for writer in writers:
            for reader in (ops for ops in by_block.values() if ops is not writer):
                _connect(joint, writer, reader, own)
    return joint if nx.is_directed_acyclic_graph(within_a_trip(joint)) else graph


def _is_loader(block: Block) -> bool:
    return not any(isinstance(op, lc.Wait) for op in block)


def _as_counted(block: Block) -> list[Op]:
    """Addresses are mostly folded away, so work that needs no slot cannot fill a wait for MMAs."""
    slots = (slot for op in block if isinstance(op, lc.Wait) for slot in op.results)
    derived, ops = set(forward_slice(slots)), list[Op]()
    for op in block:
        place = len(ops)
        if isinstance(op, lc.Wait) and any(map(_is_in_tensor_memory, op.results)):
            while place and not isinstance(ops[place - 1], lc.ChannelOp):
                if not derived.isdisjoint(free_values(ops[place - 1])):
                    break
                place -= 1
        ops.insert(place, op)
    return ops


def _is_in_tensor_memory(slot: AnyValue) -> bool:
    return isinstance(slot.type, BufferType) and slot.type.in_tensor_memory


def _add_in_order(graph: nx.MultiDiGraph[Node], block: Block, own: TaskGraph) -> None:
    ops = _as_counted(block)
    costs = replace(own.costs, warps=ttg.warp_count(block.terminator) or own.costs.warps)
    places = [index for index, op in enumerate(ops) if isinstance(op, lc.ChannelOp)]
    for start, end in zip(places, [*places[1:], places[0] + len(ops)], strict=True):
        delay = 1 if _is_loader(block) else costs.duration((ops + ops)[start:end])
        graph.add_node(ops[start], stages=MOST_STAGES)
        graph.add_edge(ops[start], ops[end % len(ops)], delay=delay, distance=end // len(ops))


def _connect(
    graph: nx.MultiDiGraph[Node],
    writer: list[lc.ChannelOp],
    reader: list[lc.ChannelOp],
    own: TaskGraph,
) -> None:
    publishes, waits, releases = (
        [op for op in ops if isinstance(op, kind)]
        for ops, kind in ((writer, lc.Publish), (reader, lc.Wait), (reader, lc.Release))
    )
    if not len(publishes) == len(waits) == len(releases):
        return

    def add_edge(signal: lc.ChannelOp, entry: Op, distance: int) -> None:
        sender, delay = _sending(signal, own)
        graph.add_edge(sender, own.task_of.get(entry, entry), delay=delay, distance=distance)

    for publish, wait in zip(publishes, waits, strict=True):
        add_edge(publish, wait, 0)
    slot = 0
    for op in writer:
        if isinstance(op, lc.Acquire):
            trips, index = divmod(slot - own.trip.rings.depth(op.channel), len(releases))
            add_edge(releases[index], op, -trips)
        slot += isinstance(op, lc.Publish)


def _sending(signal: lc.ChannelOp, own: TaskGraph) -> tuple[Node, int]:
    """The node from which a signal's delay counts, and that delay."""
    costs, channel = own.costs, own.trip.rings.channels[signal.channel]
    if isinstance(signal, lc.Exit) and signal.when == "mmas" and signal in own.task_of:
        earlier = own.tasks[: own.tasks.index(own.task_of[signal]) + 1]
        if mmas := [task for task in earlier if task.on_tensor_core]:
            return mmas[-1], own.finishing(mmas[-1])
    if channel.buffers and signal.block and _is_loader(signal.block) and signal not in own.task_of:
        return signal, costs.target.global_latency + costs.copying(channel.buffers)
    return own.task_of.get(signal, signal), costs.target.synchronization_cycles
