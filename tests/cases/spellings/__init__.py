"""Pointer kernels, one for each spelling, and the launches that each must get right.

The reference is the kernel's own source, run on NumPy. That also cuts each array to what may be
touched, and puts NaN behind every mask.
"""

from contextlib import suppress
from functools import cache

import numpy as np

from tests.cases.spellings import addresses, masks, rows
from tools.generator.pointers.program import Endless
from tools.gpu_judge.launches import Launch, UnfitError
from tools.gpu_judge.pointer_trial import HAS_BLOCK_POINTERS, PointerTrial
from tools.gpu_judge.verdicts import Feature

TMA, COPIES, ANYHOW = Feature.TMA_LOADS, Feature.ASYNC_COPIES, Feature.SPECIALIZED
STORES = Feature.TMA_STORES
_TABLE = {
    addresses.moving_pointers: TMA,
    addresses.fresh_offsets_of_64_bits: TMA,
    addresses.rows_aligned_to_four_bytes: COPIES,
    addresses.carried_offsets_that_wrap: TMA,
    addresses.contiguous_rows: TMA,
    addresses.steps_from_memory: TMA,
    addresses.pointers_into_the_next_loop: TMA,
    addresses.all_from_memory: TMA,
    addresses.sequences_of_any_length: TMA,
    addresses.one_stage_and_an_early_return: TMA,
    addresses.with_cache_hints: TMA,
    rows.wrapped_and_hidden: TMA,
    rows.wrapped_and_stored: TMA,
    rows.clamped_and_summed: TMA,
    rows.clamped_under_another_bound: TMA,
    rows.wrapped_under_a_reduced_bound: TMA,
    rows.wrapped_under_bounds_of_two_signs: TMA,
    rows.gathered: COPIES,
    rows.pages_of_two_tiles: TMA,
    rows.a_page_for_each_tile: TMA,
    rows.pages_of_a_few_rows: COPIES,
    rows.pages_of_any_size: ANYHOW,
    masks.bounds_the_other_way_round: TMA,
    masks.both_bounds_and_a_condition: TMA,
    masks.triangle: ANYHOW,
    masks.ones_behind_the_mask: TMA,
    masks.infinity_and_negative_zero: TMA,
    masks.store_within_two_bounds: STORES,
    masks.store_from_a_lower_bound: STORES,
    masks.store_to_wrapped_rows: STORES,
} | ({addresses.block_pointers: TMA} if HAS_BLOCK_POINTERS else {})
"""How the tile that each spells out is to be moved."""
SPELLINGS = {kernel.__name__: (kernel, feature) for kernel, feature in _TABLE.items()}

_NUMBERS = Endless(np.random.default_rng(0).integers(-2, 3, 4099).astype(np.float16))
_CALM = {"a": _NUMBERS, "b": _NUMBERS, "out": _NUMBERS, "table": [5, 2, 12, 7, 0, 9, 3]}
_CALM |= {"M": 128, "K": 128, "any_K": 128, "stride": 144, "any_stride": 144, "page": 64}
_CALM |= {"shift": 0, "lift": 0, "low": 0, "starts": [0, 128, 256]}
_RAGGED = {"M": 77, "K": 80, "any_K": 83, "low": 9, "page": 24, "starts": [3, 140, 141]}
_LAUNCHES = {
    "calm": {},
    "ragged": _RAGGED,
    "with no rows": {"M": 0, "starts": [7, 7, 7]},
    "with no columns": {"K": 0, "any_K": 0, "starts": [0, 0, 70]},
    "with one row": {"M": 1, "stride": 1 << 30, "any_stride": 1 << 30},
    "with negative strides": _RAGGED
    | {"stride": -144, "any_stride": -144, "shift": 1 << 16, "low": 70},
    "with strides of 0": _RAGGED | {"stride": 0, "any_stride": 0},
    "with odd or overlapping strides": _RAGGED | {"stride": 16, "any_stride": 131},
    "across 2^31": _RAGGED | {"shift": (1 << 31) - 4096, "lift": (1 << 31) // 144 - 30},
    "wrapping at the first live row": {"low": 16, "stride": 256, "lift": (1 << 23) - 16},
    "across 32 GiB": _RAGGED | {"shift": (1 << 34) - 4096, "lift": (1 << 34) // 144 - 30},
    "far back": _RAGGED | {"shift": -(1 << 35), "lift": -(1 << 28) - 30},
}
"""`K` and `stride` are multiples of 16 in all, so Triton is told so."""


def _argument(name, value):
    if isinstance(value, list):
        return Endless(np.array(value, np.int32))
    return (
        value if isinstance(value, Endless) else (np.int64 if name == "shift" else np.int32)(value)
    )


@cache
def launches_of(kernel):
    """Those that differ for this kernel, and in which it neither divides by 0 nor races."""
    names, distinct = kernel.arg_names[:-1], {}
    for title, changes in _LAUNCHES.items():
        distinct.setdefault(str([changes.get(name) for name in names]), (title, _CALM | changes))
    launches = []
    for title, values in distinct.values():
        with suppress(UnfitError):
            arguments = {name: _argument(name, values[name]) for name in names}
            launches.append(Launch.fit(title, kernel, (2,), arguments))
    return launches


def trial_of(name, chip, run):
    kernel, feature = SPELLINGS[name]
    pipeline = "pointers-to-descriptors," * (feature is STORES) + "warp-specialize"
    options = {"num_warps": 4, "num_stages": 3}
    return PointerTrial(kernel, launches_of(kernel), options, chip, run, "forced", pipeline)
