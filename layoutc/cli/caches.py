"""The TTGIR in a folder, such as Triton's cache.

Triton keeps each compilation in a folder of its own: NAME.ttgir, and, once the compilation has
succeeded, NAME.json. It writes each file in a `tmp.*` folder first.
"""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator

from layoutc.checks.inspection import Compilation, compilations_in
from layoutc.cli.files import read_bytes, read_source
from layoutc.errors import Error, UsageError
from layoutc.target import TritonVersion

_SUFFIX = ".ttgir"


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


def compilations_at(path: str, version: TritonVersion) -> list[Compilation]:
    """Triton's metadata, if that lies beside the file, overrules `version`."""
    source, metadata = read_source(path), _metadata_of(path)
    if "triton_version" not in metadata:
        return compilations_in(source, version)
    try:
        version = TritonVersion.parse(str(metadata["triton_version"]))
    except UsageError:
        raise OldTriton(str(metadata["triton_version"])) from None
    shared = metadata.get("shared")
    known = shared if isinstance(shared, int) else None
    found = compilations_in(source, version)
    return [each._replace(is_finished=True, shared_bytes=known) for each in found]


def _metadata_of(path: str) -> dict[str, object]:
    """Nothing, if the compilation failed or was cut short. The IR can be checked without it."""
    beside = path.removesuffix(_SUFFIX) + ".json"
    if not path.endswith(_SUFFIX) or not os.path.isfile(beside):
        return {}
    try:
        metadata = json.loads(read_bytes(beside))
    except (ValueError, RecursionError, UsageError):
        return {}
    return metadata if isinstance(metadata, dict) else {}
