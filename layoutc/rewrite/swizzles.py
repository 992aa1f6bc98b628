"""Rids copies of bank conflicts, by the layout of their buffer or else by that of their registers."""

from __future__ import annotations

from layoutc.analysis.buffer_swizzles import Buffer
from layoutc.analysis.relays import better_relay
from layoutc.ir import BufferType, Op
from layoutc.rewrite.dead_code import erase_unused
from layoutc.target import TritonVersion


def swizzle(buffer: Buffer) -> str | None:
    """Says what was gained, if anything was."""
    better = buffer.better
    if better is None:
        return None
    for value in buffer.values:
        assert isinstance(value.type, BufferType)
        value.type = better.types[value.type]
    before, after = better.before, better.after
    return (
        "swizzled a buffer anew: its copies take "
        f"{after.passes / before.passes:.0%} of the passes through shared memory, "
        f"and {after.instructions / before.instructions:.0%} of the instructions"
    )


def relay(load: Op, version: TritonVersion) -> str | None:
    """For a tile that goes from one buffer straight to another. Says what was gained, if anything."""
    better = better_relay(load, version)
    if better is None:
        return None
    maker = better.store.operands[0].op
    better.load.result.type = better.tensor
    better.store.source = better.load.result
    erase_unused([maker])
    return (
        "dealt a tile to the threads anew, on its way from one buffer to another: that takes "
        f"{better.passes_after / better.passes_before:.0%} of the passes through shared memory"
    )
