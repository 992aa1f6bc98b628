"""Checks a module: structure, visibility of values, declared types, and each op's own rules."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from layoutc.errors import LayoutError
from layoutc.ir.dominance import dominator_tree
from layoutc.ir.fields import Group, Like
from layoutc.ir.graph import AnyValue, Block, Region
from layoutc.ir.module import Module
from layoutc.ir.op import ATTRIBUTE_CHECKS, Invalid, Op, UnknownOp, require
from layoutc.ir.types import UNKNOWN, Type


def verify(module: Module) -> None:
    """Raises `layoutc.Error` at the first op that is wrong."""
    _Verifier(module).block(module.body, set())


def verify_isolated(module: Module, op: Op) -> None:
    """Checks one op that uses no value from outside itself, such as a function."""
    _Verifier(module).ops([op], set())


class _Verifier:
    def __init__(self, module: Module) -> None:
        self._module = module

    def block(self, block: Block, visible: set[AnyValue]) -> list[AnyValue]:
        """Checks a block, and returns the values that it added to `visible`."""
        visible.update(block.arguments)
        return block.arguments + self.ops(block, visible)

    def ops(self, ops: Iterable[Op], visible: set[AnyValue]) -> list[AnyValue]:
        defined = []
        for op in ops:
            try:
                self._op(op, visible)
            except (Invalid, LayoutError) as fault:
                complaint = fault.message if isinstance(fault, LayoutError) else fault
                raise self._module.error(op, f"'{op.name}': {complaint}") from None
            visible.update(op.results)
            defined += op.results
        return defined

    def _op(self, op: Op, visible: set[AnyValue]) -> None:
        if not visible.issuperset(op.operands):
            name = next(value.name for value in op.operands if value not in visible)
            raise Invalid(
                f"'%{name or '?'}' is not defined on every path to here, or is out of reach"
            )
        require(not op.is_terminator or op.next is None, "must be the last op of its block")
        if not isinstance(op, UnknownOp):
            _check_declaration(op)
        for region in op.regions:
            self._region(region, set() if op.is_isolated(region) else visible)
        op.verify(self._module.version)
        for key in op.attributes:
            if key in ATTRIBUTE_CHECKS:
                ATTRIBUTE_CHECKS[key](op)

    def _region(self, region: Region, visible: set[AnyValue]) -> None:
        if len(region.blocks) == 1:
            visible.difference_update(self.block(region.blocks[0], visible))
            return
        dominated = dominator_tree(region.blocks[0]) if region.blocks else {}
        pending: list[Block | list[AnyValue]] = list(region.blocks[:1])
        while pending:
            item = pending.pop()
            if isinstance(item, Block):
                pending += [self.block(item, visible), *dominated[item]]
            else:
                visible.difference_update(item)
        # As in MLIR, a block that nothing reaches may use any value of the region.
        unreached = [block for block in region.blocks if block not in dominated]
        if unreached:
            own = [value for block in region.blocks for value in _defined_in(block)]
            visible.update(own)
            for block in unreached:
                self.block(block, visible)
            visible.difference_update(own)


def _defined_in(block: Block) -> list[AnyValue]:
    return [*block.arguments, *(value for op in block for value in op.results)]


def _check_declaration(op: Op) -> None:
    count = op.region_count
    require(count is None or len(op.regions) == count, f"needs {count} region(s)")
    groups = op.result_groups()
    require(sum(map(len, groups.values())) == len(op.results), "has too many results")
    if op.is_variadic:
        start = 0
        for group, size in zip(op.operand_fields, op.segments, strict=True):
            groups[group.name] = op.operands[start : start + size]
            start += size
    else:
        require(len(op.operands) == len(op.operand_fields), "has the wrong number of operands")
        groups.update((g.name, (v,)) for g, v in zip(op.operand_fields, op.operands, strict=True))
    for group in op.operand_fields + op.result_fields:
        if group.arity != "*" and len(groups[group.name]) not in (1, group.arity == "1"):
            raise Invalid(f"needs one '{group.name}'")
    for group in op.operand_fields + op.result_fields:
        if group.rule is not Type:
            for value in groups[group.name]:
                _check_type(group, value, groups)
    for name, field in op.attribute_fields.items():
        if getattr(op, name) is None:
            raise Invalid(f"the attribute '{field.key}' is missing or has a wrong value")


def _check_type(group: Group[Any], value: AnyValue, groups: dict[str, Sequence[AnyValue]]) -> None:
    rule = group.rule
    if isinstance(rule, type):
        if not isinstance(value.type, rule):
            kind = rule.__name__.removesuffix("Type").lower()
            raise Invalid(f"'{group.name}' must have a {kind} type, not {value.type}")
        return
    expected = rule(groups[rule.source][0].type) if isinstance(rule, Like) else rule
    if value.type is UNKNOWN:
        value.type = expected
    elif value.type is not expected:
        raise Invalid(f"'{group.name}' must have type {expected}, not {value.type}")
