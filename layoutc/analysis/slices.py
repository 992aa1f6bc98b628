"""Slices of the use-def graph: what values are computed from, and what is computed from them.

Every search of that graph is `reachable`, with its own edges.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

from layoutc.analysis.dataflow import aliases_in_workers, free_values, merged_into, passed_on_as
from layoutc.analysis.kernel import loops_around
from layoutc.dialects import lc, scf, ttg
from layoutc.ir import AnyValue, Op, TensorType
from layoutc.layouts import DotOperand

N = TypeVar("N", bound=Hashable)


def reachable(starts: Iterable[N], neighbours: Callable[[N], Iterable[N]]) -> list[N]:
    """The starts and all that they lead to, each once, and the nearer ones first."""
    found = list(dict.fromkeys(starts))
    seen = set(found)
    for node in found:
        for other in neighbours(node):
            if other not in seen:
                seen.add(other)
                found.append(other)
    return found


def postorder(starts: Iterable[N], neighbours: Callable[[N], Iterable[N]]) -> list[N]:
    """As `reachable`, but each comes after all that it leads to, unless they lie on a cycle."""
    finished: list[N] = []
    seen: set[N] = set()
    stack: list[tuple[list[N], Iterator[N]]] = [([], iter(starts))]
    while stack:
        node = next((node for node in stack[-1][1] if node not in seen), None)
        if node is None:
            finished += stack.pop()[0]
        else:
            seen.add(node)
            stack.append(([node], iter(neighbours(node))))
    return finished


def inputs_of(value: AnyValue) -> list[AnyValue]:
    """What the value's op reads; for an argument of a loop, what the loop makes it from."""
    outer = value.block.op
    if value.op is not None:
        return free_values(value.op)
    return (merged_into(value) or [outer.lower, outer.step]) if isinstance(outer, scf.For) else []


def backward_slice(
    values: Iterable[AnyValue], follows: Callable[[AnyValue], object] = bool
) -> list[AnyValue]:
    """These values, and all that they are computed from.

    A value that fails `follows` is in the slice, and ends it: its own inputs are left out.
    """
    return reachable(values, lambda value: inputs_of(value) if follows(value) else ())


def forward_slice(
    values: Iterable[AnyValue], follows: Callable[[AnyValue], object] = bool
) -> list[AnyValue]:
    """These values, and all that is computed from them, also by later trips of a loop.

    As in `backward_slice`, a value that fails `follows` ends the slice.
    """

    def computed_from(value: AnyValue) -> list[AnyValue]:
        users = value.uses if follows(value) else ()
        return [later for user in users for later in passed_on_as(value, user) or user.results]

    return reachable(values, computed_from)


def web_of(
    values: Iterable[AnyValue], follows: Callable[[AnyValue], object] = bool
) -> list[AnyValue]:
    """These values, and all that loops and branches make of them or merge with them."""

    def tied_to(value: AnyValue) -> list[AnyValue]:
        if not follows(value):
            return []
        following = [later for user in value.uses for later in passed_on_as(value, user)]
        return following + (merged_into(value) or [])

    return reachable(values, tied_to)


def users_through(
    value: AnyValue,
    passes_on: Callable[[Op], object],
    aliases: Callable[[AnyValue], list[AnyValue]] | None = None,
) -> list[Op]:
    """The ops that take the value, or what ops that only pass it on make of it.

    `aliases` gives further names of a value.
    """

    def passed_on(name: AnyValue) -> list[AnyValue]:
        results = [user.results[0] for user in name.uses if passes_on(user)]
        return (aliases(name) if aliases else []) + results

    users = (user for name in reachable([value], passed_on) for user in name.uses)
    return [user for user in dict.fromkeys(users) if not passes_on(user)]


def users_through_views(buffer: AnyValue) -> list[Op]:
    """The ops, other than views, that take a buffer or any view of it."""
    return users_through(buffer, _is_view)


def all_users(value: AnyValue) -> list[Op]:
    """As `users_through_views`, and also inside the workers that capture the value or a view."""
    users = users_through(value, _is_view, aliases_in_workers)
    return [user for user in users if not isinstance(user, ttg.WarpSpecialize)]


def consumers_that_pull(value: AnyValue) -> list[Op]:
    """The users down to which Triton's `reorder_instructions` may move a `local_load`.

    It does so across barriers, so the slot must be held until they have run. Any user in an inner
    loop may be the only one by then, since Triton first makes a load for each layout that is wanted.
    """

    def pulls(name: AnyValue, user: Op) -> bool:
        return (
            (isinstance(name.type, TensorType) and isinstance(name.type.encoding, DotOperand))
            or (len(name.uses) == 1 and user.block is not name.block)
            or not all(loop.contains(value) for loop in loops_around(user))
        )

    names = reachable([value], lambda name: (op.results[0] for op in name.uses if _is_copy(op)))
    return [op for name in names for op in name.uses if not _is_copy(op) and pulls(name, op)]


def _is_copy(op: Op) -> bool:
    return isinstance(op, ttg.ConvertLayout | lc.Either)


def _is_view(op: Op) -> bool:
    return isinstance(op, ttg.View)
