"""From text to checked IR, with every dialect known."""

from __future__ import annotations

from layoutc.allocation import without_collection
from layoutc.errors import Source
from layoutc.ir import Module, verify
from layoutc.ir.attribute_parser import AttributeParser
from layoutc.ir.parser import Parser
from layoutc.layouts.encoding import Encoding, modelled
from layoutc.target import TritonVersion


def read_module(source: Source, version: TritonVersion) -> Module:
    with without_collection():
        module = Parser(source).module(version)
        verify(module)
    return module


def read_encoding(text: str, name: str = "<encoding>") -> Encoding:
    """Reads one encoding, such as `#ttg.blocked<{...}>`."""
    parser = AttributeParser(Source(name, text))
    if not parser.at("#"):
        raise parser.expected("an encoding such as #ttg.blocked<{...}>")
    encoding = parser.attribute()
    if not parser.at_end:
        raise parser.expected("the end of the encoding")
    return modelled(encoding)
