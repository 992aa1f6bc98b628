"""One declarative line per op, from which both its parser and its printer follow.

`text`            punctuation or a keyword
$name             an operand, a comma-separated list of them, or an attribute
$name?            an operand that may be absent
attr-dict         the attributes that the rest does not spell
type($name)       the types of an operand or result; `operands` means all of them
functional-type   (operand types) -> result types
has($name)        spells nothing; the group around it is there exactly if that result is
( ... )?          there exactly if its first `$name` is
( ... )*          once for each value of its lists, which have the same length
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from layoutc.ir.attributes import UNIT, Attribute, Opaque
from layoutc.ir.fields import AttributeField, Group
from layoutc.ir.graph import AnyValue
from layoutc.ir.types import FunctionType, Type

if TYPE_CHECKING:
    from layoutc.ir.op import Op
    from layoutc.ir.parser import Parser
    from layoutc.ir.printer import Printer

_TOKEN = re.compile(r"`[^`]*`|\w+\(\$?\w+\)|\$\w+\??|[a-z-]+|\(|\)[?*]")


@dataclass
class _Read:
    """What has been read of one op."""

    values: dict[str, list[AnyValue]] = field(default_factory=dict)
    types: dict[str, Sequence[Type]] = field(default_factory=dict)
    attributes: dict[str, Attribute] = field(default_factory=dict)


class _Element:
    def starts(self, parser: Parser, read: _Read) -> bool:
        return True

    def is_present(self, op: Op) -> bool | None:
        """None if this element cannot tell whether the group around it is there."""
        return None

    def parse(self, parser: Parser, read: _Read) -> None:
        raise NotImplementedError

    def spell(self, op: Op, printer: Printer) -> list[str]:
        raise NotImplementedError


@dataclass
class _Literal(_Element):
    text: str

    def parse(self, parser: Parser, read: _Read) -> None:
        parser.expect(self.text)

    def spell(self, op: Op, printer: Printer) -> list[str]:
        return [self.text]


@dataclass
class _Operands(_Element):
    group: Group[Any]
    optional: bool
    one_at_a_time: bool

    def starts(self, parser: Parser, read: _Read) -> bool:
        return parser.at("%")

    def is_present(self, op: Op) -> bool:
        return bool(self.group.values(op))

    def parse(self, parser: Parser, read: _Read) -> None:
        values = read.values.setdefault(self.group.name, [])
        if self.group.arity == "*" and not self.one_at_a_time:
            values += parser.values()
        elif not self.optional or parser.at("%"):
            values.append(parser.value())

    def spell(self, op: Op, printer: Printer) -> list[str]:
        return [printer.values(self.group.values(op))]


@dataclass
class _Attribute(_Element):
    field: AttributeField[Any]

    def starts(self, parser: Parser, read: _Read) -> bool:
        return self.field.form != "flag" or parser.at(self.field.key)

    def is_present(self, op: Op) -> bool:
        return self.field.key in op.attributes

    def parse(self, parser: Parser, read: _Read) -> None:
        attribute: Attribute | None
        match self.field.form:
            case "integer":
                attribute = self.field.encode(parser.integer())
            case "keyword":
                attribute = self.field.encode(parser.choice(self.field.choices))
            case "list":
                attribute = self.field.encode(parser.separated(parser.integer))
            case "flag":
                parser.expect(self.field.key)
                attribute = UNIT
            case _:
                attribute = parser.attribute()
        assert attribute is not None
        read.attributes[self.field.key] = attribute

    def spell(self, op: Op, printer: Printer) -> list[str]:
        value = self.field.__get__(op, type(op))
        match self.field.form:
            case "integer" | "keyword":
                return [str(value)]
            case "list":
                return [", ".join(map(str, value))]
            case "flag":
                return [self.field.key]
        return [printer.spell(op.attributes[self.field.key])]


MODIFIERS = "layoutc.modifiers"
"""Holds words such as `overflow<nsw>` or `evictionPolicy = evict_last` as they were written."""


@dataclass
class _AttributeDictionary(_Element):
    spelled_elsewhere: set[str]

    def parse(self, parser: Parser, read: _Read) -> None:
        if modifiers := parser.modifiers():
            read.attributes[MODIFIERS] = Opaque((modifiers,))
        read.attributes.update(parser.attributes())

    def spell(self, op: Op, printer: Printer) -> list[str]:
        if not op.attributes:
            return []
        modifiers = str(op.attributes.get(MODIFIERS, ""))
        return [modifiers, printer.attributes(op, self.spelled_elsewhere)]


@dataclass
class _Types(_Element):
    groups: Sequence[Group[Any]]

    def starts(self, parser: Parser, read: _Read) -> bool:
        return any(group.is_result or read.values.get(group.name) for group in self.groups)

    def is_present(self, op: Op) -> bool:
        return any(group.values(op) for group in self.groups)

    def parse(self, parser: Parser, read: _Read) -> None:
        first = True
        for group in self.groups:
            if group.is_result:
                listed = group.arity == "*"
                read.types[group.name] = (
                    parser.separated(parser.type) if listed else [parser.type()]
                )
                continue
            types = read.types[group.name] = []
            for value in read.values.get(group.name, ()):
                if not first:
                    parser.expect(",")
                first = False
                types.append(parser.type_of(value))

    def spell(self, op: Op, printer: Printer) -> list[str]:
        return [printer.types([value for group in self.groups for value in group.values(op)])]


@dataclass
class _FunctionalType(_Element):
    kind: type[Op]

    def parse(self, parser: Parser, read: _Read) -> None:
        groups = self.kind.operand_fields
        operands = [value for group in groups for value in read.values.get(group.name, ())]
        read.types["results"] = parser.signature(operands)

    def spell(self, op: Op, printer: Printer) -> list[str]:
        inputs, results = (tuple(v.type for v in values) for values in (op.operands, op.results))
        return [printer.spell(FunctionType(inputs, results))]


@dataclass
class _Has(_Element):
    group: Group[Any]

    def is_present(self, op: Op) -> bool:
        return bool(self.group.values(op))

    def parse(self, parser: Parser, read: _Read) -> None:
        assert isinstance(self.group.rule, Type)
        read.types[self.group.name] = [self.group.rule]

    def spell(self, op: Op, printer: Printer) -> list[str]:
        return []


@dataclass
class _Optional(_Element):
    elements: list[_Element]

    def parse(self, parser: Parser, read: _Read) -> None:
        self._parse_once(parser, read)

    def _parse_once(self, parser: Parser, read: _Read) -> bool:
        """Looks ahead over the leading words and the start of what follows them."""
        start = parser.position
        for index, element in enumerate(self.elements):
            if isinstance(element, _Literal) and parser.accept(element.text):
                continue
            if isinstance(element, _Literal) or not element.starts(parser, read):
                parser.position = start
                return False
            for rest in self.elements[index:]:
                rest.parse(parser, read)
            break
        return True

    def spell(self, op: Op, printer: Printer) -> list[str]:
        answers = (element.is_present(op) for element in self.elements)
        if not next(answer for answer in answers if answer is not None):
            return []
        return [word for element in self.elements for word in element.spell(op, printer)]


class _Repeated(_Optional):
    def parse(self, parser: Parser, read: _Read) -> None:
        while self._parse_once(parser, read):
            pass

    def spell(self, op: Op, printer: Printer) -> list[str]:
        lists = {id(e): e.group.values(op) for e in self.elements if isinstance(e, _Operands)}
        return [
            e.text if isinstance(e, _Literal) else printer.values([lists[id(e)][index]])
            for index in range(min(map(len, lists.values())))
            for e in self.elements
        ]


class Syntax:
    def __init__(self, kind: type[Op], text: str) -> None:
        self._kind = kind
        self._spelled = {MODIFIERS}
        self._elements = self._compile(iter(_TOKEN.findall(text)))

    def _compile(self, tokens: Iterator[str]) -> list[_Element]:
        elements: list[_Element] = []
        for token in tokens:
            if token == "(":
                elements.append(self._compile(tokens)[0])
            elif token == ")?":
                return [_Optional(elements)]
            elif token == ")*":
                for element in elements:
                    if isinstance(element, _Operands):
                        element.one_at_a_time = True
                return [_Repeated(elements)]
            else:
                elements.append(self._element(token))
        return elements

    def _element(self, token: str) -> _Element:
        if token[0] == "`":
            return _Literal(token[1:-1])
        if token == "attr-dict":
            return _AttributeDictionary(self._spelled)
        if token == "functional-type":
            return _FunctionalType(self._kind)
        if token == "type(operands)":
            return _Types(self._kind.operand_fields)
        directive, _, name = token.rstrip("?)").partition("$")
        member = getattr(self._kind, name)
        if isinstance(member, AttributeField):
            self._spelled.add(member.key)
            return _Attribute(member)
        if directive:
            return _Types([member]) if directive == "type(" else _Has(member)
        return _Operands(member, token[-1] == "?", one_at_a_time=False)

    def parse(self, parser: Parser) -> Op:
        read, kind = _Read(), self._kind
        for element in self._elements:
            element.parse(parser, read)
        groups = [read.values.get(group.name, ()) for group in kind.operand_fields]
        types = read.types["results"] if "results" in read.types else kind.result_types(read.types)
        segments = tuple(map(len, groups)) if kind.is_variadic else ()
        operands = [value for group in groups for value in group]
        return kind(operands, types, read.attributes, (), segments)

    def print(self, op: Op, printer: Printer) -> None:
        text = last = op.name
        for element in self._elements:
            for word in filter(None, element.spell(op, printer)):
                opens = word in ("[", "(") and last[0] in "%@"
                glued = opens or word in (",", "]", ")") or last in ("[", "(")
                text += word if glued else f" {word}"
                last = word
        printer.write(text)
