"""The TTGIR in a folder, such as Triton's cache.

Triton keeps each compilation in a folder of its own: NAME.ttgir, and, once the compilation has
succeeded, NAME.json. It writes each file in a `tmp.*` folder first.
"""

from __future__ import annotations

import json
import operator
import os
import re
from collections.abc import Callable, Iterator

from layoutc.checks.inspection import Compilation, compilations_in
from layoutc.cli.files import read_bytes, read_source
from layoutc.errors import Error, UsageError
from layoutc.target import TritonVersion

_SUFFIX = ".ttgir"
_VERSION = re.compile(r"\d\.\d")
_BYTE_COUNTS = range(1 << 31)


class OldTriton(Error):
    """A cache outlives the Triton that filled it. The message is the version."""


def ttgir_files(folder: str, on_error: Callable[[Error], object]) -> Iterator[str]:
    def unreadable(error: OSError) -> None:
        on_error(UsageError(f"cannot read '{error.filename}': {error.strerror}"))

    for parent, folders, names in os.walk(folder, onerror=unreadable):
        folders[:] = sorted(name for name in folders if not name.startswith("tmp."))
        paths = (os.path.join(parent, name) for name in sorted(names) if name.endswith(_SUFFIX))
        # To read a pipe might take for ever. A broken link is to be reported.
        yield from (path for path in paths if os.path.isfile(path) or not os.path.exists(path))


def compilations_at(
    path: str, version: TritonVersion, on_damage: Callable[[str], object]
) -> list[Compilation]:
    """Triton's metadata, if that lies beside the file, overrules `version`."""
    source, beside = read_source(path), path.removesuffix(_SUFFIX) + ".json"
    if not path.endswith(_SUFFIX) or not os.path.isfile(beside):
        return compilations_in(source, version)
    if (metadata := _metadata(beside)) is None:
        on_damage(beside)
        return compilations_in(source, version)
    written_by, shared = metadata
    try:
        version = TritonVersion.parse(written_by)
    except UsageError:
        raise OldTriton(written_by) from None
    found = compilations_in(source, version)
    return [each._replace(is_finished=True, shared_bytes=shared) for each in found]


def _metadata(path: str) -> tuple[str, int] | None:
    """Triton's version, and its count of bytes."""
    try:
        metadata = json.loads(read_bytes(path))
        written_by, shared = metadata["triton_version"], operator.index(metadata["shared"])
        is_sound = _VERSION.match(written_by) and shared in _BYTE_COUNTS
    except (ValueError, TypeError, KeyError, RecursionError, UsageError):
        return None
    return (written_by, shared) if is_sound else None
