"""Reads the encodings that layoutc models, from their `<{key = value, ...}>` parameters."""

from __future__ import annotations

import json
from functools import partial
from typing import TYPE_CHECKING

from layoutc import layouts
from layoutc.errors import Error, LayoutError
from layoutc.ir.attributes import Attribute, Opaque, Unreadable
from layoutc.ir.scanner import NAME, token
from layoutc.layouts import Encoding

if TYPE_CHECKING:
    from layoutc.ir.attribute_parser import AttributeParser

ENCODINGS: dict[str, type[Encoding]] = {
    f"#{encoding.kind}": encoding
    for encoding in (
        layouts.Blocked,
        layouts.DotOperand,
        layouts.Linear,
        layouts.NvidiaMma,
        layouts.NvmmaShared,
        layouts.PaddedShared,
        layouts.SharedLinear,
        layouts.Slice,
        layouts.SwizzledShared,
        layouts.TensorMemory,
        layouts.TensorMemoryScales,
    )
}
AMD_ENCODINGS: dict[str, type[Encoding]] = {
    f"#{encoding.kind}": encoding
    for encoding in (layouts.AmdMfma, layouts.AmdRotatingShared, layouts.AmdWmma)
}
"""Their parameters change from one Triton to the next, so a spelling that is not known is no error."""

_SMALL_NUMBERS = r"\[(?:(?:0|[1-9]\d{0,17})(?:, ?(?:0|[1-9]\d{0,17})){0,64})?\]"
_NUMBER_LISTS = token(rf"({_SMALL_NUMBERS}|\[{_SMALL_NUMBERS}(?:, ?{_SMALL_NUMBERS}){{0,64}}\])")
_PARAMETER = token(rf"({NAME})\s*=")


def read_encoding(parser: AttributeParser, name: str, start: int) -> Encoding:
    """Reads what follows the encoding's name, which stood at `start`."""
    try:
        return ENCODINGS[name].from_parameters(_parameters(parser))
    except LayoutError as error:
        raise parser.error(error.message, start) from None


def read_or_keep(parser: AttributeParser, name: str, text: Opaque) -> Attribute:
    """One of `AMD_ENCODINGS`, from a parser that holds its `<...>` alone."""
    if len(text.parts) > 1 or "#" in parser.text:
        return Unreadable(text.parts, "it holds another attribute")
    try:
        return AMD_ENCODINGS[name].from_parameters(_parameters(parser))
    except Error as error:
        return Unreadable(text.parts, error.message)


def _parameters(parser: AttributeParser) -> dict[str, object]:
    """An encoding's `key = value` pairs, inside braces or not, and any `[a:+b]` padding."""
    found: dict[str, object] = {}

    def pair() -> None:
        if parser.at("{"):
            parser.descend()
            parser.enclosed("{", pair)
            parser.ascend()
        elif parser.at("["):
            found["padding"] = tuple(parser.enclosed("[", partial(_gap, parser)))
            pair()
        else:
            key = parser.require(_PARAMETER, "'name = value'")
            if key[1] in found:
                raise parser.error(f"'{key[1]}' is given twice", key.start())
            found[key[1]] = _parameter(parser)

    parser.enclosed("<", pair)
    return found


def _gap(parser: AttributeParser) -> tuple[int, int]:
    interval = parser.integer()
    parser.expect(":")
    parser.expect("+")
    return interval, parser.integer()


def _entry(parser: AttributeParser) -> tuple[str, object]:
    return parser.require(_PARAMETER, "'name = value'")[1], _parameter(parser)


def _parameter(parser: AttributeParser) -> object:
    parser.count_attribute()
    if lists := parser.match(_NUMBER_LISTS):
        return tuple([tuple(n) if type(n) is list else n for n in json.loads(lists[1])])
    if parser.at("["):
        parser.descend()
        items = parser.enclosed("[", partial(_parameter, parser))
        parser.ascend()
        return tuple(items)
    if parser.at("{"):
        parser.descend()
        entries = parser.enclosed("{", partial(_entry, parser))
        parser.ascend()
        return dict(entries)
    if parser.at("#"):
        return _nested_encoding(parser)
    if parser.text[parser.position : parser.position + 1].isalpha():
        word = parser.word()
        return {"true": True, "false": False}.get(word, word)
    value = parser.integer()
    if parser.accept(":"):
        parser.type()
    return value


def _nested_encoding(parser: AttributeParser) -> Attribute:
    start, value = parser.position, parser.attribute()
    unmodelled = isinstance(value, Opaque) and str(value.parts[0]).startswith("#")
    if not (unmodelled or isinstance(value, Encoding)):
        raise parser.error("expected an encoding", start)
    return value
