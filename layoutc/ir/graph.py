"""What ops are linked by and held in: values with their uses, blocks and regions."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from layoutc.ir.types import UNKNOWN, Type

if TYPE_CHECKING:
    from layoutc.ir.op import Op

T_co = TypeVar("T_co", bound=Type, covariant=True)
N = TypeVar("N", bound="Op")


class Value(Generic[T_co]):
    """The result of an op, or the argument of a block."""

    __slots__ = ("loc", "name", "owner", "type", "uses")

    def __init__(self, type_: T_co, owner: Op | Block | None, name: str | None = None) -> None:
        self.type = type_
        self.owner = owner
        self.name = name
        """What the printer calls it, if that name is free."""
        self.loc: str | None = None
        self.uses: dict[Op, int] = {}
        """Each op that takes this value, and how many times."""

    @property
    def op(self) -> Op | None:
        """The op whose result this is."""
        return None if isinstance(self.owner, Block) else self.owner

    @property
    def block(self) -> Block:
        """The block in which it is defined."""
        block = self.op.block if self.op else self.owner
        assert isinstance(block, Block)
        return block

    def replace_uses(self, new: Value[Type], users: Iterable[Op] | None = None) -> None:
        """Makes all users, or only the given ones, take `new` instead."""
        for user in list(self.uses if users is None else users):
            user.set_operands([new if operand is self else operand for operand in user.operands])

    def __repr__(self) -> str:
        return f"<%{self.name or '?'} : {self.type}>"


AnyValue = Value[Type]


class Argument(NamedTuple):
    """A block argument as an op's syntax declares it, before its region is read."""

    name: str
    position: int
    type: Type = UNKNOWN
    loc: str | None = None


class Block:
    """A list of ops, linked so that insertion and removal take constant time."""

    def __init__(self, types: Iterable[Type] = (), label: str | None = None) -> None:
        self.arguments: list[AnyValue] = [Value(type_, self) for type_ in types]
        self.label = label
        self.region: Region | None = None
        self.first: Op | None = None
        self.last: Op | None = None

    @property
    def op(self) -> Op | None:
        return self.region.op if self.region else None

    @property
    def terminator(self) -> Op:
        assert self.last is not None
        return self.last

    def add_argument(self, type_: Type, name: str | None = None) -> AnyValue:
        self.arguments.append(Value(type_, self, name))
        return self.arguments[-1]

    def __iter__(self) -> Iterator[Op]:
        """The ops that the block holds now; changing it during the loop is safe."""
        ops = []
        op = self.first
        while op is not None:
            ops.append(op)
            op = op.next
        return iter(ops)

    def collect(self, found: list[Op]) -> list[Op]:
        """Appends every op of the block, nested ones included."""
        op = self.first
        while op is not None:
            found.append(op)
            for region in op.regions:
                for block in region.blocks:
                    block.collect(found)
            op = op.next
        return found

    def link(self, left: Op | None, right: Op | None) -> None:
        if left is None:
            self.first = right
        else:
            left.next = right
        if right is None:
            self.last = left
        else:
            right.previous = left

    def insert(self, op: N, before: Op | None = None) -> N:
        """Puts an op before another, or at the end, taking it from wherever it was."""
        if op is not before:
            op.detach()
            op.block = self
            self.link(before.previous if before else self.last, op)
            self.link(op, before)
        return op


class Region:
    def __init__(self, *blocks: Block) -> None:
        self.op: Op | None = None
        self.blocks: list[Block] = []
        for block in blocks:
            self.append(block)

    def append(self, block: Block) -> Block:
        block.region = self
        self.blocks.append(block)
        return block

    def clone(self, mapping: dict[Any, Any]) -> Region:
        copy = Region()
        for block in self.blocks:
            twin = mapping[block] = copy.append(Block(label=block.label))
            for argument in block.arguments:
                mapping[argument] = twin.add_argument(argument.type, argument.name)
                mapping[argument].loc = argument.loc
        for block in self.blocks:
            for op in block:
                mapping[block].insert(op.clone(mapping))
        if len(self.blocks) > 1:  # A block may use a value from one that is written later.
            for op in [op for twin in copy.blocks for op in twin.collect([])]:
                op.set_operands([mapping.get(value, value) for value in op.operands])
        return copy
