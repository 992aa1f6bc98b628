"""The scratch buffer through which Triton moves a tensor from one register layout to another.

Each bit of an element's index gets one of three places in its offset. The lowest lie along one
*vector*, the next choose the *bank*, and the rest the *row* of the banks. Lanes that are served together
must not differ in the row alone. So a row's basis is a bit that tells apart neither the lanes of a store
nor those of a load, or else one of each, XORed.

A row's basis that is a register's in both layouts need not be in memory. It counts *rounds*, which
use the buffer in turn.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, product, zip_longest

from layoutc.layouts.banks import BANK_BITS
from layoutc.layouts.linear import LinearLayout, Span, combine, log2, span_of
from layoutc.target import NVIDIA_BANKS, TRITON_3_8, TRITON_3_9, VECTOR_BYTES, Banks, TritonVersion

_GROUP_BITS = 3
"""One pass serves eight vectors of 16 bytes."""
_MATRIX_BITS = 2
"""One `ldmatrix` or `stmatrix` takes up to four matrices."""


@dataclass(frozen=True)
class _Instruction:
    along: tuple[int, ...]
    """The lane bits that lie along 16 bytes, above those of registers."""
    across: tuple[int, ...]
    """Those that tell apart the vectors of one pass."""
    element_bits: tuple[int, ...]


_PLAIN = _Instruction((), (0, 1, 2), (8, 16, 32, 64))
_MATRIX = _Instruction((0, 1), (2, 3, 4), (8, 16, 32))
_TRANSPOSED = _Instruction((2, 3, 4), (0, 1), (16,))


@dataclass(frozen=True)
class Staging:
    offsets: tuple[int, ...]
    """The bases of one CTA's buffer."""
    rounds: tuple[int, ...]
    stores_matrices: bool = False
    loads_matrices: bool = False


@dataclass(frozen=True)
class _Problem:
    source: LinearLayout
    result: LinearLayout
    bits: int
    banks: Banks
    remote: tuple[int, ...]
    """The bases that choose a CTA's buffer, and so take no room in it."""

    @property
    def common(self) -> list[int]:
        return _among(self.source["register"], self.result["register"])

    @property
    def local(self) -> list[int]:
        """The index bits that one CTA's buffer must tell apart."""
        return _without(self.source.index_bits, self.remote)

    def bases_in(self, width: int) -> int:
        """How many lie along so many bits of memory."""
        return log2(max(1, width // self.bits))


def staging(
    source: LinearLayout, result: LinearLayout, bits: int, version: TritonVersion, banks: Banks
) -> Staging:
    """Neither layout has a zero `register` basis, or a basis of several bits."""
    remote = source["block"] if version >= TRITON_3_8 else ()
    problem = _Problem(source, result, bits, _as_triton_sees(banks, version), remote)
    candidates = list(_with_full_vectors(problem)) if banks.has_matrix_copies else []
    if candidates:
        return min(candidates, key=lambda each: (each[0], -len(each[1].rounds)))[1]
    may_widen = version < TRITON_3_9 or banks.count == NVIDIA_BANKS.count
    return _with_vectors(problem, may_widen)


def _as_triton_sees(banks: Banks, version: TritonVersion) -> Banks:
    """It takes neighbouring lanes to be served together, but for AMD's loads of 16 bytes.

    Before 3.8, it takes every chip for NVIDIA's with more lanes.
    """
    at_once = banks.count if version >= TRITON_3_8 else banks.lanes
    groups = tuple(tuple(1 << bit for bit in range(log2(at_once // words))) for words in (1, 2, 4))
    if version < TRITON_3_8:
        return replace(banks, count=NVIDIA_BANKS.count, store_groups=groups, load_groups=groups)
    widest = banks.served_together(VECTOR_BYTES, is_store=False)
    if version < TRITON_3_9:  # It cannot yet name a lane by several bits.
        widest = tuple(1 << log2(lane) for lane in widest)
    return replace(banks, store_groups=groups, load_groups=(*groups[:-1], widest))


def _among(bases: Iterable[int], others: Sequence[int]) -> list[int]:
    return [basis for basis in bases if basis and basis in others]


def _without(bases: Iterable[int], others: Sequence[int]) -> list[int]:
    return [basis for basis in bases if basis and basis not in others]


def _with_full_vectors(problem: _Problem) -> Iterator[tuple[int, Staging]]:
    """For each store and load that agree on 16 bytes: their conflicts, and the buffer."""
    source, result = problem.source, problem.result
    usable = [each for each in (_PLAIN, _MATRIX, _TRANSPOSED) if problem.bits in each.element_bits]
    stores = usable if problem.banks.stores_matrices else [_PLAIN]
    loads = usable if source["block"] == result["block"] else [_PLAIN]
    for store, load in product(stores, loads):
        vector = _full_vector(problem, store, load)
        if vector is None:
            continue
        groups = _group(source, store, vector), _group(result, load, vector)
        if min(map(len, groups)) < _GROUP_BITS:
            continue
        banks, rows = _banks_and_rows(problem, vector, *groups)
        rounds = _among(rows, problem.common)
        if store is not _PLAIN and load is not _PLAIN:
            rounds = rounds[_MATRIX_BITS:]
        offsets = (*vector, *banks, *_without(rows, rounds))
        conflicts = sum(_ways(rows, group) for group in groups)
        yield conflicts, Staging(offsets, tuple(rounds), store is not _PLAIN, load is not _PLAIN)


def _full_vector(problem: _Problem, store: _Instruction, load: _Instruction) -> list[int] | None:
    """What one side spreads over lanes, the other must hold in registers, or in the same lanes."""
    sides = (problem.source, store), (problem.result, load)
    (holder, few), (spreader, many) = sorted(sides, key=lambda side: len(side[1].along))
    spread = [spreader["lane"][bit] for bit in many.along]
    held = [holder["lane"][bit] for bit in few.along]
    gathered = len(spread) - len(held)
    in_registers = problem.bases_in(8 * VECTOR_BYTES) - len(spread)
    common = _among(holder["register"], spreader["register"])
    if len(common) < in_registers or 0 in spread or spread[gathered:] != held:
        return None
    if _without(spread[:gathered], holder["register"]):
        return None
    return common[:in_registers] + spread


def _group(layout: LinearLayout, instruction: _Instruction, vector: list[int]) -> list[int]:
    lanes = [layout["lane"][bit] for bit in instruction.across]
    return [*lanes, *_without(layout["register"], vector)][:_GROUP_BITS]


def _ways(rows: Sequence[int], group: Sequence[int]) -> int:
    return 1 << len(rows) + Span(group).dimension - Span([*rows, *group]).dimension


def _banks_and_rows(
    problem: _Problem, vector: list[int], storing: Sequence[int], loading: Sequence[int]
) -> tuple[list[int], list[int]]:
    """`storing` and `loading` tell apart the lanes that are served together."""
    free = _without(problem.local, vector)
    wanted = max(0, len(problem.local) - problem.bases_in(problem.banks.count * BANK_BITS))
    storing, loading = ([basis & sum(free) for basis in group] for group in (storing, loading))
    rows = _completion(free, [*storing, *loading])
    only_storing, only_loading = _beyond(storing, loading), _beyond(loading, storing)
    fewer, more = sorted([only_storing, only_loading], key=len)
    unpaired = min(max(0, wanted - len(rows) - len(fewer)), len(fewer))
    rows += [first ^ second for first, second in zip(fewer, more, strict=False)][unpaired:]
    rows = [*rows, *fewer[:unpaired], *more[:unpaired]][:wanted]
    return _completion(free, rows), rows


def _completion(bits: Sequence[int], bases: Iterable[int]) -> list[int]:
    """Those of the bits that `bases` do not span, where each basis stands for its lowest bit."""
    pivots: dict[int, int] = {}
    for basis in bases:
        while basis & -basis in pivots:
            basis ^= pivots[basis & -basis]
        if basis:
            pivots[basis & -basis] = basis
    return _without(bits, list(pivots))


def _beyond(bases: Sequence[int], others: Sequence[int]) -> list[int]:
    """A basis of what `bases` span and `others` do not, free of the lowest bits of what both span."""
    own = span_of(bases)
    lowest = sum({vector & -vector for vector in own & span_of(others)})
    apart = sorted(vector for vector in own if not vector & lowest)
    return [apart[1 << bit] for bit in range(log2(len(apart)))]


def _with_vectors(problem: _Problem, may_widen: bool) -> Staging:
    """For plain stores and loads, whose vector is what both layouts have in registers."""
    source, result = problem.source, problem.result
    vector, favoured = problem.common[: problem.bases_in(8 * VECTOR_BYTES)], None
    if len(vector) < problem.bases_in(BANK_BITS):
        vector, favoured = _filled_word(problem, vector)
    size = (problem.bits << len(vector)) // 8
    groups = (
        [combine(layout["lane"], lane) for lane in problem.banks.served_together(size, is_store)]
        for layout, is_store in ((source, True), (result, False))
    )
    banks, rows = _banks_and_rows(problem, vector, *groups)
    if size < VECTOR_BYTES and may_widen:
        # One side's vector can grow, if its registers take the lowest banks.
        favoured = favoured or max(result, source, key=lambda s: len(_among(banks, s["register"])))
        banks = _among(banks, favoured["register"]) + _without(banks, favoured["register"])
    rounds = _among(rows, problem.common)
    return Staging((*vector, *banks, *_without(rows, rounds)), tuple(rounds))


def _filled_word(problem: _Problem, vector: list[int]) -> tuple[list[int], LinearLayout]:
    """Fills a bank's word with bits of warps, which cannot conflict. Also says whose vector grows."""
    source, result = problem.source, problem.result
    stored = _among(_without(source["register"], vector), result["warp"])
    loaded = _among(_without(result["register"], vector), source["warp"])
    favours_store = (len(stored), -min(stored, default=0)) > (len(loaded), -min(loaded, default=0))
    warps = ([*filter(None, layout["warp"])] for layout in (source, result))
    in_turn = chain.from_iterable(zip_longest(*warps, fillvalue=0))
    fillers = [
        *(stored if favours_store else loaded),
        *_among(source["warp"], result["warp"]),
        *_without(in_turn, problem.remote),
    ]
    word = list(dict.fromkeys([*vector, *fillers]))[: problem.bases_in(BANK_BITS)]
    return word, source if favours_store else result
