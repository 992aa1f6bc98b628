"""Reads ops, blocks and regions. What follows an op's name is up to the op."""

from __future__ import annotations

import re
from collections.abc import Sequence

from layoutc.errors import Source
from layoutc.ir.attribute_parser import ALIAS_DEFINITION, AttributeParser
from layoutc.ir.attributes import Attribute, unquote
from layoutc.ir.generic import parse_generic
from layoutc.ir.graph import AnyValue, Argument, Block, Region, Value
from layoutc.ir.module import Alias, Module
from layoutc.ir.op import REGISTRY, Invalid, Op
from layoutc.ir.scanner import NAME, SPACE, STRING, SUFFIX, balanced, token
from layoutc.ir.types import UNKNOWN, Type
from layoutc.ir.verbatim import VerbatimOp
from layoutc.limits import MAX_OPS, MAX_VALUES
from layoutc.target import TritonVersion

_VALUE = token(rf"%({SUFFIX})(?:#(\d{{1,9}}))?")
_NEXT_VALUE = token(",(?=" + SPACE + "%)")
_RESULT = token(rf"%({SUFFIX})(?:\s*:\s*(\d{{1,6}}))?")
_ARGUMENT = token(rf"%({SUFFIX})")
_OP_NAME = token(f"({NAME}|{STRING})")
_ALIAS = token(rf"[#!]{NAME}")
_LABEL = token(rf"\^({SUFFIX})")
_LOCATION = token("(loc" + balanced(r"\(", r"\)", 3) + ")")
_MODIFIER = r"(?:fastmath|overflow)<[\w, ]*>|(?:cacheModifier|evictionPolicy)\s*=\s*\w+"
_MODIFIERS = token(
    rf"((?:(?:{_MODIFIER}|(?:exact|nneg|to_nearest_\w+|toward_zero|upward|downward)\b)\s*){{1,8}})"
)
_ALIAS_USE = re.compile(rf"{STRING}|(#{SUFFIX})", re.ASCII)
_COMMENT = re.compile(rf"({STRING})|//[^\n]*")
_LONGEST_INLINED = 200


class _Scope:
    """The names of one region."""

    def __init__(self) -> None:
        self.values: list[str] = []
        self.blocks: dict[str, Block] = {}
        self.jumps: dict[str, int] = {}


class Parser(AttributeParser):
    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self._values: dict[str, Sequence[AnyValue]] = {}
        self._scopes = [_Scope()]
        self._pending: dict[str, dict[int, tuple[AnyValue, int]]] = {}
        """Values used before their definition: a stand-in for each, and where it was first used."""
        self._stand_ins: dict[AnyValue, AnyValue] = {}
        self._locations: dict[str, int] = {}
        self._op_count = self._value_count = 0
        self.region_end = 0
        """Just past the `}` of the region read last."""

    def module(self, version: TritonVersion) -> Module:
        module = Module(self.source, version)
        trailing: list[Alias] = []
        resources: list[str] = []
        while not self.at_end:
            if definition := self.match(ALIAS_DEFINITION):
                trailing.append(self._define_alias(definition))
            elif self.match(_ALIAS):
                raise self.expected("'='")
            elif self.at("{-#"):
                resources.append(self._resources())
                self.check_length(resources)
            else:
                module.aliases += trailing
                trailing = []
                module.body.insert(self._op())
        module.aliases += [
            Alias(alias.name, alias.definition, alias.is_location) for alias in trailing
        ]
        module.resources = "".join(resources)
        self._check_references()
        module.spellings, module.alias_values = self.spellings, self.aliases
        module.infer_version(self.descriptors_are_wrapped)
        return module

    def _resources(self) -> str:
        start, end = self.position, self.text.find("#-}", self.position)
        if end < 0:
            raise self.error("this '{-#' is never closed")
        self.skip_to(end + 3)
        return self.text[start : end + 3] + "\n"

    def _define_alias(self, definition: re.Match[str]) -> Alias:
        name = definition[1]
        if name in self.aliases or name in self.location_aliases or "." in name:
            fault = "cannot hold a '.'" if "." in name else "is defined twice"
            raise self.error(f"alias '{name}' {fault}", definition.start())
        if location := self.location():
            self.count_attribute()
            self.location_aliases.add(name)
            return Alias(name, location)
        start = self.position
        value = self.aliases[name] = self.alias_value(name)
        text = self.text[start : self.position]
        if "//" in text:
            text = _COMMENT.sub(r"\1", text)
        # An alias of `i32` or `1` would take the place of every one in the module.
        is_plain = text[0].isalnum() and not (name[0] == "!" and "<" in text)
        if not is_plain or self.extents[name][0] > _LONGEST_INLINED:
            self.spellings.setdefault(value, name)
        return Alias(name, text.strip())

    def _check_references(self) -> None:
        self.check_values_defined()
        self._check_blocks_defined(self._scopes[0])
        for user in dict.fromkeys(user for stand_in in self._stand_ins for user in stand_in.uses):
            user.set_operands([self._stand_ins.get(value, value) for value in user.operands])
        used = set(_ALIAS_USE.findall("\n".join(self._locations)))
        undefined = used.difference([""], self.location_aliases, self.aliases)
        for location, position in self._locations.items() if undefined else ():
            for use in _ALIAS_USE.finditer(location):
                if use[1] in undefined and "." not in use[1]:
                    raise self.error(f"undefined alias '{use[1]}'", position + use.start())

    def check_values_defined(self) -> None:
        """Called where a function ends: nothing later can define what it used."""
        for name, uses in self._pending.items():
            raise self.error(f"undefined value '%{name}'", min(at for _, at in uses.values()))

    def _op(self) -> Op:
        start = self.position
        names = []
        if self.at("%"):
            names = self.separated(lambda: self.require(_RESULT, "a result name"))
            self.expect("=")
        position = self.position
        name = self.require(_OP_NAME, "an operation")[1]
        count = sum(int(match[2] or 1) for match in names)
        self._count(1, count, start)
        if name[0] == '"':
            op = parse_generic(self, unquote(name), position)
        elif kind := REGISTRY.get(name) or REGISTRY.get(f"builtin.{name}"):
            try:
                op = kind.parse(self)
            except Invalid as fault:
                raise self.error(f"'{name}': {fault}", position) from None
        elif "." in name:
            op = VerbatimOp.read(self, name, position, count)
        else:
            raise self.error(f"expected an operation, found '{name}'", position)
        op.position = position
        op.loc = self.location()
        if names and count != len(op.results):
            raise self.error(f"'{op.name}' has {len(op.results)} result(s), not {count}", start)
        first = 0
        for match in names:
            end = first + int(match[2] or 1)
            self._define(match[1], op.results[first:end], match.start())
            first = end
        return op

    def _count(self, ops: int, values: int, position: int) -> None:
        self._op_count += ops
        self._value_count += values
        if self._op_count > MAX_OPS or self._value_count > MAX_VALUES:
            limits = f"the limit of {MAX_OPS:,} ops and {MAX_VALUES:,} values"
            raise self.error(f"the module is larger than {limits}", position)

    def location(self) -> str | None:
        start = self.position
        if match := _LOCATION.match(self.text, start):
            text, self.position = match[1], match.end()
        elif self.at("loc("):
            text = self.word() + self.bracketed()
        else:
            return None
        self._locations.setdefault(text, start)
        return text

    def modifiers(self) -> str:
        match = self.match(_MODIFIERS)
        return match[1].strip() if match else ""

    def keyword_attributes(self) -> dict[str, Attribute]:
        """`attributes {...}`, which ops use where a bare `{` would open a region."""
        if not self.accept("attributes"):
            return {}
        if not self.at("{"):
            raise self.expected("'{'")
        return self.attributes()

    def is_defined(self, name: str) -> bool:
        return name in self._values

    def _define(self, name: str, values: Sequence[AnyValue], position: int) -> None:
        if name in self._values:
            raise self.error(f"'%{name}' is defined twice", position)
        self._values[name] = values
        self._scopes[-1].values.append(name)
        for value in values:
            value.name = name
        if name in self._pending:
            for index, (stand_in, used_at) in self._pending.pop(name).items():
                value = self._select(name, values, index, used_at)
                self.check_type(value, stand_in.type, used_at)
                self._stand_ins[stand_in] = value

    def _select(self, name: str, values: Sequence[AnyValue], index: int, at: int) -> AnyValue:
        if index >= len(values):
            raise self.error(f"'%{name}' has no result #{index}", at)
        return values[index]

    def value(self) -> AnyValue:
        match = self.require(_VALUE, "a value such as %0")
        return self.lookup(match[1], int(match[2] or 0), match.start())

    def lookup(self, name: str, index: int, position: int) -> AnyValue:
        if name in self._values:
            return self._select(name, self._values[name], index, position)
        self._count(0, 1, position)
        uses = self._pending.setdefault(name, {})
        return uses.setdefault(index, (Value(UNKNOWN, None, name), position))[0]

    def values(self) -> list[AnyValue]:
        """Any number of values, with commas between them."""
        found = [self.value()] if self.at("%") else []
        while found and self.match(_NEXT_VALUE):
            found.append(self.value())
            self.check_length(found)
        return found

    def check_type(self, value: AnyValue, type_: Type, position: int) -> None:
        if value.type is UNKNOWN:
            value.type = type_
        elif value.type is not type_ and type_ is not UNKNOWN:
            has, used = (t.spell(self._as_written) for t in (value.type, type_))
            raise self.error(f"'%{value.name}' has type {has}, but is used as {used}", position)

    def _as_written(self, attribute: Attribute) -> str:
        return self.spellings.get(attribute) or attribute.spell(self._as_written)

    def type_of(self, value: AnyValue) -> Type:
        """Reads a type, which must be that of `value`."""
        position, type_ = self.position, self.type()
        if value.type is not type_:
            self.check_type(value, type_, position)
        return type_

    def types_of(self, values: Sequence[AnyValue]) -> None:
        for index, value in enumerate(values):
            if index:
                self.expect(",")
            self.type_of(value)

    def signature(self, operands: Sequence[AnyValue]) -> list[Type]:
        """Reads `(operand types) -> result types`, and returns the latter."""
        self.expect("(")
        self.types_of(operands)
        self.expect(")")
        self.expect("->")
        return self.result_types()

    def argument_name(self) -> Argument:
        match = self.require(_ARGUMENT, "an argument such as %0")
        self._count(0, 1, match.start())
        return Argument(match[1], match.start())

    def argument(self) -> Argument:
        """`%name: type`, and its location."""
        argument = self.argument_name()
        self.expect(":")
        return argument._replace(type=self.type(), loc=self.location())

    def successor(self) -> Block:
        match = self.require(_LABEL, "a block such as ^bb1")
        self._scopes[-1].jumps.setdefault(match[1], match.start())
        return self._scopes[-1].blocks.setdefault(match[1], Block(label=match[1]))

    def region(self, arguments: Sequence[Argument] = ()) -> Region:
        """`{ ... }`. The op has already read `arguments`, which its first block takes."""
        self.expect("{")
        self.descend()
        self._scopes.append(_Scope())
        region = Region()
        if arguments or not (self.at("^") or self.at("}")):
            self._block(region.append(Block()), arguments)
        while label := self.match(_LABEL):
            self._count(1, 0, label.start())
            block = self._scopes[-1].blocks.setdefault(label[1], Block(label=label[1]))
            if block.region is not None:
                raise self.error(f"'^{label[1]}' is defined twice", label.start())
            declared = self.enclosed("(", self.argument) if self.at("(") else []
            self.expect(":")
            self._block(region.append(block), declared)
        self.region_end = self.position + 1
        self.expect("}")
        scope = self._scopes.pop()
        self._check_blocks_defined(scope)
        for name in scope.values:
            del self._values[name]
        self.ascend()
        return region

    def _check_blocks_defined(self, scope: _Scope) -> None:
        for label, position in scope.jumps.items():
            if scope.blocks[label].region is None:
                raise self.error(f"undefined block '^{label}'", position)

    def _block(self, block: Block, arguments: Sequence[Argument]) -> None:
        for argument in arguments:
            value = block.add_argument(argument.type)
            value.loc = argument.loc
            self._define(argument.name, [value], argument.position)
        while not self.at_end and self.text[self.position] not in "}^":
            block.insert(self._op())
