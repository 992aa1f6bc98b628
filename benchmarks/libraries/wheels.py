"""Takes the few files that the works need out of pinned wheels from PyPI."""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile

_VLLM_LAYERS = "vllm/model_executor/layers"
_H200_FP8 = "device_name=NVIDIA_H200,dtype=fp8_w8a8"
VLLM_MOE_TILES = f"{_VLLM_LAYERS}/fused_moe/configs/E=8,N=3584,device_name=NVIDIA_H200.json"
VLLM_FP8_MOE_TILES = (
    f"{_VLLM_LAYERS}/fused_moe/configs/E=32,N=2048,{_H200_FP8},block_shape=[128,128].json"
)
SGLANG_FP8_MOE_TILES = (
    "sglang/srt/layers/moe/moe_runner/triton_utils/configs/triton_3_8_0/"
    f"E=36,N=2048,{_H200_FP8},block_shape=[128, 128]_down.json"
)

FILES: Mapping[str, Sequence[str]] = {
    "vllm==0.35.0": (
        "vllm/model_executor/determinism/batch_invariant.py",
        "vllm/model_executor/determinism/batch_invariant_configs.py",
        f"{_VLLM_LAYERS}/fused_moe/fused_moe.py",
        f"{_VLLM_LAYERS}/quantization/awq_triton.py",
        f"{_VLLM_LAYERS}/quantization/compressed_tensors/triton_scaled_mm.py",
        f"{_VLLM_LAYERS}/quantization/utils/fp8_utils.py",
        f"{_VLLM_LAYERS}/quantization/utils/configs/N=7168,K=2048,{_H200_FP8},block_shape=[128,128].json",
        "vllm/triton_utils/allocation.py",
        "vllm/v1/attention/ops/prefix_prefill.py",
        "vllm/v1/attention/ops/triton_attention_helpers.py",
        "vllm/v1/attention/ops/triton_prefill_attention.py",
        "vllm/v1/attention/ops/triton_unified_attention.py",
        VLLM_MOE_TILES,
        VLLM_FP8_MOE_TILES,
    ),
    "sglang==1.0.1": (
        "sglang/kernels/numerics.py",
        "sglang/kernels/ops/attention/decode_attention.py",
        "sglang/kernels/ops/attention/extend_attention.py",
        "sglang/kernels/ops/attention/score_mod.py",
        f"sglang/kernels/ops/gemm/configs/N=7168,K=2048,{_H200_FP8},block_shape=[128, 128].json",
        "sglang/kernels/ops/gemm/fp8_kernel.py",
        "sglang/kernels/ops/moe/fused_moe_triton_kernels.py",
        "sglang/kernels/ops/quantization/fp8_utils.py",
        SGLANG_FP8_MOE_TILES,
    ),
    "fla-core==0.6.2": (
        "fla/ops/attn/parallel.py",
        "fla/ops/common/chunk_delta_h.py",
        "fla/ops/common/chunk_h.py",
        "fla/ops/common/chunk_o.py",
        "fla/ops/utils/cache.py",
        "fla/ops/utils/op.py",
    ),
    "einops==0.8.1": [
        f"einops/{name}.py" for name in ("__init__", "_backends", "einops", "packing", "parsing")
    ],
    "liger-kernel==0.8.7": (
        "liger_kernel/ops/fused_moe.py",
        "liger_kernel/ops/fused_moe_kernels.py",
        "liger_kernel/ops/mlp.py",
    ),
}
"""By pin. einops is there for fla, which calls it."""

# The files are the same on any platform, but pip wants one that has a wheel.
_PIP_DOWNLOAD = (
    "-m pip download --quiet --no-deps --only-binary=:all: --python-version=3.12 "
    "--platform=manylinux_2_28_x86_64 --platform=manylinux_2_34_x86_64"
).split()


def folder_of(cache: Path, pin: str) -> Path:
    return cache / pin.replace("==", "-")


def fetch(cache: Path, files: Mapping[str, Sequence[str]] = FILES) -> None:
    """Downloads only the wheels of which the cache lacks a file."""
    for pin, names in files.items():
        folder = folder_of(cache, pin)
        if not all((folder / name).is_file() for name in names):
            _unpack(pin, folder, names)


def fetch_whole(cache: Path, pin: str) -> Path:
    """Returns the folder from which the package can be imported."""
    folder = folder_of(cache / "whole", pin)
    if not folder.is_dir():
        partial = folder.with_name(f"{folder.name}.partial")
        _unpack(pin, partial, None)
        partial.rename(folder)
    return folder


def _unpack(pin: str, folder: Path, names: Sequence[str] | None) -> None:
    with TemporaryDirectory() as download:
        subprocess.run([sys.executable, *_PIP_DOWNLOAD, "--dest", download, pin], check=True)
        (wheel,) = Path(download).iterdir()
        with ZipFile(wheel) as archive:
            archive.extractall(folder, names)
