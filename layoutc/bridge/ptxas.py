"""Writes PTX in a way that the `ptxas` of CUDA 12.8, in Triton 3.6 and 3.7, cannot get wrong.

A `wgmma` descriptor is a buffer's address plus a 64-bit constant. Where two dots add constants to
one address, that `ptxas` derives the second dot's descriptors from the first's, even if the first
does not always run: it may stand in a branch, or in a loop that makes no trip. The optimization
knows only 64-bit sums, and no carry ever leaves a descriptor's low word. So

    add.s64 %descriptor, %address, 0x4000004000000002;

becomes a 32-bit sum, packed with the constant high word. Any address can set the fault off, since
two buffers may come to lie at the same one. That is why it is mended here, and not in the TTGIR.
"""

from __future__ import annotations

import re

_LAST_FAULTY_ISA = 8, 7
"""Triton writes the version of PTX that came with its `ptxas`."""
_ISA = re.compile(r"^\.version (\d+)\.(\d+)", re.MULTILINE)
_DOT = re.compile(r"^\s*wgmma\.mma_async[^;]*;", re.MULTILINE)
_WIDENED = re.compile(r"^\s*cvt\.u64\.u32\s+(%rd\d+),", re.MULTILINE)
_SUM = re.compile(r"add\.s64\s+(%rd\d+), (%rd\d+), (-?\d+);")


def avoid_ptxas_faults(ptx: str) -> str:
    isa = _ISA.search(ptx)
    if isa and (int(isa[1]), int(isa[2])) > _LAST_FAULTY_ISA:
        return ptx
    descriptors = {name for dot in _DOT.findall(ptx) for name in re.findall(r"%rd\d+", dot)}
    addresses = set(_WIDENED.findall(ptx))

    def in_two_words(match: re.Match[str]) -> str:
        descriptor, address, constant = match.groups()
        if descriptor not in descriptors or address not in addresses:
            return match[0]
        high, low = divmod(int(constant) % (1 << 64), 1 << 32)
        return (
            f"{{ .reg .b32 low; cvt.u32.u64 low, {address}; add.u32 low, low, {low}; "
            f"mov.b64 {descriptor}, {{low, {high}}}; }}"
        )

    return _SUM.sub(in_two_words, ptx)
