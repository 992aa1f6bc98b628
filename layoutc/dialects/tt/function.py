"""Functions and calls."""

from __future__ import annotations

from layoutc.dialects import scf
from layoutc.ir import (
    AnyValue,
    Op,
    Region,
    Type,
    operand_list,
    require,
    result_list,
    string,
    symbol,
)
from layoutc.ir.attributes import Array, Attribute, Dictionary, Integer, String, Symbol
from layoutc.ir.graph import Argument
from layoutc.ir.parser import Parser
from layoutc.ir.printer import Printer
from layoutc.ir.types import I32, FunctionType
from layoutc.target import TritonVersion

_SIGNATURE_KEYS = ("sym_name", "sym_visibility", "function_type", "arg_attrs", "res_attrs")
_VISIBILITIES = ("public", "private", "nested")
_Entries = dict[str, Attribute]


class Func(Op, name="tt.func"):
    region_count = 1
    function_name = string("sym_name")
    visibility = string("sym_visibility", "public")

    @property
    def arguments(self) -> list[AnyValue]:
        blocks = self.regions[0].blocks
        return blocks[0].arguments if blocks else []

    @property
    def signature(self) -> FunctionType:
        """The arguments' types are read off the body, so that a pass may change them there."""
        declared = self.attributes["function_type"]
        assert isinstance(declared, FunctionType)
        if not self.regions[0].blocks:
            return declared
        return FunctionType(tuple(scf.types_of(self.arguments)), declared.results)

    def argument_attributes(self, index: int, key: str = "arg_attrs") -> _Entries:
        listed = self.attributes.get(key)
        if isinstance(listed, Array) and index < len(listed.items):
            entry = listed.items[index]
            return dict(entry.entries) if isinstance(entry, Dictionary) else {}
        return {}

    def add_argument(self, type_: Type, name: str, divisibility: int = 1) -> AnyValue:
        count = len(self.arguments)
        entries = [tuple(self.argument_attributes(index).items()) for index in range(count)]
        promise = ("tt.divisibility", Integer(divisibility, I32))
        entries.append((promise,) if divisibility > 1 else ())
        self.attributes["arg_attrs"] = Array(tuple(map(Dictionary, entries)))
        return self.regions[0].blocks[0].add_argument(type_, name)

    def is_isolated(self, region: Region) -> bool:
        return True

    def from_generic(self) -> Op:
        if isinstance(self.attributes.get("function_type"), FunctionType):
            self.properties = None
        return self

    @classmethod
    def parse(cls, parser: Parser) -> Op:
        def parameter() -> tuple[Argument, _Entries]:
            argument = Argument("", parser.position)
            if parser.at("%"):
                argument = parser.argument_name()
                parser.expect(":")
            type_, entries = parser.type(), parser.attributes()
            return argument._replace(type=type_, loc=parser.location()), entries

        attributes: _Entries = {}
        if not parser.at("@"):
            attributes["sym_visibility"] = String(parser.choice(_VISIBILITIES))
        attributes["sym_name"] = String(parser.symbol_name())
        parameters = parser.enclosed("(", parameter)
        results: list[tuple[Type, _Entries]] = []
        if parser.accept("->"):
            if parser.at("("):
                results = parser.enclosed("(", lambda: (parser.type(), parser.attributes()))
            else:
                results = [(parser.type(), {})]
        inputs = tuple(argument.type for argument, _ in parameters)
        attributes["function_type"] = FunctionType(inputs, tuple(type_ for type_, _ in results))
        for key, pairs in ("arg_attrs", parameters), ("res_attrs", results):
            attributes[key] = Array(
                tuple(Dictionary(tuple(entries.items())) for _, entries in pairs)
            )
        attributes |= parser.keyword_attributes()
        named = [argument for argument, _ in parameters if argument.name]
        region = parser.region(named) if parser.at("{") else Region()
        parser.check_values_defined()
        return cls((), (), attributes, [region])

    def print(self, printer: Printer) -> None:
        def attributes(key: str, index: int) -> str:
            entries = tuple(self.argument_attributes(index, key).items())
            return f" {printer.spell(Dictionary(entries))}" if entries else ""

        def listed(key: str, types: tuple[Type, ...]) -> list[str]:
            return [printer.spell(type_) + attributes(key, i) for i, type_ in enumerate(types)]

        parameters = [
            printer.typed(argument, attributes("arg_attrs", index))
            for index, argument in enumerate(self.arguments)
        ] or listed("arg_attrs", self.signature.inputs)
        visibility = f"{self.visibility} " if "sym_visibility" in self.attributes else ""
        printer.write(f"tt.func {visibility}{Symbol(self.function_name)}({', '.join(parameters)})")
        if results := listed("res_attrs", self.signature.results):
            bare = len(results) == 1 and results[0][0] != "(" and results[0][-1] != "}"
            printer.write(f" -> {results[0]}" if bare else f" -> ({', '.join(results)})")
        printer.write(printer.attributes(self, _SIGNATURE_KEYS, " attributes "))
        if self.regions[0].blocks:
            printer.write(" ")
            printer.region(self.regions[0])

    def verify(self, version: TritonVersion) -> None:
        require(isinstance(self.attributes.get("function_type"), FunctionType), "needs a type")
        require(self.visibility in _VISIBILITIES, f"must be one of {', '.join(_VISIBILITIES)}")
        for block in self.regions[0].blocks:
            last = block.last
            require(last and last.may_terminate, "each block must end with a return or a branch")


class Return(scf.Return, name="tt.return"):
    def verify(self, version: TritonVersion) -> None:
        function = self.parent
        require(isinstance(function, Func), "must be directly inside a function")
        assert function is not None
        declared = function.attributes.get("function_type")
        returned = tuple(scf.types_of(self.operands))
        fits = not isinstance(declared, FunctionType) or returned == declared.results
        require(fits, "its operands do not match the function's results")


class Call(Op, name="tt.call"):
    syntax = "$callee `(` $arguments `)` attr-dict `:` functional-type"
    callee = symbol("callee")
    arguments = operand_list()
    outputs = result_list()
