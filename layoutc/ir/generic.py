"""MLIR's generic form, `"name"(operands) <{properties}> (regions) {attributes} : type`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from layoutc.ir.attributes import Attribute, IntegerArray, quote, spell_entries
from layoutc.ir.op import REGISTRY, Op, UnknownOp
from layoutc.ir.types import FunctionType

if TYPE_CHECKING:
    from layoutc.ir.parser import Parser
    from layoutc.ir.printer import Printer

_SEGMENTS, _RESULT_SEGMENTS = "operandSegmentSizes", "resultSegmentSizes"


def parse_generic(parser: Parser, name: str, position: int) -> Op:
    operands = parser.enclosed("(", parser.value)
    successors = parser.enclosed("[", parser.successor) if parser.at("[") else []
    properties: dict[str, Attribute] = {}
    if parser.accept("<"):
        properties = parser.attributes()
        parser.expect(">")
    regions = parser.enclosed("(", parser.region) if parser.at("(") else []
    attributes = properties | parser.attributes()
    parser.expect(":")
    kind = REGISTRY.get(name, UnknownOp)
    op = kind(operands, parser.signature(operands), attributes, regions)
    op.successors, op.properties = tuple(successors), tuple(properties)
    if kind is UnknownOp:
        op.name = name
    elif kind.is_variadic:
        op.segments = _segments(op)
        if len(op.segments) != len(kind.operand_fields) or sum(op.segments) != len(operands):
            raise parser.error(f"'{name}' cannot take these {len(operands)} operands", position)
    return op.from_generic()


def _segments(op: Op) -> tuple[int, ...]:
    """As written, or else by giving spare operands to the first groups that can take them."""
    written = op.attributes.get(_SEGMENTS)
    if isinstance(written, IntegerArray):
        return tuple(max(0, size) for size in written.values)
    spare = max(0, len(op.operands) - sum(group.arity == "1" for group in op.operand_fields))
    absent = {op.operand_index[name] for name in op.newer_operands}
    arities = ["" if i in absent else group.arity for i, group in enumerate(op.operand_fields)]
    share = spare // max(1, arities.count("*"))
    sizes = []
    for arity in arities:
        extra = {"?": min(1, spare), "*": min(share, spare)}.get(arity, 0)
        sizes.append(extra + (arity == "1"))
        spare -= extra
    return tuple(sizes)


def print_generic(op: Op, printer: Printer) -> None:
    """Sizes of groups are counted afresh, since a pass may have dropped an operand or a token."""
    attributes = dict(op.attributes)
    if op.segments and _SEGMENTS in attributes:
        attributes[_SEGMENTS] = IntegerArray(op.segments)
    written = attributes.get(_RESULT_SEGMENTS)
    if isinstance(written, IntegerArray) and len(written.values) == len(op.result_fields):
        attributes[_RESULT_SEGMENTS] = IntegerArray(tuple(map(len, op.result_groups().values())))
    printer.write(f"{quote(op.name)}({printer.values(op.operands)})")
    if op.successors:
        printer.write(f"[{', '.join(map(printer.label, op.successors))}]")
    if properties := [
        (key, attributes.pop(key)) for key in op.properties or () if key in attributes
    ]:
        printer.write(f" <{spell_entries(properties, printer.spell)}>")
    for index, region in enumerate(op.regions):
        printer.write(", " if index else " (")
        printer.region(region, show_arguments=True)
    printer.write(")" if op.regions else "")
    if attributes:
        printer.write(f" {spell_entries(attributes.items(), printer.spell)}")
    inputs, results = (tuple(v.type for v in values) for values in (op.operands, op.results))
    printer.write(f" : {printer.spell(FunctionType(inputs, results))}")
