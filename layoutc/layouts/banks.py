"""What a copy between registers and shared memory costs: its instructions and bank conflicts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from layoutc.errors import LayoutError
from layoutc.layouts.linear import LinearLayout, Span, combine, log2, span_of
from layoutc.layouts.recipe import Bases
from layoutc.layouts.shared import address
from layoutc.target import NVIDIA_BANKS, VECTOR_BYTES, Banks

BANKS, BANK_BITS = 32, 32
_MOST_LANES = 64

Instruction = Literal["vector", "matrix", "transposed matrix"]


@dataclass(frozen=True)
class Access:
    """One warp's copy of all its registers."""

    instruction: Instruction
    vector_bytes: int
    """What one instruction moves for each thread."""
    ways: int
    """How many passes each group of lanes takes: 1 if there is no conflict."""
    instructions: int
    passes: int
    """Nsight Compute calls them wavefronts. Each takes the shared memory one cycle."""

    @property
    def wasted_passes(self) -> int:
        """Those that conflicts add, which is what the hardware's counter of conflicts counts."""
        return self.passes - self.passes // self.ways

    def __str__(self) -> str:
        unit = "vectors" if self.instruction == "vector" else f"{self.instruction} copies"
        conflicts = f"{self.ways}-way bank conflicts" if self.ways > 1 else "no bank conflicts"
        return f"{self.vector_bytes}-byte {unit} with {conflicts}"


@dataclass(frozen=True)
class Pattern:
    """What one instruction moves in one pass, in the bases of a register layout."""

    instruction: Instruction
    along: tuple[int, ...]
    """Those that must lie at the offsets 1, 2, 4 and so on."""
    across: tuple[int, ...]
    """Those that tell apart the vectors or rows of a pass."""
    vector_bytes: int
    instructions: int
    passes: int
    """Of all the instructions, without conflicts."""

    def with_conflicts(self, ways: int) -> Access:
        passes = self.passes * ways
        return Access(self.instruction, self.vector_bytes, ways, self.instructions, passes)


@dataclass(frozen=True)
class Threads:
    """The bases of a warp's registers and lanes, as elements or as offsets, and how it copies them."""

    registers: tuple[int, ...]
    """Without the zero ones: Triton copies each element of a thread once."""
    lanes: tuple[int, ...]
    bits: int
    is_store: bool
    banks: Banks

    def pattern(self, lowest: Sequence[int]) -> Pattern:
        """The instruction that Triton takes if these bases have the offsets 1, 2, 4 and so on."""
        width = 0
        while width < len(lowest) and lowest[width] in self.registers:
            width += 1
        return self._matrices(tuple(lowest), width) or self.vectors(tuple(lowest[:width]))

    def vectors(self, along: tuple[int, ...]) -> Pattern:
        size = max(1, (self.bits << len(along)) // 8)
        group = self.banks.served_together(size, self.is_store)
        if size > 4 and self.banks.merges_pairs and not self.is_store and 0 in self.lanes[:2]:
            group = self.banks.served_together(size // 2, self.is_store)
        across = tuple(combine(self.lanes, lane) for lane in group)
        count = 1 << len(self.registers) - len(along)
        return Pattern("vector", along, across, size, count, count * self.banks.lanes >> len(group))

    def _matrices(self, lowest: tuple[int, ...], width: int) -> Pattern | None:
        """A matrix is 8 rows of 16 bytes, and takes one pass."""
        if not self.banks.has_matrix_copies or self.bits << len(lowest) != 8 * VECTOR_BYTES:
            return None
        words = (self.bits << len(self.registers)) // BANK_BITS
        sizes = min(4 * words, VECTOR_BYTES), max(1, words // 4), words
        if self.bits << width == BANK_BITS and lowest[width:] == self.lanes[:2]:
            return Pattern("matrix", lowest, self.lanes[2:], *sizes)
        is_possible = self.bits == 16 or (self.bits == 8 and self.banks.transposes_bytes)
        if not is_possible or lowest[:3] != self.lanes[2:]:
            return None
        spare = [basis for basis in self.registers if basis not in lowest]
        in_word = 2 if self.bits == 8 and not self.is_store else 1
        if len(spare) < in_word or not set(lowest[3:]) <= set(self.registers):
            return None
        return Pattern("transposed matrix", lowest, (*spare[:in_word], *self.lanes)[:3], *sizes)


def _offsets(registers: LinearLayout, shared: LinearLayout) -> dict[str, list[int]]:
    """The offset of each basis of the register layout."""
    if registers.size("lane") > _MOST_LANES:
        raise LayoutError(f"no warp has {registers.size('lane')} lanes")
    route, block_bits = registers.compose(shared.invert()), len(shared["block"])
    return {name: [column >> block_bits for column in route[name]] for name in route.inputs}


def _whole_offsets(offsets: dict[str, list[int]], most: int) -> list[int]:
    """Those of 1, 2, 4 and so on below `most` that are one basis each, and part of no other."""
    columns = [offset for listed in offsets.values() for offset in listed]
    whole: list[int] = []
    while (bit := 1 << len(whole)) < most and [c for c in columns if c & bit] == [bit]:
        whole.append(bit)
    return whole


def _longest_vector(bits: int, padding: Bases) -> int:
    return min([8 * VECTOR_BYTES // bits, *(size for gap in padding for size in gap)])


def _ways(across: Sequence[int], bits: int, padding: Bases, banks: int) -> int:
    """The most words that one bank must give."""
    if padding:
        words = {address(offset, padding) * bits // BANK_BITS for offset in span_of(across)}
        return max(Counter(word % banks for word in words).values())
    apart = [offset * bits // BANK_BITS for offset in across]
    return 1 << Span(apart).dimension - Span(word % banks for word in apart).dimension


def access(
    registers: LinearLayout,
    shared: LinearLayout,
    bits: int,
    *,
    is_store: bool = False,
    padding: Bases = (),
    banks: Banks = NVIDIA_BANKS,
    in_order: int | None = None,
) -> Access:
    """What the hardware does for Triton's copy of elements so many bits wide.

    A copy from global memory takes a thread's registers `in_order`, at most so many at a time.
    """
    offsets = _offsets(registers, shared)
    own = tuple(filter(None, offsets["register"]))
    threads = Threads(own, tuple(offsets["lane"]), bits, is_store, banks)
    lowest = _whole_offsets(offsets, _longest_vector(bits, padding))
    if in_order is None:
        pattern = threads.pattern(lowest)
    else:
        pattern = threads.vectors(common_start(lowest[: log2(in_order)], own))
    return pattern.with_conflicts(_ways(pattern.across, bits, padding, banks.count))


def common_start(first: Sequence[int], second: Sequence[int]) -> tuple[int, ...]:
    length = 0
    while length < min(len(first), len(second)) and first[length] == second[length]:
        length += 1
    return tuple(first[:length])


def bank_conflicts(
    registers: LinearLayout,
    shared: LinearLayout,
    bits: int,
    padding: Bases = (),
    banks: Banks = NVIDIA_BANKS,
) -> int:
    """Triton's count for plain loads of elements so many bits wide; 0 means none.

    It knows no matrix copies, and misses lanes that meet in a bank at different bytes of the word.
    """
    offsets, width = _offsets(registers, shared), 0
    for bit in _whole_offsets(offsets, _longest_vector(bits, padding)):
        if bit not in offsets["register"]:
            break
        width += 1
    group = banks.served_together((bits << width) // 8, is_store=False)
    across = [combine(offsets["lane"], lane) for lane in group]
    if padding:
        return _ways(across, bits, padding, banks.count) - 1
    return sum(offset * bits % (banks.count * BANK_BITS) == 0 for offset in span_of(across)) - 1


def fewest_conflicts(
    registers: LinearLayout, shared: LinearLayout, bits: int, padding: Bases = ()
) -> int:
    return access(registers, shared, bits, padding=padding).ways - 1
