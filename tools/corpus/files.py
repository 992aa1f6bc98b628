"""Finds the modules in files and folders of IR."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path

from layoutc.errors import Source
from layoutc.ir.sources import decode, split

SUFFIXES = (".mlir", ".ttir", ".ttgir", ".source", ".log")


def sources(paths: Iterable[str | Path]) -> Iterator[Source]:
    """Each module's text: a file is cut at its `// -----` lines, and a log at its headings."""
    for path in map(Path, paths):
        inside = (file for file in sorted(path.rglob("*")) if file.suffix in SUFFIXES)
        for file in inside if path.is_dir() else [path]:
            for part in split(decode(str(file), file.read_bytes()), at_separators=True):
                yield part.source
