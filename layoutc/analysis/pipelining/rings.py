"""A scope's channels, as the schedule of a loop must know them."""

from __future__ import annotations

from collections import defaultdict

from layoutc.dialects import lc, scf, ttg, ttng
from layoutc.dialects.lc import channels_of
from layoutc.ir import Block, Op


class Rings:
    def __init__(self, scope: Op) -> None:
        self.channels, self.is_disjoint = channels_of(scope), lc.is_disjoint(scope)
        self._blocks: defaultdict[str, list[list[Block]]] = defaultdict(list)
        """For each channel, and each partition that uses it, the blocks in which it does."""
        self._loaders: dict[str, list[Op]] = {}
        """For each channel of a loader that waits only for free slots, that loader's ops."""
        for region in scope.regions if isinstance(scope, ttg.WarpSpecialize) else ():
            ops, blocks = region.blocks[0].collect([]), defaultdict[str, dict[Block, None]](dict)
            for op in ops:
                if isinstance(op, lc.ChannelOp) and op.block:
                    blocks[op.channel][op.block] = None
            for channel, found in blocks.items():
                self._blocks[channel].append(list(found))
            if not any(isinstance(op, lc.Wait | ttng.QueuedMma) for op in ops):
                self._loaders |= dict.fromkeys(blocks, ops)

    def depth(self, channel: str) -> int:
        return self.channels[channel].depth if channel in self.channels else 1

    def has_buffers(self, channel: str) -> bool:
        return channel in self.channels and bool(self.channels[channel].buffers)

    def is_loaded(self, channel: str) -> bool:
        return channel in self._loaders

    def counterparts(self, block: Block, channel: str) -> list[Block]:
        """The copies of a block in the other partitions that use a channel there."""
        partitions = self._blocks[channel]
        own = next(blocks for blocks in partitions if block in blocks)
        alike = (blocks for blocks in partitions if blocks is not own and len(blocks) == len(own))
        return [blocks[own.index(block)] for blocks in alike]

    def lead(self, op: Op, loop: scf.For | None) -> int:
        """The trips from a signal of a partition's to the first in which this op may depend on it."""
        if not isinstance(op, lc.Entry) or not op.results or not loop or op.block is not loop.body:
            return 1
        uses = [each for each in loop.find(lc.ChannelOp) if each.channel == op.channel]
        others = self.counterparts(loop.body, op.channel)
        if len(uses) != 2 or uses[0] is not op or uses[1].block is not op.block or not others:
            return 1
        if isinstance(op, lc.Acquire):
            is_read_here = all(
                [type(o) for o in block if isinstance(o, lc.ChannelOp) and o.channel == op.channel]
                == [lc.Wait, lc.Release]
                for block in others
            )
            return self.depth(op.channel) if is_read_here else 1
        filling = next((b for b in others if b.first in self._loaders.get(op.channel, ())), None)
        filled = filling.op.find(lc.Publish) if filling and filling.op else []
        return min((self.depth(publish.channel) for publish in filled), default=1)
