"""Reads the user's files, and writes results so that a failure leaves the old file whole."""

from __future__ import annotations

import os
import shutil
import sys
import tempfile
from pathlib import Path

from layoutc.errors import Error, Source, UsageError


def read_source(path: str) -> Source:
    """A file, or standard input for `-`."""
    name = "<stdin>" if path == "-" else path
    try:
        data = sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
    except OSError as error:
        raise UsageError(f"cannot read '{path}': {error.strerror}") from None
    try:
        return Source(name, data.decode())
    except UnicodeDecodeError as error:
        before = Source(name, data[: error.start].decode())
        raise Error("this is not UTF-8 text", before.locate(len(before.text))) from None


def write_output(path: str, content: str | bytes) -> None:
    """To a file, or to standard output for `-`."""
    data = content.encode() if isinstance(content, str) else content
    if path == "-":
        sys.stdout.buffer.write(data)
        sys.stdout.flush()
        return
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            Path(path).write_bytes(data)  # A pipe or a device cannot be replaced.
        else:
            _replace(Path(path).resolve(), data)
    except OSError as error:
        raise UsageError(f"cannot write '{path}': {error.strerror}") from None


def _replace(path: Path, data: bytes) -> None:
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".layoutc-") as folder:
        fresh = Path(folder, "output")
        fresh.write_bytes(data)
        if path.exists():
            shutil.copymode(path, fresh)
        fresh.replace(path)
