"""Where a buffer's life ends. From there on, Triton may give its bytes to another."""

from __future__ import annotations

from layoutc.analysis.dataflow import passed_on_as
from layoutc.analysis.slices import reachable
from layoutc.dialects import ttg, ttng
from layoutc.ir import AnyValue, BufferType, Op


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
