"""Reads the user's files, and writes results so that a failure leaves the old file whole."""

from __future__ import annotations

import errno
import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import BinaryIO, TextIO

from layoutc.errors import Source, UsageError
from layoutc.ir.sources import decode
from layoutc.limits import MAX_FILE_BYTES

_CHUNK = 1 << 20
_STANDARD_OUTPUT = 1
_OPEN_FILES = "/dev/std", "/dev/fd/", "/proc/self/fd/"


@contextmanager
def _trying_to(action: str) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:  # The reader has had enough, which needs no message.
        raise
    except OSError as error:
        raise UsageError(f"cannot {action}: {error.strerror}") from None


def _bytes_of(stream: TextIO | None) -> BinaryIO:
    """Python has None for a standard stream that was closed when it started."""
    if stream is None:
        raise OSError(errno.EBADF, "it is closed")
    return stream.buffer


def read_source(path: str) -> Source:
    """A file, or standard input for `-`."""
    return decode("<stdin>" if path == "-" else path, read_bytes(path))


def read_bytes(path: str) -> bytes:
    """At most a little more than the limit."""
    with (
        _trying_to("read standard input" if path == "-" else f"read '{path}'"),
        nullcontext(_bytes_of(sys.stdin)) if path == "-" else open(path, "rb") as file,
    ):
        return b"".join(islice(iter(partial(file.read, _CHUNK), b""), MAX_FILE_BYTES // _CHUNK + 1))


def is_standard_output(path: str) -> bool:
    with suppress(OSError):
        return path == "-" or (
            path != os.devnull and os.path.samestat(os.stat(path), os.fstat(_STANDARD_OUTPUT))
        )
    return False


def is_stream(path: str) -> bool:
    """Whether it is a pipe, a device or a file that the shell has opened, which cannot be replaced."""
    if is_standard_output(path) or path.startswith(_OPEN_FILES):
        return True
    with _trying_to(f"write '{path}'"):
        try:
            return not stat.S_ISREG(os.stat(path).st_mode)
        except FileNotFoundError:
            if path.endswith(os.sep):
                raise
            return False


def check_outputs(paths: Sequence[str]) -> None:
    """Refuses two outputs in one place, where neither could be read."""
    if sum(map(is_standard_output, paths)) > 1:
        raise UsageError("only one output can go to standard output: give the others files")
    files = [os.path.realpath(path) for path in paths if path not in ("-", os.devnull)]
    if shared := next((file for file in files if files.count(file) > 1), None):
        raise UsageError(f"two outputs would both go to '{shared}'")


def check_writable(path: str) -> None:
    """Before long work whose result would be lost."""
    if os.path.isdir(path or os.curdir):
        raise UsageError(f"cannot write '{path}': {os.strerror(errno.EISDIR)}")
    if not is_stream(path):
        with _trying_to(f"write '{path}'"), ExitStack() as folders:
            _draft(Path(path).resolve(), b"", folders)


def write_output(path: str, content: str | bytes) -> None:
    """To a file, or to standard output for `-`."""
    write_outputs({path: content})


def write_outputs(contents: Mapping[str, str | bytes]) -> None:
    """No file is replaced until every output has been written."""
    with ExitStack() as folders:
        drafts = {}
        for path in sorted(contents, key=is_stream):
            content = contents[path]
            # A file's name, which a message may hold, need not be UTF-8.
            data = content.encode(errors="surrogateescape") if isinstance(content, str) else content
            if is_standard_output(path):
                _write_standard_output(data)
                continue
            with _trying_to(f"write '{path}'"):
                if is_stream(path):
                    with open(path, "ab") as stream:
                        stream.write(data)
                else:
                    drafts[path] = _draft(Path(path).resolve(), data, folders)
        for path, draft in drafts.items():
            with _trying_to(f"write '{path}'"):
                draft.replace(Path(path).resolve())


def _write_standard_output(data: bytes) -> None:
    with _trying_to("write standard output"):
        stream = _bytes_of(sys.stdout)
        try:
            while data:  # Under PYTHONUNBUFFERED, a write may take only a part.
                data = data[stream.write(data) :]
            stream.flush()
        except OSError:
            # Python flushes standard output once more on the way out, which would fail again.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
            raise


def _draft(path: Path, data: bytes, folders: ExitStack) -> Path:
    folder = tempfile.TemporaryDirectory(dir=path.parent, prefix=".layoutc-")
    draft = Path(folders.enter_context(folder), "output")
    draft.write_bytes(data)
    if path.exists():
        shutil.copymode(path, draft)
    return draft
