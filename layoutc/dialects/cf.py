"""Branches between blocks. Triton makes them for an early `return`."""

from __future__ import annotations

from collections.abc import Sequence

from layoutc.ir import AnyValue, Block, Op, Terminator, operand, operand_list, require
from layoutc.ir.parser import Parser
from layoutc.ir.printer import Printer
from layoutc.ir.types import I1
from layoutc.target import TritonVersion


class Jump(Terminator):
    @property
    def passed(self) -> Sequence[Sequence[AnyValue]]:
        """For each successor, the values of its arguments."""
        raise NotImplementedError

    @staticmethod
    def _parse_target(parser: Parser) -> tuple[Block, list[AnyValue]]:
        block, values = parser.successor(), []
        if parser.accept("("):
            values = parser.values()
            parser.expect(":")
            parser.types_of(values)
            parser.expect(")")
        return block, values

    def _spell_targets(self, printer: Printer) -> str:
        targets = (
            printer.label(block) + (f"({printer.values(v)} : {printer.types(v)})" if v else "")
            for block, v in zip(self.successors, self.passed, strict=True)
        )
        return ", ".join(targets) + printer.attributes(self, (), " ")

    def verify(self, version: TritonVersion) -> None:
        require(len(self.successors) == len(self.passed), "has the wrong number of successors")
        for block, values in zip(self.successors, self.passed, strict=True):
            fits = [a.type for a in block.arguments] == [value.type for value in values]
            require(fits, f"what it passes does not match the arguments of ^{block.label}")


class Branch(Jump, name="cf.br"):
    arguments = operand_list()

    @property
    def passed(self) -> Sequence[Sequence[AnyValue]]:
        return [self.arguments]

    @classmethod
    def parse(cls, parser: Parser) -> Op:
        block, values = cls._parse_target(parser)
        op = cls.create(arguments=values, attributes=parser.attributes())
        op.successors = (block,)
        return op

    def print(self, printer: Printer) -> None:
        printer.write(f"{self.name} {self._spell_targets(printer)}")


class ConditionalBranch(Jump, name="cf.cond_br"):
    condition = operand(I1)
    if_true = operand_list()
    if_false = operand_list()

    @property
    def passed(self) -> Sequence[Sequence[AnyValue]]:
        return [self.if_true, self.if_false]

    @classmethod
    def parse(cls, parser: Parser) -> Op:
        condition = parser.value()
        parser.expect(",")
        first, if_true = cls._parse_target(parser)
        parser.expect(",")
        second, if_false = cls._parse_target(parser)
        op = cls.create(
            condition=condition, if_true=if_true, if_false=if_false, attributes=parser.attributes()
        )
        op.successors = (first, second)
        return op

    def print(self, printer: Printer) -> None:
        condition = printer.values([self.condition])
        printer.write(f"{self.name} {condition}, {self._spell_targets(printer)}")
