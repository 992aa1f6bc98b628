"""A layout with all that is needed to draw it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from math import prod

from layoutc.layouts import (
    Encoding,
    LinearLayout,
    NvmmaShared,
    SharedEncoding,
    SwizzledShared,
    Verdict,
    equivalent,
)
from layoutc.layouts.banks import BANK_BITS
from layoutc.layouts.chips import DEFAULT_TARGET, known_banks
from layoutc.layouts.equivalence import obstacles
from layoutc.layouts.linear import combine, spell_shape, unpack
from layoutc.layouts.naming import names_of
from layoutc.layouts.recipe import Bases
from layoutc.layouts.shared import address
from layoutc.target import DEFAULT_VERSION, WAVE_SIZE, Banks, TritonVersion

DEFAULT_BITS = 16
HUES = 32


@dataclass(frozen=True)
class Picture:
    layout: LinearLayout
    encoding: Encoding | None = None
    element_bits: int | None = None
    version: TritonVersion = DEFAULT_VERSION
    target: str = DEFAULT_TARGET

    @cached_property
    def banks(self) -> Banks:
        return known_banks(self.target)

    @property
    def colours(self) -> int:
        if self.coloured_by == "bank":
            return self.banks.count
        return WAVE_SIZE if self.layout.size("lane") >= WAVE_SIZE else HUES

    @property
    def known_bits(self) -> int | None:
        own = self.encoding.element_bits if isinstance(self.encoding, NvmmaShared) else None
        return self.element_bits or own or None

    @cached_property
    def bits(self) -> int:
        """A swizzle shows how wide the elements are, if nothing else does."""
        implied = (e.element_bits for e in self.names if isinstance(e, NvmmaShared))
        return self.known_bits or next(implied, DEFAULT_BITS)

    @property
    def padding(self) -> Bases:
        return self.encoding.padding if isinstance(self.encoding, SharedEncoding) else ()

    @cached_property
    def names(self) -> list[Encoding]:
        """The simplest encodings with the same map."""
        return [] if self.padding else names_of(self.layout, self.known_bits, self.version)

    @property
    def title(self) -> str:
        return f"{self.encoding or 'a linear layout'} at {spell_shape(self.layout.shape)}"

    @property
    def naming(self) -> str:
        encoding = self.encoding
        others = [
            name
            for name in self.names
            if type(name) is not type(encoding) or _is_plain(name) > _is_plain(encoding)
        ]
        if not others:
            return "No simpler encoding has this map."
        subject = f"This {encoding.kind.partition('.')[2]}" if encoding else "This"
        return f"{subject} has the same map as " + "\nand as ".join(map(str, others))

    @property
    def legend(self) -> str:
        label = ":".join(self._shown_inputs)
        if "offset" in self.layout.inputs:
            label = f"offset in elements of {self.bits} bits"
        elif "lane" in self.layout.inputs:
            label = "thread:register"
        block = "block:" if self.layout["block"] else ""
        is_wide = self.coloured_by == "bank" and self.colours > HUES
        wide = f" (of the {self.colours} of {self.target})" * is_wide
        return f"{block}{label}, coloured by {self.coloured_by}{wide}"

    @property
    def coloured_by(self) -> str:
        inputs = self.layout.inputs
        return "bank" if "offset" in inputs else "lane" if "lane" in inputs else inputs[0]

    @property
    def _shown_inputs(self) -> list[str]:
        return [name for name in self.layout.inputs if name != "block"]

    @property
    def grid(self) -> tuple[int, int]:
        """Rows and columns: all dimensions but the last run down the page."""
        *outer, columns = self.layout.shape or (1,)
        return prod(outer), columns

    @cached_property
    def _places(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The packed place of each bit of an element's index, and the sizes that unpack it."""
        inverse = self.layout.invert()
        return sum(reversed(inverse.columns), ()), inverse.shape

    def cell(self, row: int, column: int) -> tuple[str, int]:
        """The label and the colour of an element's first place."""
        layout, (columns, sizes) = self.layout, self._places
        parts = unpack(combine(columns, row * self.grid[1] + column), sizes)
        place = dict(zip(layout.inputs, parts, strict=True))
        label, colour = self._describe(place)
        return f"B{place['block']}:{label}" if layout["block"] else label, colour % self.colours

    def _describe(self, place: Mapping[str, int]) -> tuple[str, int]:
        if "offset" in place:
            offset = address(place["offset"], self.padding)
            return str(offset), offset * self.bits // BANK_BITS
        if "lane" in place:
            thread = place.get("warp", 0) * self.layout.size("lane") + place["lane"]
            return f"T{thread}:{place.get('register', 0)}", place["lane"]
        label = ":".join(str(place[name]) for name in self._shown_inputs)
        return label, next(iter(place.values()), 0)


def _is_plain(encoding: Encoding | None) -> bool:
    return isinstance(encoding, SwizzledShared) and encoding.max_phase == 1


def contrast(first: Picture, second: Picture) -> tuple[Verdict, list[str]]:
    """The verdict on two encodings, and its text: one line, then one for each other obstacle."""
    assert first.encoding is not None and second.encoding is not None
    question = first.encoding, second.encoding, first.layout.shape, first.version
    verdict = equivalent(*question)
    notes = obstacles(*question, (first.known_bits, second.known_bits))
    headline = f"{'equivalent' if verdict else 'not equivalent'}: {verdict.reason}"
    return verdict, [headline, *(f"note: {note}" for note in notes)]


def hue(colour: int) -> int:
    """In degrees. The four banks of a 16-byte access look alike, and differ from their neighbours."""
    return (colour // 4 * 135 + colour % 4 * 6) % 360


def lightness(colour: int) -> int:
    """In percent. With 64 lanes or banks, the upper half has the same hues, but darker."""
    return 80 if colour < HUES else 58


def spell_bases(layout: LinearLayout) -> list[str]:
    width = max(map(len, layout.inputs), default=0)
    return [
        f"{name:<{width}}  {' '.join('(' + ','.join(map(str, basis)) + ')' for basis in bases)}"
        for name, bases in layout.bases.items()
        if bases
    ]
