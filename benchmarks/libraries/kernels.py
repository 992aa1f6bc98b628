"""Notes what Triton compiles, for whichever launcher, with the remarks that layoutc makes on it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from triton import knobs
from triton.runtime import driver

import layoutc
from benchmarks.libraries.model import Contender
from layoutc.bridge.provenance import EXPLANATION
from layoutc.bridge.routes import ignore
from layoutc.records.explanations import Explanation


@dataclass(frozen=True)
class Kernel:
    metadata: Mapping[str, Any]
    files: Mapping[str, Path]
    """By stage, in Triton's cache."""

    def facts(self) -> dict[str, Any]:
        """Needs a GPU, whose driver counts the registers. Spills are words of a thread's stack."""
        name, shared = self.metadata["name"], self.metadata["shared"]
        cubin, device = self.files["cubin"].read_bytes(), driver.active.get_current_device()
        registers, spills = driver.active.utils.load_binary(name, cubin, shared, device)[2:4]
        is_specialized = "ttg.warp_specialize" in self.files["ttgir"].read_text()
        explanation = Explanation(*self.metadata.get(EXPLANATION, ("left", None)))
        return {
            "name": name,
            "is_specialized": is_specialized,
            "warps": self.metadata["num_warps"],
            "registers": registers,
            "spills": spills,
            "shared": shared,
            "reason": None if is_specialized else explanation.reason,
            "remarks": explanation.remarks,
        }

    def dump(self, folder: Path, prefix: str) -> None:
        for stage in "ttir", "ttgir", "ptx":
            file = self.files[stage]
            (folder / f"{prefix}.{file.name}").write_text(file.read_text())


@contextmanager
def compiling_as(contender: Contender) -> Iterator[list[Kernel]]:
    """Turns the contender's hook on. The list grows by each kernel with a dot."""
    kernels: list[Kernel] = []

    def note(metadata: Mapping[str, Any], metadata_group: Mapping[str, str], **rest: Any) -> None:
        files = {Path(name).suffix[1:]: Path(path) for name, path in metadata_group.items()}
        if "tt.dot" in files["ttir"].read_text():
            kernels.append(Kernel(metadata, files))

    with knobs.compilation.scope(), ExitStack() as stack:
        knobs.compilation.listener = note
        if contender.hook is not None:
            stack.enter_context(layoutc.jit_hook(**contender.hook, on_remark=ignore))
        yield kernels
