"""One kernel's compilation under the hook: specialized if all goes well, and plain if not."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from layoutc.bridge import inductor
from layoutc.bridge.toolchain import (
    Metadata,
    Toolchain,
    TritonModule,
    installed_version,
    multiprocessors,
)
from layoutc.dialects.reading import read_module
from layoutc.errors import DeclinedWarning, Error, Source
from layoutc.passmanager import Pass, PassManager, Remark

Stage = Callable[[Any, Metadata], Any]
Stages = dict[str, Stage]


def reroute(
    stages: Stages,
    toolchain: Toolchain,
    passes: Sequence[Pass],
    on_remark: Callable[[Remark], object] | None,
) -> None:
    compilation = _Compilation(toolchain, passes, on_remark, stages["ttgir"])
    stages["ttgir"] = compilation.make_ttgir
    for previous, name in ("ttgir", "llir"), ("llir", "ptx"), ("ptx", "cubin"):
        stages[name] = partial(compilation.reuse, previous, name, stages[name])


@dataclass
class _Compilation:
    toolchain: Toolchain
    passes: Sequence[Pass]
    on_remark: Callable[[Remark], object] | None
    stock: Stage
    products: dict[str, Any] = field(default_factory=dict)
    metadata: Metadata = field(default_factory=dict)

    def make_ttgir(self, ttir: TritonModule, metadata: Metadata) -> TritonModule:
        name = ttir.get_entry_func_name()
        remarks: list[Remark] = []
        try:
            self._specialize(ttir, metadata, remarks)
        except Exception as fault:  # Whatever went wrong, the kernel itself may be fine.
            reason = (
                fault.message if isinstance(fault, Error) else f"{type(fault).__name__}: {fault}"
            )
            message = "compiled without layoutc: " + reason.strip().partition("\n")[0]
            self._report(name, [Remark("declined", "jit-hook", message, None, None)])
            return self.toolchain.unspecialized(ttir, metadata)
        self._report(name, remarks)
        return self.products.get("ttgir") or self.stock(ttir, metadata)

    def _specialize(self, ttir: TritonModule, metadata: Metadata, remarks: list[Remark]) -> None:
        """Goes all the way to a cubin, on a copy, so that a late failure can still be undone."""
        toolchain = self.toolchain
        text = toolchain.front_half(toolchain.parse(ttir.str())).str()
        module = read_module(Source("<ttgir>", text), installed_version())
        module.num_stages = toolchain.options.num_stages
        # A cooperative launch promises that all programs run at once.
        if not getattr(toolchain.options, "launch_cooperative_grid", False):
            module.multiprocessors = multiprocessors()
        module.fixed_descriptors = inductor.builds_own_descriptors()
        before = str(module)
        remarks += PassManager(self.passes).run(module)
        after = str(module)
        if after == before:
            return
        ttgir = toolchain.back_half(toolchain.parse(after), metadata)
        self.metadata = dict(metadata)
        products = toolchain.assemble(ttgir.str(), self.metadata)
        if excess := toolchain.excess(self.metadata):
            raise Error(f"it would need {excess}")
        self.products = {"ttgir": ttgir, **products}

    def reuse(self, previous: str, name: str, stage: Stage, source: Any, metadata: Metadata) -> Any:
        """A later stage's result is at hand, unless the user has overridden its input."""
        if source is not self.products.get(previous):
            return stage(source, metadata)
        metadata.update(self.metadata)
        return self.products[name]

    def _report(self, kernel: str, remarks: list[Remark]) -> None:
        # The TTGIR is in no file that the user could open.
        remarks = [replace(remark, location=remark.origin, origin=None) for remark in remarks]
        if self.on_remark:
            for remark in remarks:
                self.on_remark(remark)
        elif declined := [str(remark) for remark in remarks if remark.kind == "declined"]:
            warnings.warn(
                f"kernel '{kernel}': {'; '.join(declined)}", DeclinedWarning, stacklevel=1
            )
