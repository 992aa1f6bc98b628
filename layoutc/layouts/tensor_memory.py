"""Tensor-memory encodings: maps from `row`, `col` (in elements) and `block` to coordinates."""

from __future__ import annotations

from dataclasses import dataclass

from layoutc.errors import LayoutError
from layoutc.layouts.encoding import Encoding, Speller, spelled
from layoutc.layouts.linear import LinearLayout, Shape, log2
from layoutc.layouts.recipe import Bases, Recipe
from layoutc.target import TritonVersion


@dataclass(frozen=True, eq=False)
class TensorMemoryEncoding(Encoding):
    memory = "tensor memory"

    @property
    def rank(self) -> int:
        return 2

    def spell(self, nested: Speller = str) -> str:
        return f"#{self.kind}<{self._spell_parameters(nested)}>"

    def _recipe(self, shape: Shape, cluster: Bases, split_m: int, split_n: int) -> Recipe:
        """Triton 3.6 spells a cluster as two split counts, and later versions as bases."""
        rows = tuple((1 << bit, 0) for bit in range(log2(split_m)))
        columns = tuple((0, 1 << bit) for bit in range(log2(split_n)))
        return Recipe(["row", "col"], shape, cluster + rows + columns)


@dataclass(frozen=True, eq=False)
class TensorMemory(TensorMemoryEncoding):
    """An accumulator, or the left operand of an MMA."""

    kind = "ttng.tensor_memory_encoding"

    block_m: int = spelled("blockM")
    block_n: int = spelled("blockN")
    column_stride: int = spelled("colStride")
    cluster: Bases = spelled("CGALayout", ())
    split_m: int = spelled("CTASplitM", 1)
    split_n: int = spelled("CTASplitN", 1)
    two_ctas: bool = spelled("twoCTAs", False)
    fp4_padded: bool = spelled("fp4Padded", False)

    def __post_init__(self) -> None:
        self._require(self.block_m in (64, 128), f"blockM is 64 or 128, not {self.block_m}")
        self._require_sizes("blockN", self.block_n)
        self._require_sizes("colStride", self.column_stride)
        self._require_sizes("a CTA split", self.split_m, self.split_n)
        self._require_rank("CGALayout", self.cluster)

    def _build(self, shape: Shape, version: TritonVersion) -> LinearLayout:
        recipe = self._recipe(shape, self.cluster, self.split_m, self.split_n)
        rows, columns = recipe.tile
        if rows < self.block_m:
            raise LayoutError(f"blockM is {self.block_m}, but a block has only {rows} rows")
        recipe.repeat("col", self.column_stride * (2 if self.fp4_padded else 1))
        recipe.take("col", 1, min(self.block_n, columns))
        recipe.take("row", 0, self.block_m)
        if self.block_m == 64 and self.two_ctas:
            self._require(recipe.columns["col"], "twoCTAs needs two columns or more")
            recipe.columns["row"].append(recipe.columns["col"].pop())
        elif self.block_m == 64:
            # A 64-row block fills 16 of each warp's 32 rows; the next block takes the others.
            recipe.columns["row"][4:4] = recipe.next_bits(0 if rows > 64 else 1, 2)
        recipe.fill("col", [0, 1])
        return recipe.layout()


@dataclass(frozen=True, eq=False)
class TensorMemoryScales(TensorMemoryEncoding):
    """The 8-bit block scales of a scaled MMA, one copy for each of four warps."""

    kind = "ttng.tensor_memory_scales_encoding"

    cluster: Bases = spelled("CGALayout", ())
    split_m: int = spelled("CTASplitM", 1)
    split_n: int = spelled("CTASplitN", 1)
    repeat_order: str = spelled("blockRepOrder", "mnThenK")

    def __post_init__(self) -> None:
        known = self.repeat_order in ("mnThenK", "kThenMn")
        self._require(known, "blockRepOrder is mnThenK or kThenMn")
        self._require_sizes("a CTA split", self.split_m, self.split_n)
        self._require_rank("CGALayout", self.cluster)

    def _build(self, shape: Shape, version: TritonVersion) -> LinearLayout:
        recipe = self._recipe(shape, self.cluster, self.split_m, self.split_n)
        recipe.take("row", 0, 32)
        recipe.repeat("row", 4)
        recipe.take("col", 1, 4)
        recipe.take("col", 0, 4 if recipe.tile[0] > 64 else 2)
        recipe.fill("col", [1, 0] if self.repeat_order == "kThenMn" else [0, 1])
        return recipe.layout()
