"""Inserts new ops at a chosen place, under the location of the op that they derive from."""

from __future__ import annotations

from typing import Any, TypeVar

from layoutc.ir.graph import AnyValue, Block, Value
from layoutc.ir.op import Op
from layoutc.ir.types import Type

O = TypeVar("O", bound=Op)  # noqa: E741


class Builder:
    """Each op goes after the one that was added before it."""

    def __init__(self, block: Block, anchor: Op | None, origin: Op | None) -> None:
        self.block, self.anchor, self.origin = block, anchor, origin

    @classmethod
    def before(cls, op: Op) -> Builder:
        assert op.block is not None
        return cls(op.block, op, op)

    @classmethod
    def after(cls, op: Op) -> Builder:
        assert op.block is not None
        return cls(op.block, op.next, op)

    @classmethod
    def at_start(cls, block: Block) -> Builder:
        return cls(block, block.first, block.op)

    @classmethod
    def at_end(cls, block: Block) -> Builder:
        """At the end of a block, but before its terminator if it has one."""
        last = block.last
        return cls(block, last if last and last.is_terminator else None, block.op)

    def insert(self, op: O) -> O:
        if self.origin is not None and op.position is None:
            op.loc, op.position = self.origin.loc, self.origin.position
        return self.block.insert(op, self.anchor)

    def add(self, kind: type[O], /, *types: Type, **fields: Any) -> O:
        """Creates an op, as `Op.create` does, and inserts it."""
        return self.insert(kind.create(*types, **fields))

    def value(
        self, kind: type[Op], /, *types: Type, name: str | None = None, **fields: Any
    ) -> Value[Any]:
        """Like `add`, but returns the op's first result, which `name` labels in print."""
        result: AnyValue = self.add(kind, *types, **fields).results[0]
        result.name = name
        return result
