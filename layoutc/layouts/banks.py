"""What a copy between registers and shared memory costs: its instructions and bank conflicts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Literal

from layoutc.errors import LayoutError
from layoutc.layouts.linear import LinearLayout, Span, combine, log2, span_of
from layoutc.layouts.recipe import Bases
from layoutc.layouts.shared import address
from layoutc.target import NVIDIA_BANKS, VECTOR_BYTES, Banks

BANK_BITS = 32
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

    @classmethod
    def of(cls, layout: LinearLayout, bits: int, is_store: bool, banks: Banks) -> Threads:
        if layout.size("lane") > _MOST_LANES:
            raise LayoutError(f"no warp has {layout.size('lane')} lanes")
        return cls(tuple(filter(None, layout["register"])), layout["lane"], bits, is_store, banks)

    def pattern(self, lowest: tuple[int, ...], in_order: int | None = None) -> Pattern:
        """The instruction that Triton takes if these bases have the offsets 1, 2, 4 and so on."""
        if in_order:
            pairs = zip(lowest[: log2(in_order)], self.registers, strict=False)
            return self.vectors(len([*takewhile(lambda pair: pair[0] == pair[1], pairs)]))
        width = self.width(lowest)
        return self._matrices(lowest, width) or self._columns(lowest) or self.vectors(width)

    def width(self, lowest: Sequence[int]) -> int:
        """How many of the first of them are a thread's own."""
        return len([*takewhile(self.registers.__contains__, lowest)])

    def next_in_vector(self, lowest: tuple[int, ...]) -> tuple[int, ...]:
        """The bases that could follow these in a wider vector, or in the row of a matrix."""
        width = self.width(lowest)
        spare = tuple(basis for basis in self.registers if basis not in lowest)
        following = spare if width == len(lowest) else ()
        if self._has_matrices(width) and lowest[width:] == self.lanes[: len(lowest) - width]:
            following += self.lanes[len(lowest) - width : 2][:1]
        if self._can_transpose and lowest[:3] == self.lanes[2 : 2 + len(lowest)]:
            following += self.lanes[2 + len(lowest) :][:1] or spare
        if lowest == self._column_lanes[: len(lowest)]:
            following += self._column_lanes[len(lowest) :][:1]
        return following

    @property
    def _column_lanes(self) -> tuple[int, ...]:
        """Those that must lie along 8 bytes for `ds_read_b64_tr`; none where that is no choice."""
        if self.is_store or not self.banks.transposes_loads or self.bits not in (8, 16):
            return ()
        count = log2(64 // self.bits)
        return self.lanes[:count] if len(self.registers) >= count else ()

    def _columns(self, lowest: tuple[int, ...]) -> Pattern | None:
        """A read of 8 bytes, in which some lanes' addresses are those of other lanes' registers."""
        count = len(self._column_lanes)
        if not count or lowest[:count] != self._column_lanes:
            return None
        lanes = (*self.lanes[count:4], *self.registers[:count], *self.lanes[4:])
        swapped = (*self.lanes[:count], *self.registers[count:])
        plain = replace(self, registers=swapped, lanes=lanes).vectors(count)
        return replace(plain, instruction="transposed matrix")

    @property
    def _has_matrix_copies(self) -> bool:
        return self.banks.has_matrix_copies and (self.banks.stores_matrices or not self.is_store)

    def _has_matrices(self, width: int) -> bool:
        return self._has_matrix_copies and self.bits << width == BANK_BITS

    @property
    def _can_transpose(self) -> bool:
        widths = (8, 16) if self.banks.transposes_bytes else (16,)
        return self._has_matrix_copies and self.bits in widths

    def vectors(self, width: int) -> Pattern:
        size = max(1, (self.bits << width) // 8)
        group = self.banks.served_together(size, self.is_store)
        if size > 4 and self.banks.merges_pairs and not self.is_store and 0 in self.lanes[:2]:
            group = self.banks.served_together(size // 2, self.is_store)
        across = tuple(combine(self.lanes, lane) for lane in group)
        count = 1 << len(self.registers) - width
        return Pattern("vector", across, size, count, count * self.banks.lanes >> len(group))

    def _matrices(self, lowest: tuple[int, ...], width: int) -> Pattern | None:
        """A matrix is 8 rows of 16 bytes, and takes one pass."""
        if self.bits << len(lowest) != 8 * VECTOR_BYTES:
            return None
        words = (self.bits << len(self.registers)) // BANK_BITS
        sizes = min(4 * words, VECTOR_BYTES), max(1, words // 4), words
        if self._has_matrices(width) and lowest[width:] == self.lanes[:2]:
            return Pattern("matrix", self.lanes[2:], *sizes)
        if not self._can_transpose or lowest[:3] != self.lanes[2:]:
            return None
        spare = [basis for basis in self.registers if basis not in lowest]
        in_word = 2 if self.bits == 8 and not self.is_store else 1
        if len(spare) < in_word or not set(lowest[3:]) <= set(self.registers):
            return None
        return Pattern("transposed matrix", (*spare[:in_word], *self.lanes)[:3], *sizes)


def _offsets(registers: LinearLayout, shared: LinearLayout) -> LinearLayout:
    """With the offset of each basis of the register layout in its place."""
    route, block_bits = registers.compose(shared.invert()), len(shared["block"])
    columns = tuple(tuple(column >> block_bits for column in each) for each in route.columns)
    return LinearLayout(route.inputs, columns, ("offset",), (shared.size("offset"),))


def _whole_offsets(offsets: LinearLayout, most: int) -> tuple[int, ...]:
    """Those of 1, 2, 4 and so on below `most` that are one basis each, and part of no other."""
    columns, powers = offsets.all_columns, (1 << bit for bit in range(log2(most)))
    return tuple(takewhile(lambda bit: [c for c in columns if c & bit] == [bit], powers))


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
    lowest = _whole_offsets(offsets, _longest_vector(bits, padding))
    pattern = Threads.of(offsets, bits, is_store, banks).pattern(lowest, in_order)
    count = banks.store_count if is_store else banks.count
    return pattern.with_conflicts(_ways(pattern.across, bits, padding, count))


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
    offsets = _offsets(registers, shared)
    lowest = _whole_offsets(offsets, _longest_vector(bits, padding))
    width = Threads.of(offsets, bits, False, banks).width(lowest)
    group = banks.served_together((bits << width) // 8, is_store=False)
    across = [combine(offsets["lane"], lane) for lane in group]
    if padding:
        return _ways(across, bits, padding, banks.count) - 1
    return sum(offset * bits % (banks.count * BANK_BITS) == 0 for offset in span_of(across)) - 1
