"""Reads pipelines as MLIR writes them: `builtin.module(first,second{key=value other=1})`."""

from __future__ import annotations

import re

from layoutc.errors import Error, Source, UsageError
from layoutc.ir.scanner import Scanner, token
from layoutc.passmanager.base import Pass
from layoutc.passmanager.registry import find_pass

DEFAULT_PIPELINE = "optimize-scales,warp-specialize"
_NAME = token(r"([\w.-]+)")
_OPTION = re.compile(r"""([\w.-]+)(?:\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s,{}"']*)))?[\s,]*""")
_ANCHORS = ("builtin.module", "tt.func", "any")


def parse_pipeline(text: str) -> list[Pass]:
    scanner = Scanner(Source("<pipeline>", text))
    try:
        passes = [] if scanner.at_end else _passes(scanner)
        if not scanner.at_end:
            raise scanner.expected("',' or the end of the pipeline")
    except Error as error:
        raise UsageError(error.message, error.location) from None
    return passes


def parse_pass(name: str, options: str) -> Pass:
    """One pass, as the flag `--name="key=value other=1"` gives it."""
    kind = find_pass(name)
    scanner = Scanner(Source(f"--{name}", options))
    try:
        written = _options(scanner)
        if not scanner.at_end:
            raise scanner.expected("an option such as key=value")
    except Error as error:
        raise UsageError(error.message, error.location) from None
    return kind.from_options(written)


def _passes(scanner: Scanner) -> list[Pass]:
    return [item for items in scanner.separated(lambda: _item(scanner)) for item in items]


def _item(scanner: Scanner) -> list[Pass]:
    start = scanner.position
    name = scanner.require(_NAME, "the name of a pass")[1]
    if name in _ANCHORS and scanner.accept("("):
        scanner.descend()
        passes = [] if scanner.at(")") else _passes(scanner)
        scanner.ascend()
        scanner.expect(")")
        return passes
    written = {}
    if scanner.accept("{"):
        written = _options(scanner)
        scanner.expect("}")
    try:
        return [find_pass(name).from_options(written)]
    except UsageError as error:
        raise scanner.error(error.message, start) from None


def _options(scanner: Scanner) -> dict[str, str]:
    written: dict[str, str] = {}
    while match := scanner.match(_OPTION):
        if match[1] in written:
            raise scanner.error(f"option '{match[1]}' is given twice", match.start())
        written[match[1]] = next((text for text in match.groups()[1:] if text is not None), "true")
    return written
