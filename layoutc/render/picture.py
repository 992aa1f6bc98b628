"""A layout with all that is needed to draw it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from math import prod

from layoutc.layouts import Encoding, LinearLayout, NvmmaShared, SharedEncoding
from layoutc.layouts.banks import BANK_BITS, BANKS
from layoutc.layouts.linear import spell_shape, unpack
from layoutc.layouts.naming import simplest_name
from layoutc.layouts.recipe import Bases
from layoutc.layouts.shared import address
from layoutc.target import DEFAULT_VERSION, TritonVersion

DEFAULT_BITS = 16
COLOURS = 32


@dataclass(frozen=True)
class Picture:
    layout: LinearLayout
    encoding: Encoding | None = None
    element_bits: int | None = None
    version: TritonVersion = DEFAULT_VERSION

    @property
    def known_bits(self) -> int | None:
        own = self.encoding.element_bits if isinstance(self.encoding, NvmmaShared) else None
        return self.element_bits or own or None

    @property
    def bits(self) -> int:
        name = None if self.known_bits else self.name
        return self.known_bits or (
            name.element_bits if isinstance(name, NvmmaShared) else DEFAULT_BITS
        )

    @property
    def padding(self) -> Bases:
        return self.encoding.padding if isinstance(self.encoding, SharedEncoding) else ()

    @property
    def name(self) -> Encoding | None:
        """The simplest encoding with the same map."""
        return None if self.padding else _cached_name(self.layout, self.known_bits, self.version)

    @property
    def title(self) -> str:
        return f"{self.encoding or 'a linear layout'} at {spell_shape(self.layout.shape)}"

    @property
    def naming(self) -> str:
        name, encoding = self.name, self.encoding
        if name is None or (encoding and name.kind == encoding.kind):
            return "No simpler encoding has this map."
        subject = f"This {encoding.kind.partition('.')[2]}" if encoding else "This"
        return f"{subject} has the same map as {name}"

    @property
    def legend(self) -> str:
        if "offset" in self.layout.inputs:
            return f"offset in elements of {self.bits} bits, coloured by bank"
        if "lane" in self.layout.inputs:
            return "thread:register, coloured by lane"
        return f"{':'.join(self._shown_inputs)}, coloured by {self.layout.inputs[0]}"

    @property
    def _shown_inputs(self) -> list[str]:
        return [name for name in self.layout.inputs if name != "block"]

    @property
    def grid(self) -> tuple[int, int]:
        """Rows and columns: all dimensions but the last run down the page."""
        *outer, columns = self.layout.shape or (1,)
        return prod(outer), columns

    def cell(self, row: int, column: int) -> tuple[str, int]:
        """The label and the colour of an element's first place."""
        layout = self.layout
        place = layout.locate(unpack(row * self.grid[1] + column, layout.shape))
        label, colour = self._describe(place)
        return f"B{place['block']}:{label}" if layout["block"] else label, colour % COLOURS

    def _describe(self, place: Mapping[str, int]) -> tuple[str, int]:
        if "offset" in place:
            offset = address(place["offset"], self.padding)
            return str(offset), offset * self.bits // BANK_BITS % BANKS
        if "lane" in place:
            thread = place.get("warp", 0) * self.layout.size("lane") + place["lane"]
            return f"T{thread}:{place.get('register', 0)}", place["lane"]
        return ":".join(str(place[name]) for name in self._shown_inputs), next(
            iter(place.values()), 0
        )


_cached_name = lru_cache(maxsize=64)(simplest_name)


def hue(colour: int) -> int:
    """In degrees. The four banks of a 16-byte access look alike, and differ from their neighbours."""
    return (colour // 4 * 135 + colour % 4 * 6) % 360


def spell_bases(layout: LinearLayout) -> list[str]:
    width = max(map(len, layout.inputs), default=0)
    return [
        f"{name:<{width}}  {' '.join('(' + ','.join(map(str, basis)) + ')' for basis in bases)}"
        for name, bases in layout.bases.items()
        if bases
    ]
