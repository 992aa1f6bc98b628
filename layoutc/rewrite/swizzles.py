"""Gives a buffer in shared memory the layout that suits its copies best."""

from __future__ import annotations

from layoutc.analysis.buffer_swizzles import Buffer
from layoutc.ir import BufferType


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
