"""The installed Triton's TTGIR pipeline, cut in two where its own specializer would run."""

from __future__ import annotations

import inspect
import re
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from layoutc.bridge.compat import installed_version, is_tritons_own, ptxas_version
from layoutc.bridge.ptxas import avoid_ptxas_fault, is_faulty
from layoutc.errors import Error
from layoutc.target import TARGETS

TritonModule = Any
Metadata = dict[str, Any]

_SPECIALIZERS = ("warp_specialize", "hopper_warpspec")
_MARK = re.compile(r"(?:, |(?<=\{))tt\.warp_specialize(?=\}(?: loc\(|$))", re.MULTILINE)
_RESUME_AT = "assign_latencies"


def without_marks(text: str) -> str:
    """IR as Triton prints it, with no loop marked for specializing."""
    return _MARK.sub("", text)


@cache
def multiprocessors() -> int:
    """Those of the current GPU; 0 without one. A wrong number costs speed, and nothing else."""
    from triton.runtime import driver

    try:
        device = driver.active.get_current_device()
        return int(driver.active.utils.get_device_properties(device)["multiprocessor_count"])
    except Exception:  # Triton has many ways to say that there is no GPU.
        return 0


class _Filtered:
    """Stands in for a module of `add_<step>` functions, and passes on only the wanted calls."""

    def __init__(self, module: ModuleType, wanted: Callable[[str], bool]) -> None:
        self._module, self._wanted = module, wanted

    def __getattr__(self, name: str) -> Any:
        member = getattr(self._module, name)
        if isinstance(member, ModuleType):
            return _Filtered(member, self._wanted)
        if name.startswith("add_") and not self._wanted(name.removeprefix("add_")):
            return lambda *arguments: None
        return member


@dataclass(frozen=True)
class Toolchain:
    backend: Any
    options: Any
    capability: int

    @classmethod
    def create(cls, capability: int, **options: object) -> Toolchain:
        """A compiler for a chip that need not be present."""
        installed_version()
        from triton.backends.compiler import GPUTarget
        from triton.backends.nvidia.compiler import CUDABackend

        backend = CUDABackend(GPUTarget("cuda", capability, 32))
        return cls(
            backend, backend.parse_options({"arch": f"sm{capability}", **options}), capability
        )

    def _context(self) -> Any:
        from triton._C.libtriton import ir

        context = ir.context()
        ir.load_dialects(context)
        self.backend.load_dialects(context)
        return context

    def ttir_of(self, source: Any) -> str:
        """The optimized TTIR of one of Triton's `ASTSource`s."""
        backend, options, context = self.backend, self.options, self._context()
        functions = backend.get_codegen_implementation(options)
        module = source.make_ir(
            backend.target, options, functions, backend.get_module_map(), context
        )
        return str(backend.make_ttir(module, {}, options, self.capability).str())

    def parse(self, text: str, context: Any = None) -> TritonModule:
        from triton._C.libtriton import ir

        context = context or self._context()
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "kernel.mlir")
            path.write_text(text, encoding="utf-8")
            module = ir.parse_mlir_module(str(path), context)
        module.context = context
        return module

    def front_half(self, module: TritonModule) -> TritonModule:
        """From TTIR to the TTGIR that layoutc takes."""
        return self._run(module, {}, lambda seen: seen.isdisjoint(_SPECIALIZERS))

    def back_half(
        self, module: TritonModule, metadata: Metadata, specializes: bool = False
    ) -> TritonModule:
        """From layoutc's result to finished TTGIR, with Triton's own specializer if `specializes`."""
        # The front half has put `maxnreg` on the module, and layoutc may have lowered it since.
        resumed = replace(self, options=replace(self.options, maxnreg=None))
        starts = {_RESUME_AT, *_SPECIALIZERS}
        return resumed._run(module, metadata, lambda seen: bool(seen & starts), specializes)

    def unspecialized(self, module: TritonModule, metadata: Metadata) -> TritonModule:
        """From TTIR to finished TTGIR, with no specializer at all."""
        # A marked loop gets a schedule that is meant for the specializer, and fewer buffers.
        unmarked = self.parse(without_marks(module.str()))
        return self._run(unmarked, metadata, lambda seen: True)

    def stock(self, module: TritonModule, metadata: Metadata) -> TritonModule:
        """From TTIR to finished TTGIR, as without layoutc."""
        return self.backend.make_ttgir(module, metadata, self.options, self.capability)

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
        specializes: bool = False,
    ) -> TritonModule:
        """Calls a copy of Triton's `make_ttgir` that sees filtered steps. Nothing is patched."""
        seen: set[str] = set()

        def wanted(step: str) -> bool:
            seen.add(step)
            return (specializes or step not in _SPECIALIZERS) and is_on(seen)

        original = inspect.unwrap(self.backend.make_ttgir)
        if not is_tritons_own(original):
            raise Error("another tool has replaced Triton's make_ttgir")
        namespace = dict(original.__globals__)
        for name in "passes", "nvidia":
            namespace[name] = _Filtered(namespace[name], wanted)
        copy = FunctionType(original.__code__, namespace, closure=original.__closure__)
        module = copy(module, metadata, self.options, self.capability)
        if _RESUME_AT not in seen or seen.isdisjoint(_SPECIALIZERS):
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

    def lower(self, name: str, source: Any, metadata: Metadata, chip: int) -> Any:
        """One of Triton's stages after TTGIR, for a kernel that layoutc has had a hand in."""
        code = getattr(self.backend, f"make_{name}")(source, metadata, self.options, chip)
        is_at_risk = name == "llir" and is_faulty(ptxas_version(self.backend))
        return avoid_ptxas_fault(code) if is_at_risk else code
