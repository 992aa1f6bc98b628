"""Chips and Triton versions, as plain values."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import NamedTuple

from layoutc.errors import UsageError

__all__ = ["Target", "TritonVersion"]

WARP_SIZE = 32
WAVE_SIZE = 64
"""The lanes of a warp on AMD's CDNA chips."""
WARP_GROUP = 4
WGMMA_ROWS = 64
MOST_MMA_COLUMNS = 256
LEAST_COPY_BYTES = 4
"""What one `cp.async` can move."""
VECTOR_BYTES = 16
"""The most that one thread's load, store or `cp.async` moves."""
TMA_UNIT = 16
"""The bytes of which TMA's addresses, strides and rows are multiples."""
TMA_STRIDE_LIMIT = 1 << 40
TMA_BUFFER_ALIGNMENT = 128
DESCRIPTOR_BYTES = 128
"""A tensor map, which is also aligned to that."""
SWIZZLE_PERIOD = 1024
"""The bytes after which every swizzle pattern of TMA and the tensor core repeats."""
INSTRUCTIONS = {
    "math.exp": 2,
    "arith.divf": 8,
    "tt.precise_divf": 10,
    **dict.fromkeys(("math.log", "math.log2", "math.erf", "math.sin", "math.cos"), 25),
    "tt.extern_elementwise": 40,
}
"""Roughly, for one element, where an op is more than one. The last is any function of libdevice."""
SPECIAL_FUNCTIONS = frozenset(
    "math.exp math.exp2 math.log math.log2 math.rsqrt math.sqrt arith.divf tt.extern_elementwise".split()
)
"""The ops that take the special-function unit, about once for each element."""
FIRST_WITH_TMA = 90
"""A compute capability."""
WITH_TENSOR_MEMORY = range(100, 120)
"""The compute capabilities that have it, also those that layoutc does not specialize for."""
USUAL_MULTIPROCESSORS = 132
"""An H100's or H200's, for when the GPU is not known."""


class TritonVersion(NamedTuple):
    major: int
    minor: int

    @classmethod
    def parse(cls, text: str | TritonVersion) -> TritonVersion:
        """Reads `3.6`, `3.9.0` or `3.9.0+git...`."""
        if isinstance(text, TritonVersion):
            return text
        match = re.fullmatch(r"(\d{1,3})\.(\d{1,3})(?:[.+].*)?", str(text))
        if not match or (int(match[1]), int(match[2])) < TRITON_3_6:
            raise UsageError(f"unsupported Triton version '{text}': expected 3.6 or later")
        return cls(int(match[1]), int(match[2]))

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}"


TRITON_3_6 = TritonVersion(3, 6)
TRITON_3_8 = TritonVersion(3, 8)
TRITON_3_9 = TritonVersion(3, 9)
DEFAULT_VERSION = TRITON_3_9


@dataclass(frozen=True)
class Target:
    """What one thread block may use on a chip, and what a multiprocessor has for all its blocks.

    All are nominal figures. The multiprocessor's shared memory and the step of registers are those in
    CUDA's occupancy calculator, `cuda_occupancy.h`.
    """

    capability: int
    tensor_memory_columns: int
    shared_bytes: int = 232_448
    registers: int = 65_536
    warps: int = 32
    multiprocessor_shared_bytes: int = 233_472
    driver_shared_bytes: int = 1024
    """What the driver adds to each block's shared memory."""
    multiprocessor_warps: int = 64
    thread_registers: int = 256
    fewest_registers: int = 24
    """The least that `setmaxnreg` can leave a thread."""
    register_step: int = 8
    """A thread's registers come in multiples of this."""
    exponentials_per_cycle: int = 16
    """Of one multiprocessor, as is the next."""
    wgmma_bits_per_cycle: int = 2048 * 16
    """Products times the bits of a factor: 2,048 of halves, or twice as many of bytes."""
    shared_bytes_per_cycle: int = 128
    copied_bytes_per_cycle: int = 64
    """From the L2 cache into one multiprocessor."""
    issue_interval: int = 2
    """The cycles that an instruction takes a warp which has its scheduler to itself. This figure and
    the latencies below are rough ones, which the scheduler needs only to rank schedules."""
    mma_latency: int = 64
    """What an MMA takes on top of its time on the tensor core."""
    shared_latency: int = 30
    global_latency: int = 600
    synchronization_cycles: int = 20
    """For a wait on a barrier that is already open, an arrival, a fence, or the issue of an MMA."""

    @property
    def has_tensor_memory(self) -> bool:
        """Whether MMAs run from a queue into tensor memory (`tcgen05`), not into registers."""
        return self.tensor_memory_columns > 0

    def __str__(self) -> str:
        return f"sm_{self.capability}"


TARGETS = {
    90: Target(90, tensor_memory_columns=0),
    100: Target(100, tensor_memory_columns=512, wgmma_bits_per_cycle=4096 * 16),
    103: Target(
        103, tensor_memory_columns=512, exponentials_per_cycle=32, wgmma_bits_per_cycle=4096 * 16
    ),
}


@dataclass(frozen=True)
class Banks:
    """How a chip's shared memory serves one warp's access: in passes, each for a group of lanes.

    A group is given by a basis of lane numbers: (1, 2, 4) is lanes 0 to 7, then 8 to 15, and so on.
    A pass takes one word of 4 bytes from each bank.
    """

    count: int = 32
    lanes: int = WARP_SIZE
    load_groups: tuple[tuple[int, ...], ...] = ((1, 2, 4, 8, 16), (1, 2, 4, 8), (1, 2, 4))
    """For vectors of up to 4 bytes, of 8 and of 16, as is the next."""
    store_groups: tuple[tuple[int, ...], ...] = load_groups
    merges_pairs: bool = True
    """Whether a wide load serves two groups at once if lanes 1 or 2 apart read the same address."""
    has_matrix_copies: bool = True
    """`ldmatrix`, which came with sm_75, and `stmatrix`."""
    stores_matrices: bool = True
    """`stmatrix` came with sm_90."""
    transposes_bytes: bool = False
    """Whether their transposing forms take 8-bit elements too."""
    transposes_loads: bool = False
    """`ds_read_b64_tr`: 16 lanes read 8 bytes each, and trade them so that each gets a column."""
    store_count: int = 32
    """The banks that a store tells apart, which may be fewer than `count`."""

    def served_together(self, vector_bytes: int, is_store: bool) -> tuple[int, ...]:
        groups = self.store_groups if is_store else self.load_groups
        return groups[max(0, vector_bytes.bit_length() - 3)]


NVIDIA_BANKS = Banks()


@dataclass(frozen=True)
class AmdChip:
    """What one workgroup may use. layoutc checks kernels for these chips, and specializes none.

    The sizes are those of ROCm's "AMD GPU specifications". docs/amd.md has each figure's source.
    """

    name: str
    shared_bytes: int
    banks: Banks
    warps: int = 16

    def __str__(self) -> str:
        return self.name


_CDNA3_BANKS = Banks(
    lanes=WAVE_SIZE,
    load_groups=((1, 2, 4, 8, 16), (1, 2, 4, 8), (1, 2, 20)),
    merges_pairs=False,
    has_matrix_copies=False,
)
_CDNA4_BANKS = replace(
    _CDNA3_BANKS,
    count=64,
    transposes_loads=True,
    load_groups=((1, 2, 4, 8, 16, 32), (1, 2, 4, 8, 16), (1, 2, 12, 20)),
)
AMD_CHIPS = {
    "gfx942": AmdChip("gfx942", 64 << 10, _CDNA3_BANKS),
    "gfx950": AmdChip("gfx950", 160 << 10, _CDNA4_BANKS),
}


def amd_chip_of(name: str | None) -> AmdChip | None:
    """The chip in `gfx942`, `hip:gfx942` or `hip:gfx942:xnack-`, if layoutc knows it."""
    match = re.fullmatch(r"(?:hip:)?(gfx\w+)(?::[a-z]+[+-]?)*", name or "")
    return AMD_CHIPS.get(match[1]) if match else None


def banks_of(target_name: str | None) -> Banks | None:
    """None for a chip that layoutc does not know. A module without a target is taken for NVIDIA's."""
    if chip := amd_chip_of(target_name):
        return chip.banks
    capability = capability_of(target_name or "sm_90")
    if capability is None:
        return None
    return Banks(
        has_matrix_copies=capability >= 75,
        stores_matrices=capability >= 90,
        transposes_bytes=capability >= 100,
    )


def capability_of(name: str) -> int | None:
    """The compute capability in `sm_90`, `sm_100a` or `cuda:100`."""
    match = re.fullmatch(r"(?:sm_?|cuda:)(\d{2,3})a?", name)
    return int(match[1]) if match else None
