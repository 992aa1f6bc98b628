"""Constructs the shared layout that suits the copies to and from a buffer best.

An element's offset is a linear function of its index, so each bit of the offset is the parity of
some bits of the index: a *mask*. The layout is built from the lowest bit of the offset upwards.

- The first 16 bytes decide which instructions the copies get. Each bit there must be one bit of the
  index. Only a few choices differ in effect, and all of those are priced.
- The other bits of a row of banks decide the conflicts. The lanes of one pass span a subspace, and
  have no conflict if the masks together vanish nowhere on it. So each mask is chosen to halve what is
  left of every such subspace. For two, one always exists: a bit that halves both, or else the XOR of a
  bit for each. That XOR is the swizzle.
- The remaining bits number the rows, and cost nothing.

No bit of the index is in two masks, so that `is_simple` holds.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import chain, combinations, takewhile
from operator import or_

from layoutc.errors import LayoutError
from layoutc.layouts.banks import BANK_BITS, Pattern, Threads
from layoutc.layouts.copies import Copy, Cost, cost_of
from layoutc.layouts.linear import LinearLayout, Span, combine, is_power_of_two, log2, unpack
from layoutc.target import NVIDIA_BANKS, VECTOR_BYTES, Banks

_MOST_BUILT = 8
"""With three copies or more, a choice of vectors may have more conflicts than it promised."""

Vector = tuple[int, ...]
"""The bits of the index that lie at the offsets 1, 2, 4 and so on."""


def synthesize(
    writers: Sequence[LinearLayout],
    readers: Sequence[LinearLayout],
    bits: int,
    *,
    banks: Banks = NVIDIA_BANKS,
) -> LinearLayout:
    """The layout with the fewest conflicts; of those, with the fewest passes and instructions."""
    copies = [Copy(each, True) for each in writers] + [Copy(each, False) for each in readers]
    if not copies:
        raise LayoutError("a swizzle is made for at least one writer or reader")
    return best_layout(copies, bits, banks, block=copies[0].registers["block"])


def best_layout(
    copies: Sequence[Copy], bits: int, banks: Banks, block: Sequence[int] = (), apart: int = 0
) -> LinearLayout:
    """`block` is the result's own. The bits in `apart` tell slices apart, and get offsets of one bit."""
    problem = _Problem(copies, max(bits, 8), banks, tuple(block), apart)
    ranked = sorted(problem.vectors(), key=lambda pair: pair[0])
    best: tuple[Cost, LinearLayout] | None = None
    for bound, vector in ranked[:_MOST_BUILT]:
        if best and best[0] <= bound:
            break
        layout = problem.layout(vector)
        cost = problem.cost(layout)
        if not best or cost < best[0]:
            best = cost, layout
    assert best is not None
    return best[1]


def reswizzled(
    layout: LinearLayout, copies: Sequence[Copy], bits: int, banks: Banks, apart: int = 0
) -> LinearLayout:
    """The best of those in which each row of the banks holds what it does now, in some XORed order."""
    problem = _Problem(copies, max(bits, 8), banks, layout["block"], apart)
    row, rows = layout["offset"][: problem.row], layout["offset"][problem.row :]
    whole = tuple(takewhile(is_power_of_two, row[: log2(8 * VECTOR_BYTES // problem.bits)]))
    least = max(log2(copy.in_order or 1) for copy in copies)
    candidates = []
    for length in range(len(whole), least - 1, -1):
        free = problem.layout(whole[:length], row)["offset"][problem.row :]
        span = Span((*free, *row))
        if span.dimension == len(layout["offset"]):
            swizzled = (combine(free, span.solve(basis) or 0) for basis in rows)
            candidates.append(layout.replacing(offset=(*row, *swizzled)))
    cuts = [bit for bit in layout.index_bits if bit & apart]
    legal = (c for c in candidates if is_simple(c) and all(map(is_power_of_two, _offsets(c, cuts))))
    return min([layout, *legal], key=problem.cost)


def is_simple(shared: LinearLayout) -> bool:
    """Whether the offset of each bit of the index is one bit, or one of its own and one more.

    Triton before 3.9 adds some of the offsets of a thread's registers, where it should XOR them. For
    some register layouts that is wrong with any other shared layout, and for none with these.
    """
    offsets = [offset for offset in _offsets(shared, shared.index_bits) if offset]
    shared_bits = reduce(or_, (a & b for a, b in combinations(offsets, 2)), 0)
    return all(is_power_of_two(o) or (o.bit_count() == 2 and o & ~shared_bits) for o in offsets)


def _offsets(shared: LinearLayout, bits: Sequence[int]) -> list[int]:
    span = Span(shared["offset"])
    return [span.solve(bit) or 0 for bit in bits]


@dataclass(frozen=True)
class _Problem:
    copies: Sequence[Copy]
    bits: int
    banks: Banks
    block: tuple[int, ...]
    apart: int

    @cached_property
    def _threads(self) -> list[Threads]:
        return [Threads.of(c.registers, self.bits, c.is_store, self.banks) for c in self.copies]

    @cached_property
    def _index_bits(self) -> list[int]:
        """Those that lie within one block."""
        across = {basis.bit_length() for basis in self.block}
        return [b for b in self.copies[0].registers.index_bits if b.bit_length() not in across]

    @cached_property
    def _free(self) -> int:
        return sum(self._index_bits) & ~self.apart

    @cached_property
    def _word(self) -> int:
        """The bits of an offset that stay within a bank."""
        return log2(max(1, BANK_BITS // self.bits))

    @cached_property
    def row(self) -> int:
        """And those that stay within a row of all the banks."""
        return min(log2(self.banks.count * BANK_BITS // self.bits), len(self._index_bits))

    @cached_property
    def _unseen(self) -> list[int]:
        """For each copy, the top bits of a row that choose no bank: a chip may store to fewer."""
        fewer = self.row - log2(self.banks.store_count * BANK_BITS // self.bits)
        return [max(0, fewer) * copy.is_store for copy in self.copies]

    def cost(self, layout: LinearLayout) -> Cost:
        return cost_of(self.copies, layout, self.bits, self.banks)

    def _patterns(self, vector: Vector) -> list[Pattern]:
        pairs = zip(self.copies, self._threads, strict=True)
        return [threads.pattern(vector, copy.in_order) for copy, threads in pairs]

    def vectors(self) -> Iterator[tuple[Cost, Vector]]:
        """Each that is worth a look, with the least that it can cost."""
        pairs = zip(self.copies, self._threads, strict=True)
        required = (threads.registers[: log2(copy.in_order or 1)] for copy, threads in pairs)
        return self._continuations(max(required, key=len))

    def _continuations(self, vector: Vector) -> Iterator[tuple[Cost, Vector]]:
        """Two bits that play the same part in every copy are alike, so only the first is tried."""
        patterns = self._patterns(vector)
        yield self._bound(vector, patterns), vector
        if self.bits << len(vector) >= 8 * VECTOR_BYTES:
            return
        wanted = [
            () if copy.in_order else threads.next_in_vector(vector)
            for copy, threads in zip(self.copies, self._threads, strict=True)
        ]
        in_a_pass = [reduce(or_, pattern.across, 0) for pattern in patterns]
        unlike: dict[object, int] = {}
        for bit in dict.fromkeys(chain(*wanted)):
            parts = *(bit in bits for bits in wanted), *(bit & each > 0 for each in in_a_pass)
            if is_power_of_two(bit) and bit & self._free:
                unlike.setdefault(parts, bit)
        for bit in unlike.values():
            yield from self._continuations((*vector, bit))

    def _left_to_tell_apart(self, across: Sequence[int], vector: Vector) -> list[int]:
        """A basis of the lanes of a pass that are in other words, and so far in the same bank."""
        in_word = sum(vector[: self._word])
        left = _independent(basis & ~in_word for basis in across)
        for bit in vector[self._word :]:
            left = _kernel(left, bit)
        return left

    def _bound(self, vector: Vector, patterns: list[Pattern]) -> Cost:
        """The cost if each copy had the banks to itself, which is the true one for up to two."""
        spare, accesses = self.row - max(len(vector), self._word), []
        for pattern, unseen in zip(patterns, self._unseen, strict=True):
            excess = len(self._left_to_tell_apart(pattern.across, vector)) - spare + unseen
            accesses.append(pattern.with_conflicts(1 << max(0, excess)))
        return Cost.of(self.copies, accesses)

    def layout(self, vector: Vector, row: Sequence[int] = ()) -> LinearLayout:
        """The bases in `row` get banks of their own, whatever that costs the copies."""
        order = list(dict.fromkeys([*filter(is_power_of_two, row), *self._natural_order(vector)]))
        rest = [bit for bit in order if bit not in vector]
        vector += tuple(rest[: max(0, self._word - len(vector))])
        rest = [bit for bit in order if bit not in vector]
        passes = [pattern.across for pattern in self._patterns(vector)]
        left = [self._left_to_tell_apart(across, vector) for across in (*passes, row)]
        pinned = reduce(or_, filter(is_power_of_two, row), 0) or self.apart
        unused, masks, rows = list(rest), list[int](), list(rest)
        for spare in range(self.row - len(vector), 0, -1):
            usable = [bit for bit in unused if bit & (self._free | pinned)]
            mask = self._halving_mask(left, usable, spare, pinned, len(unused) - spare + 1)
            masks.append(mask or unused[0])
            left = [_kernel(bases, masks[-1]) for bases in left]
            rows.remove(masks[-1] & pinned or next(bit for bit in unused if bit & masks[-1]))
            unused = [bit for bit in unused if not bit & masks[-1]]
        seen = len(masks) - max(self._unseen)
        masks[:seen] = sorted(masks[:seen], key=lambda mask: [not mask & bit for bit in rest])
        return self._from_masks([*vector, *masks, *rows])

    def _halving_mask(
        self, left: list[list[int]], usable: list[int], spare: int, pinned: int, most: int
    ) -> int:
        """One that halves each subspace that has no bit to spare, or else the costliest of them.

        It has so many bits at `most`, and at most one that is `pinned` to a bank of its own.
        """
        weights = [copy.weight for copy in self.copies]
        each = zip([*weights, 2 * sum(weights)], left, [*self._unseen, 0], strict=True)
        tight = [(w, bases) for w, bases, unseen in each if len(bases) >= spare - unseen > 0]

        def halved(mask: int) -> int:
            if mask.bit_count() > most or (mask & pinned).bit_count() > 1:
                return 0
            return sum(weight for weight, bases in tight if any(_parity(mask & b) for b in bases))

        support = [bit for bit in usable if any(bit & b for _, bases in tight for b in bases)]
        mask = 0
        while (better := max((mask, *(mask ^ bit for bit in support)), key=halved)) != mask:
            mask = better
        return mask

    def _natural_order(self, vector: Vector) -> list[int]:
        """Axis by axis, the vector's first. The result then often has a name."""
        shape = self.copies[0].registers.shape

        def axis_of(bit: int) -> int:
            return next(axis for axis, index in enumerate(unpack(bit, shape)) if index)

        leading = filter(None, (*vector, *self._threads[0].lanes, *self._index_bits))
        axes = list(dict.fromkeys(map(axis_of, leading)))
        return sorted(self._index_bits, key=lambda b: (not b & self._free, axes.index(axis_of(b))))

    def _from_masks(self, masks: Sequence[int]) -> LinearLayout:
        """Inverts the map from an index to its offset."""
        offsets = [
            sum(bool(mask & bit) << place for place, mask in enumerate(masks))
            for bit in self._index_bits
        ]
        span, columns = Span(offsets), []
        for place in range(len(masks)):
            choice = span.solve(1 << place) or 0
            columns.append(sum(b for i, b in enumerate(self._index_bits) if choice >> i & 1))
        tile = self.copies[0].registers
        inputs = "offset", "block"
        return LinearLayout(inputs, (tuple(columns), self.block), tile.outputs, tile.shape)


def _parity(bits: int) -> int:
    return bits.bit_count() & 1


def _independent(vectors: Iterable[int]) -> list[int]:
    """Each that the ones before it do not span."""
    kept, pivots = [], list[int]()
    for vector in vectors:
        rest = vector
        for pivot in pivots:
            rest = min(rest, rest ^ pivot)
        if rest:
            kept.append(vector)
            pivots.append(rest)
    return kept


def _kernel(bases: list[int], mask: int) -> list[int]:
    """A basis of that part of a subspace on which a mask vanishes."""
    odd = [basis for basis in bases if _parity(basis & mask)]
    return [b ^ odd[0] if b in odd else b for b in bases if b not in odd[:1]]
