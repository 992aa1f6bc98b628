"""The base class of ops. Declaring a subclass with a name gives it a parser and a printer."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from enum import Enum, auto
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from layoutc.ir.attributes import Attribute
from layoutc.ir.fields import Access, AttributeField, Group, Like
from layoutc.ir.graph import AnyValue, Block, Region, Value
from layoutc.ir.syntax import Syntax
from layoutc.ir.types import Type

if TYPE_CHECKING:
    from layoutc.ir.parser import Parser
    from layoutc.ir.printer import Printer
    from layoutc.target import TritonVersion

O = TypeVar("O", bound="Op")  # noqa: E741

REGISTRY: dict[str, type[Op]] = {}
ATTRIBUTE_CHECKS: dict[str, Callable[[Op], object]] = {}
"""By key, what a dialect demands of an attribute that it puts on other dialects' ops."""


class Effects(Enum):
    NONE = auto()
    """The results depend on the operands alone: it may be copied, moved or dropped."""
    DECLARED = auto()
    """It touches only the memory behind operands that are marked as read or written."""
    NESTED = auto()
    """It does what the ops in its regions do."""
    UNKNOWN = auto()


class Invalid(Exception):
    """Raised by `Op.verify`. The verifier adds the op's name and place."""


def require(holds: object, complaint: str) -> None:
    if not holds:
        raise Invalid(complaint)


class Op:
    """One operation. A subclass declares its operands, results, attributes and syntax."""

    name: str
    is_terminator: ClassVar[bool] = False
    syntax: ClassVar[str | None] = None
    """The custom form, in the language of `layoutc.ir.syntax`. None leaves only the generic one."""
    region_count: ClassVar[int | None] = 0
    """None allows any number."""
    declared_effects: ClassVar[Effects] = Effects.UNKNOWN
    newer_operands: ClassVar[tuple[str, ...]] = ()
    """Lists that an older Triton lacks. They are empty where the generic form gives no sizes."""

    operand_fields: ClassVar[tuple[Group[Any], ...]] = ()
    result_fields: ClassVar[tuple[Group[Any], ...]] = ()
    attribute_fields: ClassVar[dict[str, AttributeField[Any]]] = {}
    operand_index: ClassVar[dict[str, int]] = {}
    is_variadic: ClassVar[bool] = False
    _compiled: ClassVar[Syntax | None] = None

    def __init_subclass__(cls, name: str | None = None) -> None:
        members = {
            key: value for base in reversed(cls.__mro__) for key, value in vars(base).items()
        }
        groups = [member for member in members.values() if isinstance(member, Group)]
        operands: list[Group[Any]] = []
        for group in groups:
            if not group.is_result:
                index = operands.index(members[group.after]) + 1 if group.after else len(operands)
                operands.insert(index, group)
        cls.operand_fields = tuple(operands)
        cls.result_fields = tuple(group for group in groups if group.is_result)
        cls.attribute_fields = {k: v for k, v in members.items() if isinstance(v, AttributeField)}
        cls.operand_index = {group.name: i for i, group in enumerate(cls.operand_fields)}
        cls.is_variadic = any(group.arity != "1" for group in cls.operand_fields)
        cls._compiled = None
        if name is not None:
            cls.name = name
            REGISTRY[name] = cls

    def __init__(
        self,
        operands: Sequence[AnyValue] = (),
        types: Iterable[Type] = (),
        attributes: dict[str, Attribute] | None = None,
        regions: Iterable[Region] = (),
        segments: tuple[int, ...] = (),
    ) -> None:
        self.operands: tuple[AnyValue, ...] = ()
        self.results: list[AnyValue] = [Value(type_, self) for type_ in types]
        self.attributes = {} if attributes is None else attributes
        self.regions = list(regions)
        self.segments = segments
        """How many operands each declared group holds, for ops on which that varies."""
        self.successors: tuple[Block, ...] = ()
        self.loc: str | None = None
        """The text of its `loc(...)`."""
        self.position: int | None = None
        """Where in the module's source it, or the op that it derives from, was read."""
        self.properties: tuple[str, ...] | None = None
        """For an op read in generic form, the attributes written as `<{...}>`."""
        self.block: Block | None = None
        self.previous: Op | None = None
        self.next: Op | None = None
        for region in self.regions:
            region.op = self
        self.set_operands(operands)

    @classmethod
    def create(
        cls: type[O],
        *types: Type,
        regions: Iterable[Region] = (),
        attributes: Mapping[str, Attribute] | None = None,
        **fields: Any,
    ) -> O:
        """Makes an op from its named operands and attributes.

        Result types that follow from the declaration may be left out.
        """
        groups = {
            group.name: group.listed(fields.pop(group.name, None)) for group in cls.operand_fields
        }
        if not types:
            known = {name: [value.type for value in values] for name, values in groups.items()}
            types = tuple(cls.result_types(known))
        operands = [value for values in groups.values() for value in values]
        segments = tuple(map(len, groups.values())) if cls.is_variadic else ()
        op = cls(operands, types, dict(attributes or ()), regions, segments)
        for name, value in fields.items():
            cls.attribute_fields[name].__set__(op, value)
        return op

    @classmethod
    def result_types(cls, known: Mapping[str, Sequence[Type]]) -> list[Type]:
        """All result types, given the types of some operands and results by name."""
        types: list[Type] = []
        for group in cls.result_fields:
            if group.name in known:
                types += known[group.name]
            elif group.arity == "1":
                rule = group.rule
                assert not isinstance(rule, type), f"{cls.name} needs the type of {group.name}"
                types.append(rule(known[rule.source][0]) if isinstance(rule, Like) else rule)
        return types

    def result_groups(self) -> dict[str, Sequence[AnyValue]]:
        """The results by name. An optional result is there if the next one has its type."""
        if len(self.result_fields) == 1:
            return {self.result_fields[0].name: self.results}
        groups: dict[str, Sequence[AnyValue]] = {}
        rest = self.results
        for group in self.result_fields:
            absent = group.arity == "?" and rest and group.rule not in (Type, rest[0].type)
            count = 0 if absent else len(rest) if group.arity == "*" else 1
            groups[group.name], rest = rest[:count], rest[count:]
        return groups

    @property
    def effects(self) -> Effects:
        return self.declared_effects

    @property
    def may_terminate(self) -> bool:
        return self.is_terminator or isinstance(self, UnknownOp)

    def accesses(self) -> list[tuple[AnyValue, Access]]:
        """The pointers, descriptors and buffers through which the op itself touches memory."""
        return [
            (value, group.access)
            for group in self.operand_fields
            if group.access
            for value in group.values(self)
        ]

    def is_isolated(self, region: Region) -> bool:
        """Whether a region sees only its own arguments."""
        return False

    def verify(self, version: TritonVersion) -> None:
        """Checks what the declaration cannot say, with `require`."""

    @classmethod
    def compiled_syntax(cls) -> Syntax:
        if cls._compiled is None:
            assert cls.syntax is not None
            cls._compiled = Syntax(cls, cls.syntax)
        return cls._compiled

    @classmethod
    def parse(cls, parser: Parser) -> Op:
        """Reads what follows the op's name."""
        if cls.syntax is None:
            raise parser.error(f"'{cls.name}' is written only in generic form, with quotes")
        return cls.compiled_syntax().parse(parser)

    def from_generic(self) -> Op:
        """The op to keep for one just read in generic form."""
        return self

    def print(self, printer: Printer) -> None:
        if self.syntax is None:
            printer.generic(self)
        else:
            self.compiled_syntax().print(self, printer)

    def set_operands(self, operands: Sequence[AnyValue]) -> None:
        for value in self.operands:
            value.uses.pop(self, None)
        self.operands = tuple(operands)
        for value in operands:
            value.uses[self] = value.uses.get(self, 0) + 1

    def add_region(self, region: Region) -> Region:
        region.op = self
        self.regions.append(region)
        return region

    @property
    def parent(self) -> Op | None:
        return self.block.op if self.block else None

    def ancestors(self) -> Iterator[Op]:
        """The ops around this one, innermost first."""
        op = self.parent
        while op is not None:
            yield op
            op = op.parent

    def ancestor_in(self, block: Block) -> Op | None:
        """The op of `block` that is, or holds, this one."""
        op: Op | None = self
        while op is not None and op.block is not block:
            op = op.parent
        return op

    def contains(self, other: Op | AnyValue) -> bool:
        """Whether an op or value is defined somewhere in this op's regions."""
        op = other.parent if isinstance(other, Op) else other.block.op
        while op is not None and op is not self:
            op = op.parent
        return op is self

    def walk(self) -> list[Op]:
        """This op and all that it holds, in the order of the text. The list is a snapshot."""
        found: list[Op] = [self]
        for region in self.regions:
            for block in region.blocks:
                block.collect(found)
        return found

    def find(self, kind: type[O]) -> list[O]:
        return [op for op in self.walk() if isinstance(op, kind)]

    def detach(self) -> None:
        """Takes the op out of its block, and keeps its operands."""
        if self.block is not None:
            self.block.link(self.previous, self.next)
            self.block = self.previous = self.next = None

    def erase(self) -> None:
        for op in self.walk():
            op.set_operands(())
        self.detach()

    def replace_with(self, *values: AnyValue) -> None:
        """Erases the op, and gives its users other values in place of its results."""
        for old, new in zip(self.results, values, strict=True):
            new.name = new.name or old.name
            old.replace_uses(new)
        self.erase()

    def move_before(self, anchor: Op) -> None:
        assert anchor.block is not None
        anchor.block.insert(self, anchor)

    def move_after(self, anchor: Op) -> None:
        assert anchor.block is not None
        if anchor.next is not self:
            anchor.block.insert(self, anchor.next)

    def bare_copy(self: O, operands: Sequence[AnyValue], types: Iterable[Type]) -> O:
        """An op like this one, on other operands, with no regions."""
        copy = object.__new__(type(self))
        copy.__dict__.update(self.__dict__)
        Op.__init__(copy, operands, types, dict(self.attributes), (), self.segments)
        copy.loc, copy.position, copy.properties = self.loc, self.position, self.properties
        return copy

    def clone(self: O, mapping: dict[Any, Any] | None = None) -> O:
        """A deep copy. `mapping` replaces operands, and gains each copied value, block and op."""
        mapping = {} if mapping is None else mapping
        operands = [mapping.get(value, value) for value in self.operands]
        copy = mapping[self] = self.bare_copy(operands, [value.type for value in self.results])
        if self.successors:
            copy.successors = tuple(mapping.get(block, block) for block in self.successors)
        for old, new in zip(self.results, copy.results, strict=True):
            new.name = old.name
            mapping[old] = new
        for region in self.regions:
            copy.add_region(region.clone(mapping))
        return copy

    def __repr__(self) -> str:
        return f"<{self.name}>"


class PureOp(Op):
    declared_effects = Effects.NONE


class MemoryOp(Op):
    declared_effects = Effects.DECLARED


class Terminator(PureOp):
    is_terminator = True


class UnknownOp(Op):
    """An op that layoutc has no declaration of. Each instance has its own `name`."""

    region_count = None
