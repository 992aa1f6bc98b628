"""Shared-memory encodings: maps from `offset` (in elements) and `block` to coordinates."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any

from layoutc.errors import LayoutError
from layoutc.layouts.encoding import Encoding, Speller, spanned_shape, spelled
from layoutc.layouts.linear import (
    LinearLayout,
    Shape,
    Span,
    combine,
    dimension_names,
    log2,
    pack_all,
    spell_shape,
)
from layoutc.layouts.recipe import Bases, Recipe
from layoutc.target import TRITON_3_6, TritonVersion

TMA_BOX = 256
"""The most elements that one TMA message spans in any dimension."""

SWIZZLES = (0, 32, 64, 128)


@dataclass(frozen=True, eq=False)
class SharedEncoding(Encoding):
    memory = "shared memory"

    @property
    def alignment(self) -> int:
        """The alignment that a buffer with this encoding gets, in bytes."""
        return 16

    @property
    def padding(self) -> Bases:
        """Pairs (interval, gap): `gap` unused elements follow every `interval` elements."""
        return ()


@dataclass(frozen=True, eq=False)
class _Phased(SharedEncoding):
    """Each row's groups of `vector` elements are permuted by an XOR with the row's phase."""

    vector: int = spelled("vec")
    per_phase: int = spelled("perPhase")
    max_phase: int = spelled("maxPhase")
    order: Shape = spelled("order")
    cluster: Bases = spelled("CGALayout", ())

    def __post_init__(self) -> None:
        self._require(self.per_phase and self.max_phase, "perPhase and maxPhase cannot be 0")
        self._require_order(self.order)
        self._require_rank("CGALayout", self.cluster)

    @property
    def rank(self) -> int:
        return len(self.order)

    def _phase(self, row: int) -> int:
        return row // self.per_phase % self.max_phase

    def _extent(self, recipe: Recipe) -> Sequence[int]:
        return recipe.tile

    def _build(self, shape: Shape, version: TritonVersion) -> LinearLayout:
        recipe = Recipe(["offset"], shape, self.cluster)
        extent = self._extent(recipe)
        recipe.fill("offset", self.order[:1], up_to=extent)
        if self.rank > 1:
            column, row = self.order[:2]
            for bit, basis in enumerate(recipe.next_bits(row, extent[row])):
                phase = self._phase(1 << bit)
                swizzle = recipe.element(column, self.vector * phase % extent[column])
                recipe.columns["offset"].append(basis | swizzle)
        recipe.fill("offset", self.order, up_to=extent)
        return recipe.layout()


@dataclass(frozen=True, eq=False)
class SwizzledShared(_Phased):
    kind = "ttg.swizzled_shared"


@dataclass(frozen=True, eq=False)
class AmdRotatingShared(_Phased):
    """The phases start elsewhere in each period, which spreads the writes of a transposed tile."""

    kind = "ttg.amd_rotating_shared"

    def _phase(self, row: int) -> int:
        return super()._phase(row) ^ super()._phase(row // self.max_phase)

    def _extent(self, recipe: Recipe) -> Sequence[int]:
        """Triton gives each block of a cluster room for the whole tensor."""
        return recipe.shape if self.rank > 1 else recipe.tile


@dataclass(frozen=True, eq=False)
class NvmmaShared(SharedEncoding):
    """What TMA writes and tensor cores read: a grid of boxes, each swizzled in rows of 8."""

    kind = "ttg.nvmma_shared"

    swizzle: int = spelled("swizzlingByteWidth")
    transposed: bool = spelled("transposed")
    element_bits: int = spelled("elementBitWidth")
    fp4_padded: bool = spelled("fp4Padded", False)
    dimensions: int = spelled("rank", 2)
    cluster: Bases = spelled("CGALayout", ())

    @classmethod
    def from_parameters(cls, written: Mapping[str, object]) -> Encoding:
        arguments = cls._arguments({"transposed": False, **written})
        if arguments.get("cluster"):
            arguments.setdefault("dimensions", len(arguments["cluster"][0]))
        return cls(**arguments)

    def __post_init__(self) -> None:
        width = self.swizzle
        self._require(width in SWIZZLES, f"a swizzle is 0, 32, 64 or 128 bytes wide, not {width}")
        self._require(self.element_bits in (4, 8, 16, 32, 64), "elementBitWidth must be 4 to 64")
        self._require(self.dimensions > 0, "rank cannot be 0")
        self._require_rank("CGALayout", self.cluster)

    @property
    def rank(self) -> int:
        return self.dimensions

    @property
    def alignment(self) -> int:
        return 8 * max(self.swizzle, 16)

    @property
    def row_elements(self) -> int:
        """The elements in one swizzled row."""
        return 8 * self.swizzle // self.element_bits // (2 if self.fp4_padded else 1)

    @classmethod
    def widest_for(cls, shape: tuple[int, int], bits: int) -> NvmmaShared:
        """The widest swizzle that a tile of so many rows and columns can have."""
        rows, columns = shape
        fitting = (width for width in SWIZZLES if width * 8 <= columns * bits)
        return cls(max(fitting) if rows >= 8 else 0, False, bits)

    def with_rank(self, rank: int) -> NvmmaShared:
        """The same encoding for a tile that has gained or lost leading dimensions of size 1."""
        cluster = tuple(((0,) * rank + basis)[-rank:] for basis in self.cluster)
        return replace(self, dimensions=rank, cluster=cluster)

    def _build(self, shape: Shape, version: TritonVersion) -> LinearLayout:
        recipe = Recipe(["offset"], shape, self.cluster)
        transposed = self.transposed and (self.swizzle > 0 or version > TRITON_3_6)
        row_major = list(reversed(range(self.rank)))
        inner_first = [0, *row_major[:-1]] if transposed else row_major
        box = [min(size, TMA_BOX) for size in recipe.tile]
        if self.swizzle:
            self._require(self.rank > 1, "a swizzle needs two dimensions")
            self._swizzle_box(recipe, box, inner_first)
            recipe.fill("offset", range(self.rank))
        else:
            self._require(
                not transposed or self.rank < 3,
                "Triton has no layout for an unswizzled, transposed buffer of rank 3 or more",
            )
            recipe.fill("offset", inner_first, up_to=box)
            recipe.fill("offset", row_major)
        return recipe.layout()

    def _swizzle_box(self, recipe: Recipe, box: list[int], inner_first: list[int]) -> None:
        width = box[inner_first[0]] = self.row_elements
        rows = box[-1] if self.transposed else prod(box[:-1])
        if recipe.tile[inner_first[0]] < width or rows < 8:
            raise LayoutError(
                f"a {self.swizzle}-byte swizzle of {self.element_bits}-bit elements needs at "
                f"least 8 rows of {width}, which {spell_shape(recipe.tile)} does not have"
            )
        bits = [bit for d in inner_first for bit in recipe.next_bits(d, box[d])]
        columns, row_bits = bits[: -log2(rows)], bits[-log2(rows) :]
        offset = columns[: log2(width)]
        if self.fp4_padded:
            offset.insert(3, 0)
        # The hardware XORs address bits 7 and up into the bits that number 16-byte chunks.
        chunk = width * 16 // self.swizzle
        for bit, basis in enumerate(row_bits):
            phase = (self.swizzle << bit) // 128 % (self.swizzle // 16)
            offset.append(basis | combine(columns, chunk * phase))
        recipe.columns["offset"] += offset + columns[log2(width) :]


def _explicit_layout(encoding: Encoding, offset: Bases, block: Bases, shape: Shape) -> LinearLayout:
    spanned = encoding.own_shape or ()
    if spanned != shape:
        raise LayoutError(
            f"this {encoding.kind} spans {spell_shape(spanned)}, not {spell_shape(shape)}"
        )
    columns = pack_all(offset, shape), pack_all(block, shape)
    return LinearLayout(("offset", "block"), columns, dimension_names(len(shape)), shape)


def _is_bijection(bases: Bases) -> bool:
    """Whether the bases, less the zero ones, reach each element of their shape once."""
    shape = spanned_shape(bases)
    columns = pack_all(filter(any, bases), shape)
    return 1 << len(columns) == 1 << Span(columns).dimension == prod(shape)


@dataclass(frozen=True, eq=False)
class SharedLinear(SharedEncoding):
    kind = "ttg.shared_linear"

    offset: Bases = spelled("offset")
    block: Bases = spelled("block", ())
    aligned_to: int = spelled("alignment", 16)

    @classmethod
    def of(cls, layout: LinearLayout, alignment: int) -> SharedLinear:
        """Spells out a shared-memory layout."""
        offset, block = (tuple(map(tuple, bases)) for bases in layout.bases.values())
        return cls(offset, block, alignment)

    def __post_init__(self) -> None:
        self._require(self.offset or self.block, "it has no bases")
        self._require_rank("offset and block", self.offset + self.block)
        self._require_sizes("alignment", self.aligned_to)
        self._require(_is_bijection(self.offset + self.block), "its bases overlap or leave gaps")

    @property
    def rank(self) -> int:
        return len((self.offset + self.block)[0])

    @property
    def own_shape(self) -> Shape:
        return spanned_shape(self.offset + self.block)

    @property
    def alignment(self) -> int:
        return self.aligned_to

    def _build(self, shape: Shape, version: TritonVersion) -> LinearLayout:
        return _explicit_layout(self, self.offset, self.block, shape)

    def spell(self, nested: Speller = str) -> str:
        bases = self._spell_parameters(nested, skip=["alignment"])
        return f"#{self.kind}<{{{bases}}}, alignment = {self.aligned_to}>"


@dataclass(frozen=True, eq=False)
class PaddedShared(SharedEncoding):
    """A linear map to offsets, which gaps then push apart. `layout` gives the linear part."""

    kind = "ttg.padded_shared"

    gaps: Bases = spelled("padding")
    offset: Bases = spelled("offset")
    block: Bases = spelled("block")
    dimensions: int = 0

    @classmethod
    def from_parameters(cls, written: Mapping[str, object]) -> Encoding:
        pairs: dict[str, Any] = {"block": (), **written}
        shape = pairs.pop("shape", None)
        if shape is not None:
            plain: dict[str, object] = {
                key: pairs.pop(key) for key in ("order", "CGALayout") if key in pairs
            }
            unswizzled = {"vec": 1, "perPhase": 1, "maxPhase": 1, **plain}
            if type(shape) is not tuple or not all(type(size) is int for size in shape):
                raise LayoutError(f"'shape' of {cls.kind} must be a list of sizes")
            bases = SwizzledShared.from_parameters(unswizzled).layout(shape).bases
            pairs |= {name: tuple(map(tuple, vectors)) for name, vectors in bases.items()}
        arguments = cls._arguments(pairs)
        first = (*arguments["offset"], *arguments["block"], shape or ())[0]
        return cls(**arguments, dimensions=len(first))

    def __post_init__(self) -> None:
        self._require(self.gaps, "it needs at least one interval:+padding pair")
        self._require_sizes("interval:+padding", *(size for gap in self.gaps for size in gap))
        self._require_rank("offset and block", self.offset + self.block)

    @property
    def rank(self) -> int:
        return self.dimensions

    @property
    def padding(self) -> Bases:
        return self.gaps

    @property
    def own_shape(self) -> Shape:
        return spanned_shape(self.offset + self.block) or (1,) * self.rank

    def _build(self, shape: Shape, version: TritonVersion) -> LinearLayout:
        layout = _explicit_layout(self, self.offset, self.block, shape)
        self._require(layout.is_surjective(), "its bases leave out some elements")
        return layout

    def spell(self, nested: Speller = str) -> str:
        gaps = ", ".join(f"{interval}:+{gap}" for interval, gap in self.gaps)
        return f"#{self.kind}<[{gaps}] {{{self._spell_parameters(nested, skip=['padding'])}}}>"


def address(offset: int, padding: Bases) -> int:
    """Where an offset lies, in elements from the start of the buffer, once gaps are counted."""
    return offset + sum(offset // interval * gap for interval, gap in padding)
