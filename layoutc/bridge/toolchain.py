"""The installed Triton's TTGIR pipeline, cut in two where its own specializer would run."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from layoutc.bridge import compat
from layoutc.bridge.compat import (
    FIRST_PIPELINING_STEP,
    SIZES_WORKERS,
    SPECIALIZERS,
    Metadata,
    TritonModule,
    installed_version,
)
from layoutc.bridge.idle_programs import end_idle_programs
from layoutc.bridge.ptxas import avoid_ptxas_fault, is_faulty
from layoutc.bridge.ptxas_folding import folds_dots, hide_sums
from layoutc.bridge.usage import Usage
from layoutc.errors import Error
from layoutc.target import TARGETS, WITH_TENSOR_MEMORY

_MARK = re.compile(r"(?:, |(?<=\{))tt\.warp_specialize(?=\}(?: loc\(|$))", re.MULTILINE)
_REQUEST = "requestedRegisters = array<"


def without_marks(text: str) -> str:
    """IR as Triton prints it, with no loop marked for specializing."""
    return _MARK.sub("", text)


@dataclass(frozen=True)
class Toolchain:
    backend: Any
    options: Any
    capability: int

    @classmethod
    def create(cls, capability: int, **options: object) -> Toolchain:
        """A compiler for a chip that need not be present."""
        installed_version()
        return cls(*compat.cuda_backend(capability, options), capability)

    def ttir_of(self, source: Any) -> str:
        """The optimized TTIR of one of Triton's `ASTSource`s."""
        return self.optimized_ttir(compat.module_of(source, self.backend, self.options))

    def optimized_ttir(self, module: TritonModule) -> str:
        stage = compat.stage_of(self.backend, "ttir")
        return compat.text_of(stage(module, {}, self.options, self.capability))

    def parse(self, text: str) -> TritonModule:
        return compat.parse_module(self.backend, text)

    def front_half(self, module: TritonModule) -> TritonModule:
        """From TTIR to the TTGIR that layoutc takes."""
        return self._run(module, {}, lambda seen: seen.isdisjoint(SPECIALIZERS))

    def back_half(
        self, module: TritonModule, metadata: Metadata, specializes: bool = False
    ) -> TritonModule:
        """From layoutc's result to finished TTGIR, with Triton's own specializer if `specializes`."""
        # The front half has put `maxnreg` on the module, and layoutc may have lowered it since.
        resumed = replace(self, options=replace(self.options, maxnreg=None))
        starts = {FIRST_PIPELINING_STEP, *SPECIALIZERS}
        left_out = () if specializes else self._steps_that_undo(module)
        return resumed._run(module, metadata, lambda seen: bool(seen & starts), left_out)

    def _steps_that_undo(self, module: TritonModule) -> tuple[str, ...]:
        """On Blackwell, Triton would replace the registers that workers ask for by two constants."""
        asks = self.capability in WITH_TENSOR_MEMORY and _REQUEST in compat.text_of(module)
        return (*SPECIALIZERS, SIZES_WORKERS) if asks else SPECIALIZERS

    def stock_back_half(self, module: TritonModule, metadata: Metadata) -> TritonModule:
        """Exactly those steps of Triton's own stage that the front half leaves."""
        return self._run(module, metadata, lambda seen: not seen.isdisjoint(SPECIALIZERS), ())

    def unspecialized(self, module: TritonModule, metadata: Metadata) -> TritonModule:
        """From TTIR to finished TTGIR, with no specializer at all."""
        # A marked loop gets a schedule that is meant for the specializer, and fewer buffers.
        unmarked = self.parse(without_marks(compat.text_of(module)))
        return self._run(unmarked, metadata, lambda seen: True)

    def stock(self, module: TritonModule, metadata: Metadata) -> TritonModule:
        """From TTIR to finished TTGIR, as without layoutc."""
        return compat.stage_of(self.backend, "ttgir")(
            module, metadata, self.options, self.capability
        )

    def excess(self, metadata: Metadata) -> str | None:
        """What an assembled kernel needs beyond what the chip has. Triton finds out only at launch."""
        target = TARGETS.get(self.capability)
        if target and metadata["shared"] > target.shared_bytes:
            return f"{metadata['shared']} bytes of shared memory, and {target} has {target.shared_bytes}"
        columns = metadata.get("tmem_size") or 0
        if target and columns > target.tensor_memory_columns:
            return f"{columns} columns of tensor memory, and {target} has {target.tensor_memory_columns}"
        return None

    def _run(
        self,
        module: TritonModule,
        metadata: Metadata,
        is_on: Callable[[set[str]], bool],
        left_out: tuple[str, ...] = SPECIALIZERS,
    ) -> TritonModule:
        """Takes each step of Triton's TTGIR stage for which `is_on` accepts the steps so far."""
        seen: set[str] = set()

        def wanted(step: str) -> bool:
            seen.add(step)
            return step not in left_out and is_on(seen)

        stage = compat.filtered_ttgir_stage(self.backend, wanted)
        module = stage(module, metadata, self.options, self.capability)
        if FIRST_PIPELINING_STEP not in seen or seen.isdisjoint(SPECIALIZERS):
            raise Error(f"this Triton has no warp specialization step for sm_{self.capability}")
        return module

    def assemble(self, ttgir: str, metadata: Metadata, last: str = "cubin") -> dict[str, Any]:
        """Lowers finished TTGIR. Returns `llir`, `ptx` and `cubin`, or those up to `last`."""
        products: dict[str, Any] = {}
        current = self.parse(ttgir)
        for name in "llir", "ptx", "cubin":
            # `TRITON_OVERRIDE_ARCH` sets what the IR is written for. The code is for the real chip.
            chip = self.capability if name == "llir" else self.backend.target.arch
            current = products[name] = self.lower(name, current, metadata, chip)
            if name == last:
                break
        return products

    def cubin_and_usage(
        self, ptx: str, metadata: Metadata, meanwhile: Callable[[], object] = lambda: None
    ) -> tuple[bytes, Usage]:
        logs: list[str] = []
        stage = compat.logging_cubin_stage(self.backend, logs.append, meanwhile)
        cubin = stage(ptx, metadata, self.options, self.backend.target.arch)
        return cubin, Usage.read("".join(logs))

    def lower(self, name: str, source: Any, metadata: Metadata, chip: int) -> Any:
        """One of Triton's stages after TTGIR, for a kernel that layoutc has had a hand in."""
        code = compat.stage_of(self.backend, name)(source, metadata, self.options, chip)
        if name == "llir":
            code = end_idle_programs(code)
            is_at_risk = is_faulty(compat.ptxas_version(self.backend))
            return avoid_ptxas_fault(code) if is_at_risk else code
        if name == "ptx" and folds_dots(compat.ptxas_version(self.backend)):
            return hide_sums(code)
        return code


class StockStage:
    """Triton's own TTGIR stage for one kernel. It can stop half way for layoutc to have a look.

    It works on Triton's own module, so a kernel that is left alone takes no step twice.
    """

    def __init__(self, toolchain: Toolchain, module: TritonModule) -> None:
        self._toolchain, self._module = toolchain, module
        self.ttir = compat.text_of(module)
        self._half_way: str | None = None
        self._is_finished = False

    def front_half(self) -> str:
        if self._half_way is None:
            try:
                self._half_way = compat.text_of(self._toolchain.front_half(self._module))
            except Exception:
                self._module = self._toolchain.parse(self.ttir)  # The steps work in place.
                raise
        return self._half_way

    def finish(self, metadata: Metadata) -> TritonModule:
        if not self._is_finished:
            toolchain = self._toolchain
            steps = toolchain.stock if self._half_way is None else toolchain.stock_back_half
            self._module, self._is_finished = steps(self._module, metadata), True
        return self._module
