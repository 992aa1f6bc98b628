"""Reads the user's files, and writes results so that a failure leaves the old file whole."""

from __future__ import annotations

import os
import shutil
import sys
import tempfile
from contextlib import nullcontext
from functools import partial
from itertools import islice
from pathlib import Path

from layoutc.errors import Source, UsageError
from layoutc.ir.sources import decode
from layoutc.limits import MAX_FILE_BYTES

_CHUNK = 1 << 20


def read_source(path: str) -> Source:
    """A file, or standard input for `-`."""
    try:
        with nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as file:
            data = b"".join(
                islice(iter(partial(file.read, _CHUNK), b""), MAX_FILE_BYTES // _CHUNK + 1)
            )
    except OSError as error:
        raise UsageError(f"cannot read '{path}': {error.strerror}") from None
    return decode("<stdin>" if path == "-" else path, data)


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
