"""Keeps an accumulator in tensor memory where Triton carries it through a loop in registers.

Triton does that when the MMA is in a branch: each trip stores the sum, adds to it, and loads it.
"""

from __future__ import annotations

from layoutc.dialects import arith, lc, scf, ttng
from layoutc.ir import AnyValue, Block, Builder, Op, TensorType
from layoutc.ir.types import I1
from layoutc.rewrite.dead_code import erase_unused


class _Web:
    """The successive values of one carried tensor, if nothing but MMAs ever looks at them."""

    def __init__(self) -> None:
        self.trips: list[tuple[ttng.TmemStore, ttng.TmemLoad]] = []
        self.passages: list[tuple[scf.Structured, int]] = []

    def follow(self, block: Block, current: AnyValue) -> AnyValue | None:
        """The value that holds the sum at the end of the block; None if the sum forks."""
        while takers := {u.ancestor_in(block) for u in current.uses} - {None, block.terminator}:
            op = takers.pop()
            forks = takers or block.terminator in current.uses
            following = self._through(op, current) if op and not forks else None
            if following is None:
                return None
            current = following
        return current

    def _through(self, op: Op, current: AnyValue) -> AnyValue | None:
        if isinstance(op, ttng.TmemStore):
            load = _load_after_mmas(op)
            self.trips += [(op, load)] if load else []
            return load.result if load else None
        if isinstance(op, scf.For) and current.uses.get(op) == 1:
            alone = not any(map(op.contains, current.uses))
            return self.through_loop(op, op.initial.index(current)) if alone else None
        if not isinstance(op, scf.If) or len(op.blocks) < 2:
            return None
        ends = [self.follow(block, current) for block in op.blocks]
        yielded = list(zip(*(block.terminator.operands for block in op.blocks), strict=True))
        if any(
            sum(v is end for v in block.terminator.operands) != 1
            for block, end in zip(op.blocks, ends, strict=True)
        ):
            return None
        if tuple(ends) not in yielded:
            return None
        index = yielded.index(tuple(ends))
        self.passages.append((op, index))
        return op.results[index]

    def through_loop(self, loop: scf.For, index: int) -> AnyValue | None:
        end = self.follow(loop.body, loop.carried[index])
        if end is not loop.yielded[index] or list(loop.yielded).count(end) != 1:
            return None
        self.passages.append((loop, index))
        return loop.results[index]


def _load_after_mmas(store: ttng.TmemStore) -> ttng.TmemLoad | None:
    """The load that ends a round trip: the buffer's only other users are MMAs between the two."""
    buffer = store.destination
    if not isinstance(buffer.op, ttng.TmemAlloc) or not arith.known_integer(store.predicate):
        return None
    assert store.block is not None
    users = [op for op in store.block if op in buffer.uses]
    first, *mmas, last = users if len(users) == len(buffer.uses) >= 3 else (None, None)
    only_sums = all(isinstance(op, ttng.QueuedMma) and buffer not in (op.a, op.b) for op in mmas)
    return last if first is store and only_sums and isinstance(last, ttng.TmemLoad) else None


def keep_in_tensor_memory(scope: lc.Scope, loop: scf.For) -> None:
    for argument in loop.carried:
        web, index = _Web(), loop.carried.index(argument)
        if isinstance(argument.type, TensorType) and web.through_loop(loop, index) and web.trips:
            kinds = {
                (store.destination.type, store.source.type, load.result.type)
                for store, load in web.trips
            }
            if len(kinds) == 1:
                _rewrite(scope, loop, index, web)


def _rewrite(scope: lc.Scope, loop: scf.For, index: int, web: _Web) -> None:
    """The first store and the last load go outside the scope, if the loop is all of it."""
    outer: scf.Structured = scope if loop.parent is scope else loop
    initial, result = loop.initial[index], loop.results[index]
    before = Builder.before(outer)
    buffer = before.value(ttng.TmemAlloc, web.trips[0][0].destination.type, name=result.name)
    before.add(
        ttng.TmemStore,
        source=initial,
        destination=buffer,
        predicate=arith.constant(before, True, I1),
    )
    total = Builder.after(outer).value(ttng.TmemLoad, result.type, source=buffer)
    if outer is scope and result in scope.body.terminator.operands:
        position = scope.body.terminator.operands.index(result)
        result = scope.results[position]
        web.passages.append((scope, position))
    result.replace_uses(total)
    for op, position in web.passages:
        op.drop_results({position})
    for store, load in web.trips:
        old = store.destination
        store.erase()
        load.erase()
        old.replace_uses(buffer)
        erase_unused([old.op])
    erase_unused([total.op])
