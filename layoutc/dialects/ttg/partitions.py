"""`ttg.warp_specialize`: regions that run at the same time, on different warps."""

from __future__ import annotations

from layoutc.dialects import scf
from layoutc.ir import (
    AnyValue,
    Block,
    Effects,
    Op,
    Region,
    Terminator,
    integers,
    operand_list,
    require,
    result_list,
)
from layoutc.ir.attributes import IntegerArray, integer_value
from layoutc.ir.parser import Parser
from layoutc.ir.printer import Printer
from layoutc.ir.types import FunctionType
from layoutc.layouts.linear import is_power_of_two
from layoutc.target import TritonVersion


class WarpYield(scf.Return, name="ttg.warp_yield"):
    syntax = "$values attr-dict (`:` type($values))?"


class WarpReturn(Terminator, name="ttg.warp_return"):
    syntax = "attr-dict"


class WarpSpecialize(Op, name="ttg.warp_specialize"):
    """The first region runs on the kernel's own warps; each other one, a *worker*, on extra ones.

    A worker sees only its arguments, which are the op's `captures`.
    """

    region_count = None
    declared_effects = Effects.NESTED
    captures = operand_list()
    outputs = result_list()
    worker_warps = integers("partitionNumWarps")
    requested_registers = integers("requestedRegisters", ())

    @property
    def default(self) -> Block:
        return self.regions[0].blocks[0]

    @property
    def workers(self) -> list[Region]:
        return self.regions[1:]

    def captured(self, argument: AnyValue) -> AnyValue:
        """The outer value that a worker's argument stands for."""
        return self.operands[argument.block.arguments.index(argument)]

    def is_isolated(self, region: Region) -> bool:
        return region is not self.regions[0]

    def from_generic(self) -> Op:
        """In generic form the workers sit inside one more op, which in 3.9 takes the captures."""
        blocks = self.regions[-1].blocks if len(self.regions) == 2 else []
        holder = blocks[0].first if blocks else None
        if holder is not None and holder.name == "ttg.warp_specialize.partitions":
            self.captures = (*self.operands, *holder.operands)
            holder.set_operands(())
            del self.regions[1]
            for region in holder.regions:
                self.add_region(region)
            self.properties = None
        return self

    @classmethod
    def parse(cls, parser: Parser) -> Op:
        captures = parser.enclosed("(", parser.value)
        attributes = parser.keyword_attributes()
        parser.expect("default")
        regions, warps = [parser.region()], []
        while parser.accept(f"partition{len(regions) - 1}"):
            arguments = parser.enclosed("(", parser.argument)
            parser.expect("num_warps")
            parser.expect("(")
            warps.append(parser.integer())
            parser.expect(")")
            regions.append(parser.region(arguments))
        parser.expect(":")
        attributes["partitionNumWarps"] = IntegerArray(tuple(warps))
        return cls(captures, parser.signature(captures), attributes, regions, (len(captures),))

    def print(self, printer: Printer) -> None:
        printer.write(f"{self.name}({printer.values(self.operands)})")
        printer.write(printer.attributes(self, ["partitionNumWarps"], " attributes "))
        printer.newline()
        printer.write("default ")
        printer.region(self.regions[0])
        for index, (region, warps) in enumerate(zip(self.workers, self.worker_warps, strict=True)):
            arguments = ", ".join(map(printer.typed, region.blocks[0].arguments))
            printer.newline()
            printer.write(f"partition{index}({arguments}) num_warps({warps}) ")
            printer.region(region)
        types = (tuple(scf.types_of(values)) for values in (self.operands, self.results))
        printer.write(f" : {printer.spell(FunctionType(*types))}")

    def verify(self, version: TritonVersion) -> None:
        require(len(self.regions) == len(self.worker_warps) + 1, "needs a warp count a worker")
        require(all(map(is_power_of_two, self.worker_warps)), "warp counts must be powers of two")
        require(all(region.blocks for region in self.regions), "a region is empty")
        for region in self.regions:
            for block in region.blocks:
                require(block.last and block.last.may_terminate, "a block has no terminator")
        for region in self.workers:
            fits = scf.types_of(region.blocks[0].arguments) == scf.types_of(self.operands)
            require(fits, "each worker must take exactly the captures")
        for block in self.regions[0].blocks:
            if isinstance(block.last, WarpYield):
                fits = scf.types_of(block.last.operands) == scf.types_of(self.results)
                require(fits, "what the default region yields does not match the results")
        nested = any(isinstance(op, WarpSpecialize) for op in self.ancestors())
        require(not nested, "cannot be inside another one")


def warp_count(op: Op) -> int | None:
    """How many warps run an op: its worker's, or else its function's or module's."""
    inner = op
    for outer in op.ancestors():
        if isinstance(outer, WarpSpecialize):
            assert inner.block is not None and inner.block.region is not None
            if index := outer.regions.index(inner.block.region):
                return outer.worker_warps[index - 1]
        elif count := integer_value(outer.attributes.get("ttg.num-warps")):
            return count
        inner = outer
    return None
