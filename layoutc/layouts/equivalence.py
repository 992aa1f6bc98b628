"""Whether two encodings name the same map, and if not, which element shows it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import zip_longest
from math import prod

from layoutc.layouts.encoding import Encoding
from layoutc.layouts.linear import LinearLayout, log2, spell_shape, unpack
from layoutc.layouts.recipe import Bases
from layoutc.layouts.shared import NvmmaShared, SharedEncoding, address
from layoutc.target import DEFAULT_VERSION, TritonVersion


@dataclass(frozen=True)
class Witness:
    """An element, and a place where each of two layouts keeps it."""

    element: tuple[int, ...]
    first: Mapping[str, int]
    second: Mapping[str, int]

    def __str__(self) -> str:
        element = ", ".join(map(str, self.element))
        first, second = self._spell(self.first), self._spell(self.second)
        return f"element ({element}) is at {first} in the first and at {second} in the second"

    def _spell(self, place: Mapping[str, int]) -> str:
        clustered = self.first.get("block") or self.second.get("block")
        return ", ".join(f"{k} {v}" for k, v in place.items() if k != "block" or clustered)


class Verdict:
    """True or false, with the `reason`, and a `witness` where the two place an element apart."""

    def __init__(self, holds: bool, reason: str, alignment: int | None = None) -> None:
        self._holds = holds
        self._reason = reason
        self.alignment = alignment
        """From `can_share`: the bytes to which a buffer that serves both must be aligned."""

    def __bool__(self) -> bool:
        return self._holds

    @property
    def reason(self) -> str:
        return self._reason

    @property
    def witness(self) -> Witness | None:
        return None

    def __repr__(self) -> str:
        return f"Verdict({self._holds}, {self.reason!r})"


class _Misplaced(Verdict):
    """Most callers only ask yes or no, so the search for the witness waits until it is wanted."""

    def __init__(self, a: LinearLayout, b: LinearLayout, gaps: tuple[Bases, Bases]) -> None:
        super().__init__(False, "")
        self._layouts, self._gaps = (a, b), gaps

    @property
    def reason(self) -> str:
        a, b = self._layouts
        notes = [str(self.witness)] if self.witness else []
        for name in a.inputs:
            if a.size(name) != b.size(name):
                notes.append(f"{name} takes {a.size(name)} values against {b.size(name)}")
        if self._gaps[0] != self._gaps[1] and not notes:
            notes.append("their padding differs")
        return "; ".join(notes)

    @cached_property
    def witness(self) -> Witness | None:
        return self._first_moved_element() or self._first_moved_copy()

    def _place(self, side: int, element: Sequence[int]) -> dict[str, int]:
        place = self._layouts[side].locate(element)
        if "offset" in place:
            place["offset"] = address(place["offset"], self._gaps[side])
        return place

    def _first_moved_element(self) -> Witness | None:
        # Linear maps that agree on the powers of two below an index agree on all below it.
        shape = self._layouts[0].shape
        for bit in range(log2(prod(shape))):
            element = unpack(1 << bit, shape)
            first, second = self._place(0, element), self._place(1, element)
            if first != second:
                return Witness(element, first, second)
        return None

    def _first_moved_copy(self) -> Witness | None:
        a, b = self._layouts
        for name in a.inputs:
            for bit, (in_a, in_b) in enumerate(zip_longest(a[name], b[name])):
                if in_a != in_b:
                    element = unpack(in_b if in_a is None else in_a, a.shape)
                    copy = dict.fromkeys(a.inputs, 0) | {name: 1 << bit}
                    witness = Witness(element, a.locate(element), b.locate(element))
                    if in_a is None:
                        return replace(witness, second=copy)
                    return replace(witness, first=copy)
        return None


_SAME = Verdict(True, "both keep every element in the same place")


def compare(a: LinearLayout, b: LinearLayout, gaps: tuple[Bases, Bases] = ((), ())) -> Verdict:
    """Compares two maps basis by basis, as Triton does: a permuted or extra basis is a difference."""
    if a.inputs != b.inputs:
        return Verdict(False, f"one maps {', '.join(a.inputs)}, the other {', '.join(b.inputs)}")
    if a.shape != b.shape:
        return Verdict(False, f"the shapes are {spell_shape(a.shape)} and {spell_shape(b.shape)}")
    if a.columns == b.columns and gaps[0] == gaps[1]:
        return _SAME
    return _Misplaced(a, b, gaps)


def _gaps_within(encoding: Encoding, layout: LinearLayout) -> Bases:
    """The gaps that separate elements: one that would follow the last element moves none."""
    if not isinstance(encoding, SharedEncoding) or not encoding.padding:
        return ()
    merged: Counter[int] = Counter()
    for interval, gap in encoding.padding:
        merged[interval] += gap
    return tuple(sorted(gap for gap in merged.items() if gap[0] < layout.size("offset")))


def equivalent(
    a: Encoding, b: Encoding, shape: Sequence[int], version: TritonVersion = DEFAULT_VERSION
) -> Verdict:
    """Whether two encodings keep every element of a tensor of this shape in the same place."""
    first, second = a.layout(shape, version), b.layout(shape, version)
    if a.memory != b.memory:
        return Verdict(False, f"the first is in {a.memory}, the second in {b.memory}")
    return compare(first, second, (_gaps_within(a, first), _gaps_within(b, second)))


def can_share(
    a: Encoding, b: Encoding, shape: Sequence[int], version: TritonVersion = DEFAULT_VERSION
) -> Verdict:
    """Whether one buffer can serve as both: equivalent maps, and bytes that mean the same."""
    verdict = equivalent(a, b, shape, version)
    if not verdict or not isinstance(a, SharedEncoding) or not isinstance(b, SharedEncoding):
        return verdict
    if mismatch := next(_mismatches(a, b, (None, None)), None):
        return Verdict(False, f"the maps agree, but {mismatch}")
    return Verdict(True, verdict.reason, alignment=max(a.alignment, b.alignment))


def _mismatches(a: Encoding, b: Encoding, bits: tuple[int | None, int | None]) -> Iterator[str]:
    first, second = (
        given or (encoding.element_bits if isinstance(encoding, NvmmaShared) else None)
        for encoding, given in zip((a, b), bits, strict=True)
    )
    if first and second and first != second:
        yield f"the elements are {first} and {second} bits wide"
    if isinstance(a, NvmmaShared) and isinstance(b, NvmmaShared) and a.fp4_padded != b.fp4_padded:
        yield "only one is fp4Padded"


def obstacles(
    a: Encoding,
    b: Encoding,
    shape: Sequence[int],
    version: TritonVersion = DEFAULT_VERSION,
    bits: tuple[int | None, int | None] = (None, None),
) -> list[str]:
    """What else, besides their maps, keeps one buffer from serving as both."""
    found = [f"they cannot share a buffer: {mismatch}" for mismatch in _mismatches(a, b, bits)]
    if not isinstance(a, SharedEncoding) or not isinstance(b, SharedEncoding):
        return found if a.memory == b.memory != "registers" else []
    first, second = a.layout(shape, version), b.layout(shape, version)
    if _gaps_within(a, first) != _gaps_within(b, second):
        gaps = [", ".join(f"{gap} after every {size}" for size, gap in e.padding) for e in (a, b)]
        agree = ", though their linear parts agree" if first == second else ""
        found.append(f"their padding is {gaps[0] or 'none'} against {gaps[1] or 'none'}{agree}")
    if a.alignment != b.alignment:
        sizes = f"{a.alignment} and {b.alignment} bytes"
        found.append(f"their alignments are {sizes}: one buffer for both needs the larger")
    return found
