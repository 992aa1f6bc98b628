"""Tells the user what went to which partition, and what passes between them."""

from __future__ import annotations

from collections import Counter
from pathlib import PurePath

from layoutc.analysis.resources.shared_memory import shared_bytes
from layoutc.analysis.resources.tensor_memory import tensor_memory_columns
from layoutc.dialects import lc, scf, ttg, ttng
from layoutc.dialects.lc import COMPUTE, channels_of
from layoutc.ir import Effects, Op, TensorType
from layoutc.render.partitions import Edge, Node, PartitionGraph

from ...kernel import Kernel

_BOOKKEEPING = (
    lc.ChannelOp | scf.Structured | ttng.BarrierOp | ttng.FenceAsyncShared | ttng.TmaStoreWait
)
_ACTS_AS: dict[type, type] = {lc.HandOver: lc.Publish, lc.TakeOver: lc.Wait}


def explain(kernel: Kernel, op: ttg.WarpSpecialize) -> None:
    roles = lc.roles_of(op)
    if op.find(lc.TakeOver):
        count = roles.count(COMPUTE)
        roles[:count] = (f"{COMPUTE} (tile {index + 1} of {count})" for index in range(count))
    elif roles.count(COMPUTE) > 1:
        roles[:2] = f"{COMPUTE} (upper rows)", f"{COMPUTE} (lower rows)"
    contents = [region.blocks[0].collect([]) for region in op.regions]
    counts = [kernel.warps, *op.worker_warps]
    titles = [f"{role} on {n} warp{'s' * (n > 1)}" for role, n in zip(roles, counts, strict=True)]
    nodes = [Node(title, _work(kernel, ops)) for title, ops in zip(titles, contents, strict=True)]
    ends: dict[tuple[str, type], dict[int, None]] = {}
    for index, ops in enumerate(contents):
        for inner in (inner for inner in ops if isinstance(inner, lc.ChannelOp)):
            kind = _ACTS_AS.get(type(inner), type(inner))
            ends.setdefault((inner.channel, kind), {})[index] = None
    edges, lines = [], []
    for name, channel in channels_of(op).items():
        size = f"{channel.depth} x {_slot_size(kernel, channel)}"
        writers, readers = (ends.get((name, kind), {}) for kind in (lc.Publish, lc.Wait))
        edges += [
            Edge(writer, reader, f"{name}: {size}") for writer in writers for reader in readers
        ]
        source, targets = (
            " and ".join(roles[index] for index in side) for side in (writers, readers)
        )
        lines.append((channel, f"channel '{name}' from {source} to {targets}: {size}"))
    place = kernel.module.origin(op) or kernel.module.locate(op)
    title = f"{kernel.function.function_name}, loop at {place}"
    graph = PartitionGraph(title, tuple(nodes), tuple(edges))
    kernel.remarks.applied(op, f"specialized the loop: {', '.join(titles)}", graph)
    for role, node in zip(roles, nodes, strict=True):
        kernel.remarks.applied(
            op, f"{role} runs {', '.join(node.work) or 'nothing until the loop ends'}"
        )
    for channel, line in lines:
        kernel.remarks.applied(channel, line)


def _slot_size(kernel: Kernel, channel: lc.Channel) -> str:
    if size := sum(shared_bytes(buffer, kernel.version) for buffer in channel.buffers):
        return f"{size} bytes"
    columns = sum(tensor_memory_columns(buffer, kernel.version) for buffer in channel.buffers)
    return f"{columns} columns of tensor memory" if columns else "a signal"


def _work(kernel: Kernel, ops: list[Op]) -> tuple[str, ...]:
    """The ops that touch memory, by kind and with their lines, and how much arithmetic there is."""
    counts: Counter[str] = Counter()
    first: dict[str, Op] = {}
    for op in ops:
        if op.effects is not Effects.NONE and not isinstance(op, _BOOKKEEPING):
            counts[op.name] += 1
            first.setdefault(op.name, op)
        elif not op.is_terminator and not op.regions:
            counts[""] += any(isinstance(result.type, TensorType) for result in op.results)
    work = []
    for name, op in first.items():
        origin = kernel.module.origin(op)
        line = f" at {PurePath(origin.file).name}:{origin.line}" if origin else ""
        work.append(f"{counts[name]} {name.partition('.')[2]}{line}")
    return (*work, *[f"{counts['']} ops on tensors in registers"] * (counts[""] > 0))
