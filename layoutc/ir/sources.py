"""From the bytes of a file to the texts of its modules."""

from __future__ import annotations

import json
import re
from itertools import islice
from typing import NamedTuple

from layoutc.errors import Error, Source
from layoutc.limits import MAX_FILE_BYTES, MAX_MODULES

SEPARATOR = "// -----"
_OTHER_FILES = {
    rb"\x7fELF": "a cubin",
    rb"ML\xefR": "MLIR bytecode",
    rb"; ModuleID": "LLVM IR",
    rb"(?://[^\n]*\n|\s){0,20}\.version \d": "PTX",
    rb'\{\s*"': "JSON",
}
_SEPARATOR_LINE = re.compile(r"^[ \t]*// -----[ \t\r]*$\n?", re.MULTILINE)
_DUMP_HEADER = re.compile(r"^(// -----// [^\n]*?IR Dump [^\r\n]*)\r?\n?", re.MULTILINE)
_LAST_LINE_OF_IR = re.compile(r"\}|#-\}|#\w+ = loc\(")


def decode(name: str, data: bytes) -> Source:
    """UTF-8, UTF-16 or UTF-32, with or without a byte-order mark: IR starts in ASCII, as JSON does."""
    if len(data) > MAX_FILE_BYTES:
        raise Error(f"'{name}' is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
    for start, kind in _OTHER_FILES.items():
        if re.match(start, data):
            raise Error(f"'{name}' is {kind}; layoutc reads the text of a .ttir or .ttgir file")
    encoding = json.detect_encoding(data)
    try:
        return Source(name, data.decode(encoding))
    except UnicodeDecodeError as error:
        before = Source(name, error.object[: error.start].decode(encoding, "replace"))
        label = encoding[:6].upper().rstrip("-")
        raise Error(f"this is not {label} text", before.locate(len(before.text))) from None


class Part(NamedTuple):
    heading: str
    """The line that stood before it, if any."""
    source: Source


def is_log(source: Source) -> bool:
    """Whether this is what `MLIR_ENABLE_DUMP` writes."""
    return "IR Dump " in source.text and _DUMP_HEADER.search(source.text) is not None


def split(source: Source, at_separators: bool) -> list[Part]:
    """The dumps of a log, less what else was printed between them; or the parts of a test file."""
    if is_log(source):
        before, *pieces = _cut(source, _DUMP_HEADER)
        line, parts = source.first_line + before.count("\n") + 1, []
        for heading, text in zip(pieces[::2], pieces[1::2], strict=True):
            parts.append(Part(heading, Source(source.name, _without_trailing_output(text), line)))
            line += text.count("\n") + 1
        return parts
    line, parts = source.first_line, []
    is_cut = at_separators and SEPARATOR in source.text
    for text in _cut(source, _SEPARATOR_LINE) if is_cut else [source.text]:
        parts.append(Part(SEPARATOR if parts else "", Source(source.name, text, line)))
        line += text.count("\n") + 1
    return parts


def _cut(source: Source, line: re.Pattern[str]) -> list[str]:
    for excess in islice(line.finditer(source.text), MAX_MODULES, None):
        limit = f"the limit of {MAX_MODULES:,} modules"
        raise Error(f"the file holds more than {limit}", source.locate(excess.start()))
    return line.split(source.text)


def _without_trailing_output(dump: str) -> str:
    """MLIR ends a dump with an empty line, and writes none after a line that is not indented."""
    for gap in re.finditer(r"^(\S[^\n]*\n)\r?\n(?!\{-#)", dump, re.MULTILINE):
        if _LAST_LINE_OF_IR.match(gap[1]):
            return dump[: gap.end(1)]
    return dump
