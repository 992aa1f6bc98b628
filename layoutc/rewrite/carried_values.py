"""Threads variables through loops and branches, as loop arguments and results."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import TypeVar

from layoutc.dialects import scf
from layoutc.ir import AnyValue, Block, Op

K = TypeVar("K", bound=Hashable)
State = dict[K, AnyValue]


def thread(
    block: Block,
    initial: State[K],
    assigns: Mapping[Op, Iterable[K]],
    visit: Callable[[Op, State[K]], None],
) -> State[K]:
    """Calls `visit` on each op in `assigns`, in order, with the variables' values at that op.

    `visit` may give new values to the variables that `assigns` lists for the op. Returns the
    values at the end of the block.
    """
    changed: dict[Op, dict[K, None]] = {}
    for op, keys in assigns.items():
        for holder in op, *op.ancestors():
            changed.setdefault(holder, {}).update(dict.fromkeys(keys))

    def run(block: Block, state: State[K]) -> State[K]:
        for op in block:
            if op in assigns:
                visit(op, state)
            elif op in changed and isinstance(op, scf.For):
                inside = dict(state)
                for key in changed[op]:
                    inside[key], state[key] = op.carry(state[key], _name(key))
                yield_from(op.body, inside, changed[op])
            elif op in changed and isinstance(op, scf.If):
                for branch in [op.then, op.otherwise()] if changed[op] else op.blocks:
                    yield_from(branch, dict(state), changed[op])
                name = op.results[0].name if op.results else None
                state.update({key: op.add_result(state[key].type, name) for key in changed[op]})
        return state

    def yield_from(block: Block, state: State[K], keys: Iterable[K]) -> None:
        run(block, state)
        scf.yield_also(block, *(state[key] for key in keys))

    return run(block, dict(initial))


def _name(key: Hashable) -> str:
    return str(key[-1] if isinstance(key, tuple) else key)
