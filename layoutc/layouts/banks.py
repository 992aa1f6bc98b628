"""Bank conflicts: how often a warp's access to shared memory has to be repeated."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from layoutc.errors import LayoutError
from layoutc.layouts.linear import LinearLayout, combine, log2
from layoutc.layouts.recipe import Bases
from layoutc.layouts.shared import address
from layoutc.target import VECTOR_BYTES

BANKS, BANK_BITS = 32, 32
_MOST_LANES = 64


def _offsets(registers: LinearLayout, shared: LinearLayout) -> dict[str, list[int]]:
    """The offset of each basis of the register layout."""
    if registers.size("lane") > _MOST_LANES:
        raise LayoutError(f"no warp has {registers.size('lane')} lanes")
    route, block_bits = registers.compose(shared.invert()), len(shared["block"])
    return {name: [column >> block_bits for column in route[name]] for name in route.inputs}


def _span(columns: Sequence[int]) -> set[int]:
    return {combine(columns, bits) for bits in range(1 << len(columns))}


def _lanes_served_together(offsets: dict[str, list[int]], bits: int, most: int) -> list[int]:
    """The wider each thread's vector, the fewer lanes one pass serves."""
    width = 1
    while 2 * width <= most and width in offsets["register"]:
        if sum(bool(offset & width) for listed in offsets.values() for offset in listed) > 1:
            break
        width *= 2
    passes = max(1, width * bits // BANK_BITS)
    return offsets["lane"][: max(0, len(offsets["lane"]) - log2(passes))]


def _repeats(lanes: Sequence[int], bits: int, padding: Bases) -> int:
    words = {address(offset, padding) * bits // BANK_BITS for offset in _span(lanes)}
    return max(Counter(word % BANKS for word in words).values()) - 1


def bank_conflicts(
    registers: LinearLayout, shared: LinearLayout, bits: int, padding: Bases = ()
) -> int:
    """Triton's count for plain loads and stores of elements so many bits wide; 0 means none."""
    most = min([8 * VECTOR_BYTES // bits, *(size for gap in padding for size in gap)])
    lanes = _lanes_served_together(_offsets(registers, shared), bits, most)
    if padding:
        return _repeats(lanes, bits, padding)
    return sum(offset * bits % (BANKS * BANK_BITS) == 0 for offset in _span(lanes)) - 1


def fewest_conflicts(
    registers: LinearLayout, shared: LinearLayout, bits: int, padding: Bases = ()
) -> int:
    """The same, or less where a transposing `ldmatrix` or `stmatrix` does better."""
    plain, offsets = bank_conflicts(registers, shared, bits, padding), _offsets(registers, shared)
    pairs = max(1, 16 // bits)
    if bits > 16 or offsets["lane"][2:] != [pairs, 2 * pairs, 4 * pairs]:
        return plain
    rows = ([*offsets["lane"][:2], offset] for offset in offsets["register"] if offset >= 8 * pairs)
    return min([plain, *(_repeats(three, bits, padding) for three in rows)])
