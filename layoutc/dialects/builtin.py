"""`module`, and the few ops that Triton takes from MLIR's `gpu`, `llvm` and `ub` dialects."""

from __future__ import annotations

from layoutc.ir import Block, Effects, Op, PureOp, Region, operand, require, single_result
from layoutc.ir.attributes import Attribute, String, Symbol
from layoutc.ir.parser import Parser
from layoutc.ir.printer import Printer
from layoutc.ir.types import I1
from layoutc.target import TritonVersion


class ModuleOp(Op, name="builtin.module"):
    region_count = 1
    declared_effects = Effects.NESTED

    def is_isolated(self, region: Region) -> bool:
        return True

    @classmethod
    def parse(cls, parser: Parser) -> Op:
        attributes: dict[str, Attribute] = {}
        if parser.at("@"):
            attributes["sym_name"] = String(parser.symbol_name())
        attributes |= parser.keyword_attributes()
        region = parser.region()
        return cls((), (), attributes, [region if region.blocks else Region(Block())])

    def print(self, printer: Printer) -> None:
        name = self.attributes.get("sym_name")
        printer.write(f"module {Symbol(name.value)}" if isinstance(name, String) else "module")
        printer.write(printer.attributes(self, ["sym_name"], " attributes ") + " ")
        printer.region(self.regions[0])

    def verify(self, version: TritonVersion) -> None:
        require(len(self.regions[0].blocks) == 1, "needs exactly one block")


class Barrier(Op, name="gpu.barrier"):
    syntax = "attr-dict"


class Assume(PureOp, name="llvm.intr.assume"):
    """A hint to the compiler. It has no result, yet must not be dropped as unused."""

    syntax = "$condition `:` type($condition) attr-dict"
    condition = operand(I1)


class Poison(PureOp, name="ub.poison"):
    syntax = "attr-dict `:` type($result)"
    result = single_result()
