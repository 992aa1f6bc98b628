"""The works of `benchmarks.libraries`, at sizes that the simulator runs in seconds."""

from __future__ import annotations

from typing import Any

from benchmarks.libraries.contest import difference
from benchmarks.libraries.model import Work
from benchmarks.libraries.works import WORKS as ALL_WORKS
from benchmarks.libraries.works import everyday, fla, inductor
from benchmarks.sanitizer.model import tensors_in

_PRODUCT = {"M": 256, "N": 256, "K": 256}
_SIZES: dict[str, dict[str, Any]] = {
    "gemm": _PRODUCT,
    "blockwise_fp8": _PRODUCT,
    "int4_gemm": _PRODUCT,
    "expert_gemm": {"tokens": 128, "E": 2, "N": 256, "K": 256},
    "backward_kv": {"heads": 1},
    "liger_swiglu": _PRODUCT,
    "liger_moe": _PRODUCT | {"M": 64, "E": 4},
    "vllm_block_fp8": _PRODUCT,
    "vllm_block_fp8_ragged": _PRODUCT | {"M": 204},
    "vllm_scaled_mm": _PRODUCT,
    "vllm_invariant_mm": _PRODUCT,
    "vllm_invariant_mm_ragged": _PRODUCT | {"M": 201},
    "vllm_awq": _PRODUCT | {"M": 32},
    "vllm_moe": _PRODUCT | {"E": 2},
    "vllm_moe_fp8": _PRODUCT | {"M": 64, "E": 4},
    "vllm_moe_int4": _PRODUCT | {"M": 64, "E": 4},
    "vllm_prefill": {"lengths": [256]},
    "vllm_prefill_ragged": {"lengths": [201, 1, 77]},
    "vllm_prefix_prefill": {"batch": 1, "queries": 128, "prefix": 128},
    "vllm_unified_prefill": {"batch": 1, "queries": 64, "length": 64},
    "vllm_unified_decode": {"batch": 2, "length": 128},
    "sglang_extend": {"batch": 1, "queries": 256},
    "sglang_extend_prefix": {"batch": 1, "queries": 128, "prefix": 128},
    "sglang_decode": {"batch": 2, "length": 128, "splits": 2},
    "sglang_block_fp8": _PRODUCT,
    "sglang_moe_fp8": _PRODUCT | {"M": 64, "E": 4},
}
"""The other works take their sizes from their modules."""

WORKS = [work for work in ALL_WORKS if work not in inductor.WORKS]
"""Inductor writes no Triton for a virtual GPU."""


def error_of(work: Work) -> float | None:
    """Runs each of its tiles. Gives the difference from torch, if torch has the same result."""
    vars(everyday).update(_BATCH=1, _HEADS=2, _LENGTH=256)
    vars(fla).update(_B=1, _T=256, _H=2, _SHAPE=(1, 256, 2, 128))
    setup, errors = work.set_up(**_SIZES.get(work.name, {})), []
    for tile in setup.tiles:
        result = setup.bind(tile)()
        if setup.vendor and setup.is_vendor_same:
            errors.append(difference(tensors_in(result), tensors_in(setup.vendor())))
    return max(errors, default=None)
