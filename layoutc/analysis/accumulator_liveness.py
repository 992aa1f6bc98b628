"""Whether what an accumulator holds at some point can still be read."""

from __future__ import annotations

from collections.abc import Mapping

from layoutc.analysis.slices import users_through_views
from layoutc.dialects import arith, scf, ttng
from layoutc.ir import AnyValue, Op

Known = Mapping[AnyValue, bool]


def _truth(value: AnyValue, known: Known, depth: int = 8) -> bool | None:
    """The value of a condition, where it follows from constants and what is `known`."""
    op, number = value.op, arith.known_integer(value)
    if value in known or number is not None or op is None or depth == 0:
        return known.get(value, None if number is None else bool(number))
    if isinstance(op, scf.If | arith.Select):
        condition = _truth(op.condition, known, depth - 1)
        if condition is None:
            return None
        if isinstance(op, arith.Select):
            return _truth(op.if_true if condition else op.if_false, known, depth - 1)
        yielded = op.blocks[not condition].terminator.operands
        return _truth(yielded[op.results.index(value)], known, depth - 1)
    if isinstance(op, arith.XOrI | arith.AndI | arith.OrI):
        sides = [_truth(side, known, depth - 1) for side in op.operands]
        if isinstance(op, arith.XOrI):
            return None if None in sides else sides[0] != sides[1]
        decisive = isinstance(op, arith.OrI)
        return decisive if decisive in sides else None if None in sides else not decisive
    return None


def _on_entry(loop: scf.For, values: tuple[AnyValue, ...], known: Known) -> Known:
    """What is known at the top of a trip that starts with these values."""
    truths = zip(loop.carried, (_truth(value, known) for value in values), strict=True)
    return {argument: truth for argument, truth in truths if truth is not None}


class _Search:
    """Follows every path forward to the next access, which must overwrite the whole buffer."""

    def __init__(self, buffer: AnyValue) -> None:
        self._buffer = buffer
        users = users_through_views(buffer)
        self._touching = {op for user in users for op in (user, *user.ancestors())}
        self._wrapped: set[Op] = set()

    def first_access(self, op: Op | None) -> Op | None:
        while op is not None and op not in self._touching:
            op = op.next
        return op

    def overwrites(self, op: Op | None, known: Known) -> bool:
        if not isinstance(op, ttng.QueuedMma) or op.operands.count(self._buffer) != 1:
            return False
        replaces = op.accumulator is self._buffer and _truth(op.accumulate, known) is False
        return replaces and _truth(op.predicate, known) is True

    def overwrites_first(self, loop: scf.For, known: Known) -> bool:
        first = self.first_access(loop.body.first)
        return self.overwrites(first, _on_entry(loop, tuple(loop.initial), known))

    def is_dead_after(self, op: Op, known: Known) -> bool:
        access = self.first_access(op.next)
        if access is None:
            return self._is_dead_on_leaving(op, known)
        return self.is_dead_at(access, known)

    def is_dead_at(self, access: Op, known: Known) -> bool:
        if isinstance(access, scf.For):
            return self.overwrites_first(access, known) and self.is_dead_after(access, known)
        if isinstance(access, scf.Structured) and not isinstance(access, scf.If):
            first = self.first_access(access.blocks[0].first)
            return first is not None and self.is_dead_at(first, known)
        return self.overwrites(access, known)

    def _is_dead_on_leaving(self, op: Op, known: Known) -> bool:
        outer = op.parent
        if op.block is self._buffer.block:
            return True
        if not isinstance(outer, scf.Structured):
            return False
        if isinstance(outer, scf.If):
            known = {**known, outer.condition: op.block is outer.then}
        elif isinstance(outer, scf.For) and outer not in self._wrapped:
            self._wrapped.add(outer)
            first = self.first_access(outer.body.first)
            again = _on_entry(outer, tuple(outer.yielded), known)
            if first is None or not self.is_dead_at(first, again):
                return False
        return self.is_dead_after(outer, known)


def overwrites_first(loop: scf.For, buffer: AnyValue) -> bool:
    """Whether the first thing that the loop does to the buffer, if it runs, is to replace it."""
    return _Search(buffer).overwrites_first(loop, {})


def is_dead_after(op: Op, buffer: AnyValue) -> bool:
    return _Search(buffer).is_dead_after(op, {})
