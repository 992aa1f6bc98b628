"""Code that the user puts in a stage's place, by `ir_override` or `TRITON_KERNEL_OVERRIDE`.

Triton launches it with the warps, memory and descriptors of the kernel that it has compiled and
thrown away. The file may be a dump of either that kernel or plain Triton's, so LLVM IR and PTX that
are not plain Triton's end in a comment that says how to launch them.
"""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any

from layoutc.bridge.compat import LAUNCH_METADATA, Metadata, override_file

_COMMENTS = {"llir": ";", "ptx": "//"}
_NOTE = re.compile(r"^(?:;|//) layoutc launch: (\{.*\})$", re.MULTILINE)


def overrides_of(source: Any, options: Any) -> dict[str, Path]:
    """By stage, from TTGIR on."""
    files = {s: override_file(source, options, s) for s in ("ttgir", "llir", "ptx", "cubin")}
    return {stage: file for stage, file in files.items() if file}


def with_launch_note(stage: str, code: Any, metadata: Metadata) -> Any:
    if stage not in _COMMENTS:
        return code
    launch = {key: value for key, value in metadata.items() if LAUNCH_METADATA.fullmatch(key)}
    return f"{code}\n{_COMMENTS[stage]} layoutc launch: {json.dumps(launch)}\n"


def launch_note(code: str) -> Metadata:
    """Empty for code that has none."""
    note = _NOTE.search(code)
    return json.loads(note[1]) if note else {}


def is_layoutcs(stage: str, file: Path, cubin: bytes) -> bool:
    """A cubin has no room for a comment, so only the very one that layoutc makes is known."""
    return file.read_bytes() == cubin if stage == "cubin" else bool(launch_note(file.read_text()))
