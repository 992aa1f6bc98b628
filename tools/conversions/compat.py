"""The private names of Triton that compile a conversion, short of the assembler."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from triton._C.libtriton import gluon_ir
from triton.backends.compiler import GPUTarget, Language
from triton.compiler import make_backend

from layoutc.bridge import compat
from layoutc.target import TRITON_3_9


@dataclass(frozen=True)
class Compiled:
    is_trivial: bool
    """What `gl.convert_layout(..., assert_trivial=True)` asks."""
    shared_bytes: int
    lowered: str
    """In MLIR's LLVM dialect, before LLVM has changed anything."""
    ptx: str | None


def compiled(ttgir: str, target: GPUTarget, warps: int, ctas: int) -> Compiled:
    """Of a kernel with one conversion."""
    backend = make_backend(target)
    options = backend.parse_options(
        {"num_warps": warps, "num_ctas": ctas, "enable_fp_fusion": True}
    )
    module = compat.parse_module(backend, ttgir)
    is_trivial = _is_trivial(module, options.arch)
    stages: dict[str, Any] = {}
    backend.add_stages(stages, options, Language.GLUON)
    metadata = dict(vars(options))
    llvm = stages["llir"](module, metadata)
    ptx = stages["ptx"](llvm, metadata) if "ptx" in stages else None
    return Compiled(is_trivial, metadata["shared"], compat.text_of(module), ptx)


def _is_trivial(module: Any, chip: str) -> bool:
    ops: list[Any] = []
    module.walk(ops.append)
    op = next(op for op in ops if op.get_name() == "ttg.convert_layout")
    needed = [chip] if compat.installed_version() >= TRITON_3_9 else []
    builder = gluon_ir.GluonOpBuilder(module.context, *needed)
    return bool(builder.is_convert_layout_trivial(op.get_result(0).get_type(), op.get_operand(0)))
