"""Ops of other dialects, in custom forms that layoutc does not know.

The text is kept, with the values, blocks and regions in it tracked. Such an op ends where the
next one visibly starts.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any, NamedTuple

from layoutc.ir.graph import AnyValue, Argument, Block, Region
from layoutc.ir.op import UnknownOp
from layoutc.ir.scanner import NAME, SPACE, STRING, SUFFIX
from layoutc.ir.types import UNKNOWN, TensorType
from layoutc.limits import MAX_LIST

if TYPE_CHECKING:
    from layoutc.ir.parser import Parser
    from layoutc.ir.printer import Printer

_PIECE = re.compile(
    rf"(?P<space>(?=\s|//){SPACE})|%(?P<value>{SUFFIX})(?:#(?P<index>\d{{1,9}}))?"
    rf"|(?P<label>\^{SUFFIX})|(?P<alias>[#!]{NAME})|{STRING}|->|[\w$.]+|.",
    re.ASCII | re.DOTALL,
)
_RESULTS = rf"%{SUFFIX}(?::\d+)?(?:\s*,\s*%{SUFFIX}(?::\d+)?){{0,{MAX_LIST}}}\s*="
_NEXT_OP = re.compile(
    rf"{_RESULTS}|{STRING}\s*\(|[A-Za-z_]\w*\.[\w$.]+|module\b|\^|[#!]{SUFFIX}\s*=|\{{-#", re.ASCII
)
_DICTIONARY = re.compile(rf"\{{{SPACE}(?:\}}|(?:{NAME}|{STRING}){SPACE}[=,}}])", re.ASCII)


class _Name(NamedTuple):
    """A value as written: an operand, or an argument of a region that follows."""

    name: str
    result: int
    position: int


class VerbatimOp(UnknownOp):
    template: tuple[str | tuple[str, int, int] | TensorType, ...] = ()
    """Text, and slots such as ("operand", 2, 0) or ("argument", region, 1)."""

    @classmethod
    def read(cls, parser: Parser, name: str, start: int, result_count: int) -> VerbatimOp:
        pieces = _read_pieces(parser, start + len(name))
        template: list[str | tuple[str, int, int]] = []
        operands: list[AnyValue] = []
        op = cls((), [UNKNOWN] * result_count)
        for piece in pieces:
            if isinstance(piece, _Name):
                template.append(("operand", len(operands), 0))
                operands.append(parser.lookup(*piece))
            elif isinstance(piece, Region):
                template.append(("region", len(op.regions), 0))
                op.add_region(piece)
            elif isinstance(piece, Block):
                template.append(("successor", len(op.successors), 0))
                op.successors += (piece,)
            else:
                template.append(piece)
        op.set_operands(operands)
        op.name, op.template = name, tuple(template)
        return op

    @property
    def tensor_starts(self) -> list[int]:
        """Where the template spells out a tensor type."""
        pieces = enumerate(self.template)
        return [i for i, piece in pieces if piece == "tensor" or isinstance(piece, TensorType)]

    def end_with(self, type_: TensorType) -> None:
        """Puts another type in place of the tensor type with which the text ends."""
        self.template = (*self.template[: self.tensor_starts[-1]], type_)

    def print(self, printer: Printer) -> None:
        printer.write(self.name)
        declared = set()
        for piece in self.template:
            match piece:
                case ("operand", index, _):
                    printer.write(printer.values([self.operands[index]]))
                case ("argument", region, index):
                    declared.add(region)
                    printer.write(printer.declare(self.regions[region].blocks[0].arguments[index]))
                case ("successor", index, _):
                    printer.write(printer.label(self.successors[index]))
                case ("region", index, _):
                    printer.region(self.regions[index], show_arguments=index not in declared)
                case TensorType():
                    printer.write(printer.spell(piece))
                case _:
                    printer.write(str(piece))


def _read_pieces(parser: Parser, position: int) -> list[Any]:
    text, depth = parser.text, 0
    pieces: list[Any] = []
    regions = since_region = 0
    while match := _PIECE.match(text, position):
        parser.position = position
        parser.check_length(pieces)
        piece, end = match[0], match.end()
        if match["space"]:
            after_line = "\n" in piece and _NEXT_OP.match(text, end)
            if not depth and (after_line and pieces[-1:] not in ([","], [":"], ["="])):
                break
            pieces.append(" ")
        elif not depth and (piece == "}" or text.startswith("loc(", position)):
            break
        elif match["value"]:
            pieces.append(_Name(match["value"], int(match["index"] or 0), position))
        elif match["label"]:
            pieces.append(parser.successor())
        elif piece == "{" and not _DICTIONARY.match(text, position):
            pieces.append(_region(parser, regions, pieces, since_region))
            end, regions, since_region = parser.region_end, regions + 1, len(pieces)
        else:
            if match["alias"]:
                parser.with_aliases(text[position : end + 1].rstrip('%#!"'), position)
            depth += (piece in "([{<") - (piece in ")]}>")
            if depth < 0 or piece == '"':
                raise parser.error(f"unbalanced {piece!r}", position)
            pieces.append(piece)
        position = end
    if depth:
        raise parser.error("a bracket of this operation is never closed", position)
    parser.skip_to(position)
    return pieces[:-1] if pieces[-1:] == [" "] else pieces


def _region(parser: Parser, number: int, pieces: list[Any], start: int) -> Region:
    """Reads a region. The undefined names written since the last one are its arguments."""
    arguments: list[Argument] = []
    for index, piece in enumerate(pieces[start:], start):
        if isinstance(piece, _Name) and not parser.is_defined(piece.name):
            pieces[index] = ("argument", number, len(arguments))
            arguments.append(Argument(piece.name, piece.position))
    return parser.region(arguments)
