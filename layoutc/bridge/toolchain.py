"""The installed Triton's TTGIR pipeline, cut in two where its own specializer would run."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from layoutc.bridge.ptxas import avoid_ptxas_fault, is_faulty
from layoutc.errors import Error
from layoutc.target import TARGETS, TritonVersion

TritonModule = Any
Metadata = dict[str, Any]

_SPECIALIZERS = ("warp_specialize", "hopper_warpspec")
_MARK = re.compile(r"(?:, |(?<=\{))tt\.warp_specialize(?=\}(?: loc\(|$))", re.MULTILINE)
_RESUME_AT = "assign_latencies"


def installed_version() -> TritonVersion:
    """Raises an error that says how to install Triton, if it is missing."""
    try:
        import triton
    except ImportError as error:
        raise Error(
            f"this needs Triton 3.6 or later, which cannot be imported ({error}); install it "
            "with `pip install triton`, or `pip install '.[triton]'` in layoutc's checkout"
        ) from None
    return TritonVersion.parse(triton.__version__)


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
        return cls(backend, backend.parse_options(options), capability)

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

    def back_half(self, module: TritonModule, metadata: Metadata) -> TritonModule:
        """From layoutc's result to finished TTGIR."""
        # The front half has put `maxnreg` on the module, and layoutc may have lowered it since.
        resumed = replace(self, options=replace(self.options, maxnreg=None))
        return resumed._run(module, metadata, lambda seen: _RESUME_AT in seen)

    def unspecialized(self, module: TritonModule, metadata: Metadata) -> TritonModule:
        """From TTIR to finished TTGIR, with no specializer at all."""
        # A marked loop gets a schedule that is meant for the specializer, and fewer buffers.
        unmarked = self.parse(_MARK.sub("", module.str()))
        return self._run(unmarked, metadata, lambda seen: True)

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
        self, module: TritonModule, metadata: Metadata, is_on: Callable[[set[str]], bool]
    ) -> TritonModule:
        """Calls a copy of Triton's `make_ttgir` that sees filtered steps. Nothing is patched."""
        seen: set[str] = set()

        def wanted(step: str) -> bool:
            seen.add(step)
            return step not in _SPECIALIZERS and is_on(seen)

        original = self.backend.make_ttgir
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
        from triton.backends.nvidia.compiler import get_ptxas

        products: dict[str, Any] = {}
        current = self.parse(ttgir)
        for name in "llir", "ptx", "cubin":
            stage = getattr(self.backend, f"make_{name}")
            current = stage(current, metadata, self.options, self.capability)
            if name == "llir" and is_faulty(get_ptxas(self.capability).version):
                current = avoid_ptxas_fault(current)
            products[name] = current
            if name == last:
                break
        return products
