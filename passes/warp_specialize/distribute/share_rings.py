"""`--share-rings`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass

from layoutc.analysis.dataflow import text_order
from layoutc.analysis.effects import uses_async_proxy
from layoutc.analysis.kernel import loops_around
from layoutc.analysis.resources.shared_memory import shared_bytes
from layoutc.analysis.slices import users_through_views
from layoutc.dialects import lc, ttg, ttng
from layoutc.dialects.lc import channels_of
from layoutc.ir import BufferType, Builder, Op
from layoutc.layouts import SharedEncoding
from layoutc.target import TritonVersion

from ..channel_builder import PartitionBuilder
from ..kernel import Kernel
from ..marks import own_loops_around
from ..partition_slices import partitions_of
from ..step import Step
from ..step_order import Form


@dataclass(frozen=True)
class ShareRings(Step[lc.Scope], name="share-rings"):
    """Gives one ring to the loops that follow each other, or that stand in two arms of a branch.

    ```mlir
    lc.channel @k depth 2 {buffers = [!ttg.memdesc<64x128xf16, ...>]}
    lc.channel @k_1 depth 2 {buffers = [!ttg.memdesc<128x64xf16, ...>]}
    scf.for ... { %a = lc.wait @k ... }
    scf.for ... { %b = lc.wait @k_1 ... }
    ```
    becomes
    ```mlir
    lc.channel @k depth 2 {buffers = [!ttg.memdesc<64x128xf16, ...>]}
    scf.for ... { %a = lc.wait @k ... }
    scf.for ... { %slot = lc.wait @k  %b = ttg.memdesc_reinterpret %slot ... }
    ```
    One loop's slots are all released before the next loop's are acquired. So the scope, run in
    order, still never blocks.
    """

    takes = Form.CONNECTED

    def has_work(self, kernel: Kernel, scope: Op) -> bool:
        return bool(_sharers(scope, kernel.version))

    def rewrite(self, kernel: Kernel, scope: lc.Scope) -> None:
        for streams in _sharers(scope, kernel.version):
            ring = streams[0].channel
            message = f"ring '{ring.channel}' serves {len(streams)} loops or branches in turn"
            kernel.remarks.applied(ring, message)
            _merge(streams, kernel.version)


@dataclass
class _Stream:
    """A channel whose slots are filled, read and released within one block."""

    channel: lc.Channel
    ops: list[lc.ChannelOp]
    rooms: Counter[Hashable]
    """What the buffers of a slot need."""
    start: int
    end: int
    """Between these places in the text, the ring can serve no other stream."""

    @property
    def entries(self) -> list[lc.Entry]:
        return [op for op in self.ops if isinstance(op, lc.Entry)]


def _sharers(scope: Op, version: TritonVersion) -> list[list[_Stream]]:
    """The streams of each ring that gets more than one. A later one joins the ring most like it."""
    rings: dict[Hashable, list[list[_Stream]]] = {}
    for kind, stream in _streams(scope, version):
        alike = rings.setdefault(kind, [])
        free = (ring for ring in alike if ring[-1].end < stream.start and _fits(stream, ring[-1]))
        ring = min(free, key=lambda ring: ring[-1].rooms != stream.rooms, default=None)
        if ring is None:
            alike.append([stream])
        else:
            stream.rooms |= ring[-1].rooms
            ring.append(stream)
    return [ring for alike in rings.values() for ring in alike if len(ring) > 1]


def _fits(first: _Stream, second: _Stream) -> bool:
    return first.rooms <= second.rooms or second.rooms <= first.rooms


def _streams(scope: Op, version: TritonVersion) -> Iterator[tuple[Hashable, _Stream]]:
    """In the order of the text, each with what another must have in common with it."""
    channels, order = channels_of(scope), text_order(scope)
    uses: dict[str, list[lc.ChannelOp]] = {}
    for op in scope.find(lc.ChannelOp):
        uses.setdefault(op.channel, []).append(op)
    for name, ops in uses.items():
        channel = channels.get(name)
        if channel is None or not channel.buffers or not _is_plain(channel, ops):
            continue
        # Later steps hold a slot into the next trip, so a stream has its ring for a whole loop.
        loops = own_loops_around(ops[0], scope)
        block = loops[0].body if loops else ops[0].block
        assert block is not None and block.first is not None
        rooms = Counter(_room(buffer, version) for buffer in channel.buffers)
        stream = _Stream(channel, ops, rooms, order[block.first], order[block.terminator])
        sides = frozenset((type(op), partitions_of(op)) for op in stream.entries)
        yield (sides, channel.depth, _lasts_a_loop(stream)), stream


def _is_plain(channel: lc.Channel, ops: list[lc.ChannelOp]) -> bool:
    """Whether each slot makes one round in one block. An accumulator that is lent does not."""
    turns = [op for op in ops if isinstance(op, lc.Entry | lc.Exit)]
    counts = Counter(map(type, turns))
    is_one_round = counts[lc.Acquire] == counts[lc.Publish] == 1
    is_released = counts[lc.Wait] == counts[lc.Release] > 0
    in_one_block = all(op.block is ops[0].block for op in turns)
    in_tensor_memory = any(buffer.in_tensor_memory for buffer in channel.buffers)
    return is_one_round and is_released and in_one_block and not in_tensor_memory


def _lasts_a_loop(stream: _Stream) -> bool:
    """Such a tile, as attention's Q, needs fewer slots than those that stream past it."""
    nesting = len(loops_around(stream.ops[0]))
    waits = (op for op in stream.entries if isinstance(op, lc.Wait))
    return any(len(loops_around(user)) > nesting for wait in waits for user in _users(wait))


def _users(entry: lc.Entry) -> list[Op]:
    return [user for slot in entry.results for user in users_through_views(slot)]


def _room(buffer: BufferType, version: TritonVersion) -> Hashable:
    """Buffers without gaps can stand in for each other if they have the same size."""
    return buffer.bytes if shared_bytes(buffer, version) == buffer.bytes else buffer


def _alignment(buffer: BufferType) -> int:
    return buffer.encoding.alignment if isinstance(buffer.encoding, SharedEncoding) else 0


def _places(buffers: list[BufferType], version: TritonVersion) -> list[Hashable]:
    """Each buffer's room, and how many before it have the same."""
    rooms = [_room(buffer, version) for buffer in buffers]
    return [(room, rooms[:index].count(room)) for index, room in enumerate(rooms)]


def _merge(streams: list[_Stream], version: TritonVersion) -> None:
    ring, slot = streams[0].channel, dict[Hashable, BufferType]()
    for buffers in (stream.channel.buffers for stream in streams):
        for place, buffer in zip(_places(buffers, version), buffers, strict=True):
            slot[place] = max(slot.get(place, buffer), buffer, key=_alignment)
    users = (user for stream in streams for entry in stream.entries for user in _users(entry))
    is_filled_by_tma = any(isinstance(op, ttng.TmaLoad | ttng.TmaGather) for op in users)
    for stream in streams:
        if is_filled_by_tma:
            _fence_reads(stream)
        places, entries = _places(stream.channel.buffers, version), stream.entries
        for op in stream.ops:
            op.channel = ring.channel
        for entry in entries if stream.channel.buffers != list(slot.values()) else ():
            _enter_anew(entry, ring, slot, places)
        if stream.channel is not ring:
            stream.channel.erase()
    ring.buffers = list(slot.values())


def _fence_reads(stream: _Stream) -> None:
    """TMA may be the next to write a slot that threads have read."""
    waits = (op for op in stream.entries if isinstance(op, lc.Wait))
    readers = {partitions_of(op) for op in waits if not all(map(uses_async_proxy, _users(op)))}
    for op in stream.ops:
        is_fenced = isinstance(op.previous, ttng.FenceAsyncShared) and (
            partitions_of(op.previous) == partitions_of(op)
        )
        if isinstance(op, lc.Release) and partitions_of(op) in readers and not is_fenced:
            PartitionBuilder(Builder.before(op), *partitions_of(op)).fence()


def _enter_anew(
    old: lc.Entry, ring: lc.Channel, slot: dict[Hashable, BufferType], places: list[Hashable]
) -> None:
    """Takes the whole slot, and gives the old entry's users the buffers that they had."""
    builder = PartitionBuilder(Builder.before(old), *partitions_of(old))
    entry = builder.add(type(old), *slot.values(), channel=ring.channel)
    buffers = dict(zip(slot, entry.results, strict=True))
    if isinstance(old.next, ttng.FenceAsyncShared):  # Later steps look for it next to the wait.
        builder.anchor = old.next.next
    for wanted, place in zip(old.results, places, strict=True):
        buffer = buffers[place]
        buffer.name = wanted.name
        if buffer.type is not wanted.type:
            buffer = builder.value(ttg.MemdescReinterpret, wanted.type, source=buffer, name="slot")
        wanted.replace_uses(buffer)
    old.erase()
