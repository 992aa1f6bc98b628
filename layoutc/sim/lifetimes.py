"""Where a buffer's life ends. From there on, Triton may give its bytes to another."""

from __future__ import annotations

from collections.abc import Callable

from layoutc.analysis.dataflow import passed_on_as
from layoutc.analysis.slices import reachable
from layoutc.dialects import ttg, ttng
from layoutc.ir import AnyValue, Block, BufferType, Op

Live = list[tuple[int, Op]]
"""Ops that take memory at one time, each after the room that it takes."""


def users_of(buffer: AnyValue) -> list[Op]:
    """Under any view or name that Triton follows. It does not follow the result of a wait."""

    def aliases(value: AnyValue) -> list[AnyValue]:
        names = (
            passed_on_as(value, user) if user.regions or user.is_terminator else user.results
            for user in value.uses
            if not isinstance(user, ttng.WarpGroupDotWait)
        )
        return [name for some in names for name in some if isinstance(name.type, BufferType)]

    return [user for name in reachable([buffer], aliases) for user in name.uses]


def last_user(alloc: ttg.Alloc) -> Op:
    """The op of its own block that is or holds that user: the terminator, if it leaves the block.

    A wait for dots right after that counts too, since nothing can take the bytes in between.
    """
    block = alloc.block
    assert block is not None
    holders = {user.ancestor_in(block) or block.terminator for user in users_of(alloc.result)}
    last: Op = alloc
    while holders and last.next:
        last = last.next
        holders.discard(last)
    return last.next if isinstance(last.next, ttng.WarpGroupDotWait) else last


def total(live: Live) -> int:
    return sum(size for size, _ in live)


def peak(op: Op, room: Callable[[Op], int]) -> Live:
    """What is live together inside an op when that takes the most room, the largest first.

    An allocation keeps its room until its last user, and any other op only while it runs.
    """
    peaks = [_peak_in(block, room) for region in op.regions for block in region.blocks]
    if isinstance(op, ttg.WarpSpecialize):
        peaks = [[entry for each in peaks for entry in each]]
    return sorted(max(peaks, key=total, default=[]), key=lambda entry: -entry[0])


def _peak_in(block: Block, room: Callable[[Op], int]) -> Live:
    order = {op: index for index, op in enumerate(block)}
    live: dict[tuple[int, Op], int] = {}
    most: Live = []
    for op, index in order.items():
        if size := room(op):
            live[size, op] = order[last_user(op)] if isinstance(op, ttg.Alloc) else index
        if op.regions or size:
            live = {entry: end for entry, end in live.items() if end >= index}
            most = max(most, [*live, *peak(op, room)], key=total)
    return most
