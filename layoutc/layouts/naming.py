"""From a map back to a name: the simplest encoding that has a given layout."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import combinations_with_replacement, islice, permutations, product

from layoutc.errors import LayoutError
from layoutc.layouts.amd_names import amd_candidates
from layoutc.layouts.encoding import Encoding
from layoutc.layouts.linear import LinearLayout, Shape, dimension_names, log2
from layoutc.layouts.recipe import Bases
from layoutc.layouts.registers import (
    Blocked,
    DotOperand,
    Linear,
    NvidiaMma,
    RegisterEncoding,
    Slice,
)
from layoutc.layouts.shared import (
    SWIZZLES,
    AmdRotatingShared,
    NvmmaShared,
    SharedEncoding,
    SharedLinear,
    SwizzledShared,
)
from layoutc.target import WARP_SIZE, WAVE_SIZE, TritonVersion

_MOST_CANDIDATES = 20_000
_MOST_DIMENSIONS, _MOST_THREADS = 8, 1 << 12
_WIDTHS = 16, 8, 32, 64
_SHARED_INPUTS, _REGISTER_INPUTS = ("offset", "block"), ("register", "lane", "warp", "block")


def _has_layout(encoding: Encoding, layout: LinearLayout, version: TritonVersion) -> bool:
    try:
        return encoding.layout(layout.shape, version) == layout
    except LayoutError:
        return False


def _nvmma_candidates(layout: LinearLayout, element_bits: int) -> Iterator[NvmmaShared]:
    padded = 0 in layout["offset"]
    for swizzle in reversed(SWIZZLES[1:]):
        for transposed in False, True:
            yield NvmmaShared(swizzle, transposed, element_bits, padded, len(layout.shape))


def name_buffer(
    layout: LinearLayout, element_bits: int, alignment: int, version: TritonVersion
) -> SharedEncoding:
    """A swizzled `nvmma_shared` if one has this layout, else the bases spelled out."""
    if element_bits >= 8:
        for candidate in _nvmma_candidates(layout, element_bits):
            if candidate.alignment <= alignment and _has_layout(candidate, layout, version):
                return candidate
    return SharedLinear.of(layout, alignment)


def name_for_threads(layout: LinearLayout, version: TritonVersion) -> SharedEncoding:
    """For a buffer that neither TMA nor the tensor core uses, and that so needs little alignment."""
    named = (e for e in names_of(layout, None, version) if isinstance(e, SwizzledShared))
    return next(named, None) or SharedLinear.of(layout, 16)


def standard_form(layout: LinearLayout) -> LinearLayout:
    """The map as an encoding gives it. A product may lack inputs, or have `dim1` before `dim0`."""
    names = dimension_names(len(layout.shape))
    if sorted(layout.outputs) == sorted(names):
        layout = layout.transpose([layout.outputs.index(name) for name in names])
    for inputs in _SHARED_INPUTS, _REGISTER_INPUTS:
        if set(layout.inputs) <= set(inputs):
            return LinearLayout(inputs, tuple(layout[name] for name in inputs), names, layout.shape)
    return replace(layout, outputs=names)


def names_of(
    layout: LinearLayout, element_bits: int | None, version: TritonVersion
) -> list[Encoding]:
    """Encodings that have this map without listing its bases, the simplest first.

    Ops demand one kind of shared encoding or the other, so a buffer gets a name of each kind.
    """
    layout = standard_form(layout)
    if not 0 < len(layout.shape) <= _MOST_DIMENSIONS:
        return []
    if layout.inputs == _SHARED_INPUTS:
        found = _matches(_shared_candidates(layout, element_bits), layout, version, 2)
        return found or _matches(_swizzles(layout, AmdRotatingShared), layout, version, 1)
    if not 1 < layout.size("lane") * layout.size("warp") <= _MOST_THREADS:
        return []
    found = _matches(_with_slices(layout, _unsliced_candidates), layout, version, 1)
    if found or layout.size("lane") not in (WARP_SIZE, WAVE_SIZE):
        return found
    return _matches(_with_slices(layout, partial(_amd_candidates, version)), layout, version, 1)


def _matches(
    candidates: Iterator[Encoding], layout: LinearLayout, version: TritonVersion, wanted: int
) -> list[Encoding]:
    """The first of each kind that has the layout, for up to so many kinds."""
    found: dict[str, Encoding] = {}
    with suppress(LayoutError):  # Such as a cluster that no encoding has.
        for candidate in islice(candidates, _MOST_CANDIDATES):
            if candidate.kind not in found and _has_layout(candidate, layout, version):
                found[candidate.kind] = candidate
            if len(found) == wanted:
                break
    return list(found.values())


def spelled_out(layout: LinearLayout) -> Encoding:
    """The `linear` or `shared_linear` with these bases."""
    layout = standard_form(layout)
    if layout.inputs not in (_SHARED_INPUTS, _REGISTER_INPUTS):
        raise LayoutError(f"no encoding lists the bases of a map from {', '.join(layout.inputs)}")
    if not layout.is_surjective():
        raise LayoutError("no encoding has this map, as it leaves out some elements")
    return SharedLinear.of(layout, 16) if layout.inputs == _SHARED_INPUTS else Linear.of(layout)


def _cluster(layout: LinearLayout) -> Bases:
    """The `block` bases, in units of one block's tile."""
    bases = layout.bases["block"]
    tile = [min(filter(None, column), default=1) for column in zip(*bases, strict=True)]
    return tuple(tuple(c // size for c, size in zip(basis, tile, strict=True)) for basis in bases)


def _orders(bases: list[list[int]], rank: int) -> Iterator[Shape]:
    """First the order in which the bases reach the dimensions, then all others."""
    seen = [d for basis in bases for d in reversed(range(rank)) if basis[d]]
    yield tuple(dict.fromkeys([*seen, *reversed(range(rank))]))
    yield from permutations(reversed(range(rank))) if rank <= 4 else ()


def _powers(most: int) -> list[int]:
    return [1 << bit for bit in range(log2(most) + 1)]


def _shared_candidates(layout: LinearLayout, element_bits: int | None) -> Iterator[SharedEncoding]:
    shape, cluster = layout.shape, _cluster(layout)
    widths = [element_bits] if element_bits in _WIDTHS else _WIDTHS
    yield SwizzledShared(1, 1, 1, next(_orders(layout.bases["offset"], len(shape))), cluster)
    for bits in widths:
        yield from (replace(nvmma, cluster=cluster) for nvmma in _nvmma_candidates(layout, bits))
    for transposed in False, True:
        yield NvmmaShared(0, transposed, widths[0], False, len(shape), cluster)
    yield from _swizzles(layout, SwizzledShared)


def _swizzles(
    layout: LinearLayout, kind: type[SwizzledShared | AmdRotatingShared]
) -> Iterator[SharedEncoding]:
    shape, cluster = layout.shape, _cluster(layout)
    for order in _orders(layout.bases["offset"], len(shape)) if len(shape) > 1 else ():
        columns, rows = (_powers(shape[d]) for d in order[:2])
        for phases, period, vector in product(rows[1:], rows, columns):
            yield kind(vector, period, phases, order, cluster)


def _counts(bases: list[list[int]], rank: int) -> Iterator[Shape]:
    """How many threads or warps may lie along each dimension. A zero basis fits any."""
    bits = [sum(bool(basis[d]) for basis in bases) for d in range(rank)]
    copies = sum(not any(basis) for basis in bases)
    for extra in combinations_with_replacement(range(rank), copies):
        yield tuple(1 << bits[d] + extra.count(d) for d in range(rank))


def _with_slices(
    layout: LinearLayout, candidates: Callable[[LinearLayout], Iterator[RegisterEncoding]]
) -> Iterator[RegisterEncoding]:
    yield from candidates(layout)
    for axis in range(len(layout.shape) + 1):
        parent = layout.reshape((*layout.shape[:axis], 1, *layout.shape[axis:]))
        yield from (Slice(axis, encoding) for encoding in candidates(parent))


def _amd_candidates(version: TritonVersion, layout: LinearLayout) -> Iterator[RegisterEncoding]:
    warps = list(_counts(layout.bases["warp"], len(layout.shape)))
    return amd_candidates(layout, warps, _cluster(layout), version)


def _unsliced_candidates(layout: LinearLayout) -> Iterator[RegisterEncoding]:
    bases, shape, cluster = layout.bases, layout.shape, _cluster(layout)
    rank, spread = len(shape), bases["lane"] + bases["warp"]
    # A thread's own elements end where its neighbour's begin.
    own = tuple(min((b[d] for b in spread if b[d]), default=shape[d]) for d in range(rank))
    for order, threads, warps in product(
        _orders(spread, rank), _counts(bases["lane"], rank), _counts(bases["warp"], rank)
    ):
        alone = tuple(1 if threads[d] * warps[d] == 1 else own[d] for d in range(rank))
        yield from (Blocked(sizes, threads, warps, order, cluster) for sizes in {alone: 0, own: 0})
    for warps in _counts(bases["warp"], rank) if rank == 2 else ():
        # A tile that is wider than the tensor holds copies, so those come last.
        widths = sorted(_powers(256)[3:], key=lambda n: (n > shape[1], -n)) if warps[0] >= 4 else []
        wgmmas = [NvidiaMma(3, 0, warps, (16, n, 16), cluster) for n in widths]
        mma = NvidiaMma(2, 0, warps, (16, 8), cluster)
        yield from (*wgmmas, mma)
        operands = [(0, mma), (1, mma), *((0, parent) for parent in wgmmas[:1])]
        yield from (DotOperand(i, parent, w) for i, parent in operands for w in _powers(16))
