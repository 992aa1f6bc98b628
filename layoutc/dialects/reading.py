"""From text to checked IR, with every dialect known."""

from __future__ import annotations

import re

from layoutc.allocation import without_collection
from layoutc.errors import Error, Source
from layoutc.ir import Module, verify
from layoutc.ir.attribute_parser import AttributeParser
from layoutc.ir.attributes import Attribute
from layoutc.ir.parser import Parser
from layoutc.ir.sources import split
from layoutc.ir.types import ShapedType
from layoutc.layouts.encoding import Encoding, modelled
from layoutc.limits import MAX_MODULE_CHARACTERS
from layoutc.target import TritonVersion

_SURROGATE = re.compile("[\ud800-\udfff]")


def read_module(source: Source, version: TritonVersion) -> Module:
    parts = split(source, at_separators=False)
    if len(parts) > 1:
        advice = "take one out with `layoutc-opt --select`, or read all with `layoutc.parse_all`"
        raise Error(f"'{source.name}' is a log of {len(parts)} modules: {advice}")
    source = parts[0].source
    if len(source.text) > MAX_MODULE_CHARACTERS:
        limit = f"the limit of {MAX_MODULE_CHARACTERS >> 20} Mi characters"
        raise Error(f"a module is longer than {limit}", source.locate(0))
    if not source.text.isascii() and (half := _SURROGATE.search(source.text)):
        raise Error("this is not Unicode text", source.locate(half.start()))
    with without_collection():
        module = Parser(source).module(version)
        verify(module)
    return module


def read_attribute(text: str, module: Module | None = None) -> Attribute:
    """Reads one encoding or type. It may use the module's aliases, or define its own first."""
    parser = AttributeParser(Source("<encoding>", text))
    parser.aliases = dict(module.alias_values) if module else {}
    attribute = parser.encoding_or_type()
    if not parser.at_end:
        raise parser.expected("the end of the encoding")
    return attribute


def read_encoding(text: str) -> Encoding:
    """Reads one encoding, such as `#ttg.blocked<{...}>`, or takes that of a type."""
    attribute = read_attribute(text)
    return modelled(attribute.encoding if isinstance(attribute, ShapedType) else attribute)
