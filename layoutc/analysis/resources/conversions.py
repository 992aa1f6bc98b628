"""The shared memory through which Triton moves a tensor from one layout to another.

An index bit that is a register bit in both layouts need not pass through memory: Triton converts in
rounds, one for each value of such bits. It spends some of them on making its accesses 16 bytes wide,
and how many depends on the instructions that the two layouts admit.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import product

from layoutc.layouts import LinearLayout
from layoutc.layouts.linear import is_power_of_two, log2
from layoutc.target import VECTOR_BYTES

_BANK_ROW_BITS = 1024
_ROWS_AT_ONCE = 3
"""Eight vectors, told apart by this many bits, are moved at a time."""
_MATRICES_AT_ONCE = 2
"""`ldmatrix.x4` and `stmatrix.x4` take this many more register bits."""


@dataclass(frozen=True)
class _Instruction:
    along: tuple[int, ...]
    """The lane bits that lie along one vector."""
    across: tuple[int, ...]
    """Those that choose among the vectors moved at a time."""
    element_bits: tuple[int, ...]


_INSTRUCTIONS = (
    _Instruction((), (0, 1, 2), (8, 16, 32, 64)),  # ld.shared and st.shared
    _Instruction((0, 1), (2, 3, 4), (8, 16, 32)),  # ldmatrix and stmatrix
    _Instruction((2, 3, 4), (0, 1), (16,)),  # the same, with .trans
)


@dataclass(frozen=True)
class _Side:
    registers: list[int]
    lanes: tuple[int, ...]

    def along(self, instruction: _Instruction) -> list[int]:
        return [self.lanes[bit] for bit in instruction.along]

    def across(self, instruction: _Instruction, vector: list[int]) -> list[int]:
        spare = [bit for bit in self.registers if bit not in vector]
        return [*(self.lanes[bit] for bit in instruction.across), *spare][:_ROWS_AT_ONCE]


@lru_cache(maxsize=1024)
def conversion_bytes(source: LinearLayout, result: LinearLayout, element_bits: int) -> int:
    if source["lane"] == result["lane"] and source["warp"] == result["warp"]:
        return 0
    bits, index_bits = max(element_bits, 8), sum(map(log2, source.shape))
    columns = filter(None, source.all_columns + result.all_columns)
    if not all(map(is_power_of_two, columns)):
        return bits // 8 << index_bits
    sides = [_Side([*filter(None, side["register"])], side["lane"]) for side in (source, result)]
    common = [bit for bit in sides[0].registers if bit in sides[1].registers]

    def round_bits(in_one_access: list[int]) -> int:
        """Only bits beyond one row of the banks can count rounds."""
        free = [1 << bit for bit in range(index_bits) if 1 << bit not in in_one_access]
        beyond_row = free[: max(index_bits - log2(_BANK_ROW_BITS // bits), 0)]
        return len(set(common).intersection(beyond_row))

    choices = [
        max(round_bits(used) - kept, 0) for used, kept in _wide_accesses(sides, common, bits)
    ]
    narrow = [*common[: log2(8 * VECTOR_BYTES // bits)], *source["lane"], *result["lane"]]
    return bits // 8 << (index_bits - max(choices, default=round_bits(narrow)))


def _wide_accesses(
    sides: list[_Side], common: list[int], bits: int
) -> Iterator[tuple[list[int], int]]:
    """For each store and load that agree on a whole vector: the index bits of one access, and how
    many more register bits they keep together."""
    usable = [each for each in _INSTRUCTIONS if bits in each.element_bits]
    for instructions in product(usable, usable):
        ends = sorted(zip(sides, instructions, strict=True), key=lambda end: len(end[1].along))
        (holder, by_registers), (spreader, by_lanes) = ends
        spread, held = spreader.along(by_lanes), holder.along(by_registers)
        in_registers = log2(8 * VECTOR_BYTES // bits) - len(spread)
        gathered = len(spread) - len(held)
        if len(common) < in_registers or 0 in spread or spread[gathered:] != held:
            continue
        if not set(spread[:gathered]) <= set(holder.registers):
            continue
        vector = common[:in_registers] + spread
        rows = [side.across(instruction, vector) for side, instruction in ends]
        if all(len(row) == _ROWS_AT_ONCE for row in rows):
            yield vector + rows[0] + rows[1], _MATRICES_AT_ONCE if held else 0
