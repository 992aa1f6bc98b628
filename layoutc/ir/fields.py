"""What an op declares: named operands, results and attributes, and the types they may have."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import TYPE_CHECKING, Any, Generic, TypeAlias, TypeVar, overload

from layoutc.ir.attributes import (
    UNIT,
    Attribute,
    Bool,
    Integer,
    IntegerArray,
    String,
    Symbol,
    integer_value,
)
from layoutc.ir.graph import AnyValue, Value
from layoutc.ir.types import I32, Type

if TYPE_CHECKING:
    from layoutc.ir.op import Op

T = TypeVar("T", bound=Type)
V = TypeVar("V")


class Access(IntEnum):
    """What an op does to the memory behind an operand."""

    NONE = 0
    READ = 1
    WRITE = 2
    UPDATE = 3


@dataclass(frozen=True)
class Like:
    """A type that follows from the type of another operand or result."""

    source: str
    derive: Callable[[Any], Type] | None = None

    def __call__(self, type_: Type) -> Type:
        return self.derive(type_) if self.derive else type_


Rule: TypeAlias = type[Type] | Type | Like


class Group(Generic[V]):
    """One name for some of an op's operands or results: exactly one, at most one, or a list."""

    def __init__(
        self, rule: Rule, arity: str, is_result: bool, access: Access, after: str = ""
    ) -> None:
        self.after = after
        """The inherited operand that this one follows, if it does not go at the end."""
        self.rule, self.arity, self.is_result, self.access = rule, arity, is_result, access
        self.name = ""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def values(self, op: Op) -> Sequence[AnyValue]:
        if self.is_result:
            return op.result_groups()[self.name]
        index = op.operand_index[self.name]
        if not op.segments:
            return op.operands[index : index + 1]
        start = sum(op.segments[:index])
        return op.operands[start : start + op.segments[index]]

    @overload
    def __get__(self, op: None, owner: type) -> Group[V]: ...
    @overload
    def __get__(self, op: Op, owner: type) -> V: ...
    def __get__(self, op: Op | None, owner: type) -> Any:
        if op is None:
            return self
        values = self.values(op)
        return values if self.arity == "*" else values[0] if values else None

    def __set__(self, op: Op, value: Any) -> None:
        assert not self.is_result
        groups = [self.listed(value) if g is self else g.values(op) for g in op.operand_fields]
        if op.segments:
            op.segments = tuple(map(len, groups))
        op.set_operands([operand for group in groups for operand in group])

    def listed(self, value: Any) -> Sequence[AnyValue]:
        if value is None:
            return ()
        return tuple(value) if self.arity == "*" else (value,)


@overload
def operand(rule: type[T], access: Access = ..., after: str = ...) -> Group[Value[T]]: ...
@overload
def operand(rule: Type | Like = ..., access: Access = ...) -> Group[AnyValue]: ...
def operand(rule: Rule = Type, access: Access = Access.NONE, after: str = "") -> Group[Any]:
    return Group(rule, "1", False, access, after)


@overload
def optional_operand(rule: type[T]) -> Group[Value[T] | None]: ...
@overload
def optional_operand(rule: Type | Like = ...) -> Group[AnyValue | None]: ...
def optional_operand(rule: Rule = Type) -> Group[Any]:
    return Group(rule, "?", False, Access.NONE)


def operand_list(rule: Rule = Type, access: Access = Access.NONE) -> Group[Sequence[AnyValue]]:
    return Group(rule, "*", False, access)


@overload
def single_result(rule: type[T]) -> Group[Value[T]]: ...
@overload
def single_result(rule: Type | Like = ...) -> Group[AnyValue]: ...
def single_result(rule: Rule = Type) -> Group[Any]:
    return Group(rule, "1", True, Access.NONE)


def optional_result(rule: Rule = Type) -> Group[AnyValue | None]:
    return Group(rule, "?", True, Access.NONE)


def result_list() -> Group[Sequence[AnyValue]]:
    return Group(Type, "*", True, Access.NONE)


@dataclass(eq=False)
class AttributeField(Generic[V]):
    """An attribute that an op's definition knows, seen as a plain Python value."""

    key: str
    form: str
    """How a syntax spells it: `integer`, `keyword`, `flag`, `list` or `attribute`."""
    decode: Callable[[Attribute], V | None]
    encode: Callable[[V], Attribute | None]
    default: V | None = None
    choices: tuple[str, ...] = ()

    @overload
    def __get__(self, op: None, owner: type) -> AttributeField[V]: ...
    @overload
    def __get__(self, op: Op, owner: type) -> V: ...
    def __get__(self, op: Op | None, owner: type) -> Any:
        if op is None:
            return self
        attribute = op.attributes.get(self.key)
        return self.default if attribute is None else self.decode(attribute)

    def __set__(self, op: Op, value: V) -> None:
        attribute = self.encode(value)
        if attribute is None:
            op.attributes.pop(self.key, None)
        else:
            op.attributes[self.key] = attribute


def integer(key: str, default: int | None = None) -> AttributeField[int]:
    return AttributeField(key, "integer", integer_value, lambda n: Integer(n, I32), default)


def boolean(key: str, default: bool | None = False) -> AttributeField[bool]:
    def decode(attribute: Attribute) -> bool | None:
        value = integer_value(attribute)
        return None if value is None else bool(value)

    return AttributeField(key, "attribute", decode, Bool, default)


def flag(key: str) -> AttributeField[bool]:
    """True by being there."""
    return AttributeField(key, "flag", lambda _: True, lambda on: UNIT if on else None, False)


def integers(key: str, default: tuple[int, ...] | None = None) -> AttributeField[tuple[int, ...]]:
    def decode(attribute: Attribute) -> tuple[int, ...] | None:
        return attribute.values if isinstance(attribute, IntegerArray) else None

    return AttributeField(key, "list", decode, lambda v: IntegerArray(tuple(v)), default)


def string(key: str, default: str | None = None) -> AttributeField[str]:
    def decode(attribute: Attribute) -> str | None:
        return attribute.value if isinstance(attribute, String) else None

    return AttributeField(key, "attribute", decode, String, default)


def symbol(key: str) -> AttributeField[str]:
    def decode(attribute: Attribute) -> str | None:
        return attribute.name if isinstance(attribute, Symbol) else None

    return AttributeField(key, "attribute", decode, Symbol)


def keyword(
    key: str, choices: str, first: int = 0, type_: Type = I32, default: str | None = None
) -> AttributeField[str]:
    """One of some words, stored as MLIR stores an enumeration: by its number.

    Numbers count up from `first`, but for a word that is written `word=number`.
    """
    pairs = [choice.partition("=") for choice in choices.split()]
    names = {int(given or number): word for number, (word, _, given) in enumerate(pairs, first)}
    numbers = {word: Integer(number, type_) for number, word in names.items()}

    def decode(attribute: Attribute) -> str | None:
        number = integer_value(attribute)
        return None if number is None else names.get(number)

    return AttributeField(key, "keyword", decode, numbers.__getitem__, default, tuple(numbers))
