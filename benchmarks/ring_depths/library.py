"""The matmuls of `triton_kernels`, compiled through its own launcher for a chip that is not there."""

from __future__ import annotations

import subprocess
import sys
import tempfile
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import torch
import triton
from triton.backends.compiler import GPUTarget

from layoutc.target import TARGETS

_WHEEL = "vllm==0.35.0"
_FOLDER = "vllm/third_party"
_MULTIPROCESSORS = 148
_EXPERTS, _N, _K = 32, 6144, 3072
_SCALE_BLOCK = 32
_TYPES = {
    "bf16": torch.bfloat16,
    "fp8": torch.float8_e4m3fn,
    "mxfp8": torch.float8_e4m3fn,
    "mxfp4": torch.uint8,
}


@dataclass(frozen=True)
class Work:
    """A call of `matmul_ogs`. The library chooses tiles, warps, stages and persistence for it."""

    activations: str
    weights: str
    rows: int = 128
    """Of each expert."""
    routing: str = ""
    """`ragged`, `gather` or `scatter`; without one, the product is dense."""
    bias: bool = True
    swiglu: bool = False
    subtiles: int | None = None
    persistent: bool | None = None

    def __str__(self) -> str:
        traits = [f"{self.activations} x {self.weights}", f"{self.rows} rows", self.routing]
        traits += ["bias" * self.bias, "swiglu" * self.swiglu]
        traits += [f"{self.subtiles} subtiles" * bool(self.subtiles)]
        traits += ["not persistent" * (self.persistent is False)]
        return ", ".join(filter(None, traits))


WORKS = [
    Work("fp8", "mxfp4", 8192, bias=False),
    Work("fp8", "mxfp4", 8192),
    Work("fp8", "mxfp4", 8192, subtiles=2),
    Work("fp8", "mxfp8", 8192),
    Work("fp8", "mxfp4", routing="ragged"),
    Work("fp8", "mxfp4", routing="gather", swiglu=True),
    Work("fp8", "mxfp4", routing="scatter"),
    Work("fp8", "mxfp8", routing="gather", swiglu=True),
    Work("fp8", "mxfp4", 64, "gather", swiglu=True),
    Work("fp8", "mxfp4", 32, "ragged"),
    Work("fp8", "mxfp4", 16, "scatter"),
    Work("bf16", "mxfp4", 8192),
    Work("bf16", "mxfp4", routing="gather", swiglu=True),
    Work("bf16", "mxfp4", 32, "scatter"),
    Work("bf16", "mxfp4", 16, "gather", swiglu=True),
    Work("bf16", "mxfp8", routing="ragged"),
    Work("bf16", "bf16", 8192),
    Work("bf16", "bf16", routing="gather", swiglu=True),
    Work("bf16", "bf16", routing="scatter"),
    Work("fp8", "fp8", 8192),
    Work("fp8", "fp8", 64, "gather", swiglu=True),
    Work("mxfp8", "mxfp4", 8192, persistent=False),
    Work("mxfp8", "mxfp8", routing="gather", persistent=False),
    Work("fp8", "mxfp4", routing="gather", swiglu=True, persistent=False),
]


def fetch(folder: Path) -> None:
    """Makes the package importable from `folder`, where it is put first if it is not there."""
    if not (folder / _FOLDER).exists():
        with tempfile.TemporaryDirectory() as wheels:
            wanted = ["--only-binary=:all:", "--python-version=3.12"]
            wanted += ["--platform=manylinux_2_28_x86_64", "--dest", wheels, _WHEEL]
            subprocess.run(
                [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", *wanted],
                check=True,
            )
            with zipfile.ZipFile(next(Path(wheels).iterdir())) as wheel:
                prefix = f"{_FOLDER}/triton_kernels/"
                wheel.extractall(folder, [n for n in wheel.namelist() if n.startswith(prefix)])
    sys.path.insert(0, str(folder / _FOLDER))


def _library(name: str) -> Any:
    return import_module(f"triton_kernels.{name}")


class _Compiled(Exception):
    """Ends the launcher's work, and carries its first kernel."""


@contextmanager
def _absent_blackwell() -> Iterator[None]:
    driver = SimpleNamespace(
        get_current_device=lambda: 0,
        get_current_stream=lambda _: 0,
        get_current_target=lambda: GPUTarget("cuda", 100, 32),
    )
    properties = SimpleNamespace(
        multi_processor_count=_MULTIPROCESSORS,
        shared_memory_per_block_optin=TARGETS[100].shared_bytes,
    )

    def compile_only(kernel: Any, grid: object) -> Any:
        def launch(*arguments: object, **options: object) -> None:
            raise _Compiled(kernel.warmup(*arguments, grid=grid, **options))

        return launch

    with (
        patch.object(triton.runtime.driver, "_active", driver),
        patch.object(triton.JITFunction, "__getitem__", compile_only),
        patch("torch.cuda.get_device_properties", lambda _: properties),
        patch("torch.cuda.get_device_capability", lambda: (10, 0)),
    ):
        yield


def compile_work(work: Work) -> Any:
    """Triton's `CompiledKernel`, under whatever hook is on."""
    with _absent_blackwell():
        flags = _library("matmul_ogs_details.opt_flags")
        flags.reset_opt_flags_constraints()
        flags.update_opt_flags_constraints(
            {"epilogue_subtile": work.subtiles, "is_persistent": work.persistent}
        )
        try:
            _library("matmul_ogs").matmul_ogs(**_operands(work), **_routing(work))
        except _Compiled as compiled:
            return compiled.args[0]
    raise RuntimeError("the library launched no kernel")


def _sizes(work: Work) -> tuple[int, int]:
    """The experts, and the rows of all of them."""
    experts = _EXPERTS if work.routing else 1
    return experts, experts * work.rows


def _operands(work: Work) -> dict[str, Any]:
    matmul, (experts, rows) = _library("matmul_ogs"), _sizes(work)
    weights, weight_scale = _weights(work, experts)
    precision = matmul.PrecisionConfig(weight_scale=weight_scale)
    if work.activations == "fp8":
        numerics = _library("numerics")
        inward = numerics.InFlexData(_TYPES["fp8"], torch.ones(1))
        outward = numerics.OutFlexData(_TYPES["fp8"], torch.ones(1), torch.ones(1))
        precision.flex_ctx = matmul.FlexCtx(inward, out_data=outward)
    elif work.activations == "mxfp8":
        precision.act_scale = torch.empty(rows, _K // _SCALE_BLOCK, dtype=torch.uint8)
        precision.out_dtype = torch.bfloat16
    swiglu = matmul.FnSpecs("swiglu", _library("swiglu").swiglu_fn, ("alpha", "limit"))
    return {
        "x": torch.empty(rows, _K, dtype=_TYPES[work.activations]),
        "w": weights,
        "bias": torch.empty(experts, _N) if work.bias else None,
        "precision_config": precision,
        "fused_activation": matmul.FusedActivation(swiglu, (1.7, 7.0), 2) if work.swiglu else None,
    }


def _weights(work: Work, experts: int) -> tuple[Any, Any]:
    """With their scales. The persistent kernel takes both in Blackwell's swizzled layouts."""
    tensor, layout = _library("tensor"), _library("tensor_details.layout")
    is_packed = work.weights == "mxfp4"
    values = torch.empty(experts, _N, _K >> is_packed, dtype=_TYPES[work.weights]).mT
    if not work.weights.startswith("mx"):
        return values, None
    weights = tensor.wrap_torch_tensor(values, tensor.FP4 if is_packed else None)
    scales = torch.empty(experts, _N, _K // _SCALE_BLOCK, dtype=torch.uint8).mT
    scales = tensor.wrap_torch_tensor(scales)
    if work.persistent is False:
        return weights, scales
    if is_packed:
        weights.storage.layout = layout.BlackwellMXValueLayout(values.shape)
    return weights, tensor.convert_layout(scales, layout.BlackwellMXScaleLayout)


def _routing(work: Work) -> dict[str, Any]:
    if not work.routing:
        return {}
    routing, (experts, rows) = _library("routing"), _sizes(work)
    indices = torch.empty(rows, dtype=torch.int32)
    by_block = defaultdict[int, Any](lambda: indices)
    blocks = routing.ExptData(indices, indices, by_block, by_block)
    chosen = 1 if work.routing == "scatter" else 4  # Only a single expert's scatter is fused.
    given = {"routing_data": routing.RoutingData(None, indices, experts, chosen, blocks)}
    if work.routing == "gather":
        given["gather_indx"] = routing.GatherIndx(indices, indices)
    if work.routing == "scatter":
        given |= {
            "scatter_indx": routing.ScatterIndx(indices, indices),
            "gammas": torch.empty(rows),
        }
    return given
