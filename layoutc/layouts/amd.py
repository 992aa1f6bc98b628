"""The accumulators and operands of AMD's matrix instructions: MFMA on CDNA, WMMA on RDNA."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from math import prod

from layoutc.errors import LayoutError
from layoutc.layouts.encoding import Encoding, Speller, spell_value, spelled
from layoutc.layouts.linear import LinearLayout, Shape
from layoutc.layouts.recipe import Bases, Recipe
from layoutc.layouts.registers import THREAD_INPUTS, RegisterEncoding, unsplit
from layoutc.target import TRITON_3_8, WAVE_SIZE, TritonVersion

MFMA_TILES = (32, 32), (16, 16), (4, 64), (64, 4)
_WMMA_TILES = (16, 16), (32, 16)
_WMMA_SIDE = 16


@dataclass(frozen=True, eq=False)
class AmdMatrix(RegisterEncoding):
    """A grid of tiles, each computed by one instruction of one warp. A batch dimension is first."""

    def _require_matrix(self, instruction: Shape, tiles: tuple[Shape, ...]) -> None:
        self._require(self.rank in (2, 3), "its rank is 2 or 3")
        self._require(len(instruction) == 3, "instrShape is [M, N, K]")
        listed = ", ".join(f"{rows}x{columns}" for rows, columns in tiles)
        self._require(instruction[:2] in tiles, f"a tile is one of {listed}")
        self._require_sizes("instrShape", *instruction)

    def _settle_grid(self, warps: Shape, tiles: Shape) -> None:
        self._require_sizes("a list of sizes", *warps, *tiles)
        if prod(tiles) == 1:  # That is the default, and the same attribute however it is written.
            object.__setattr__(self, "tiles", ())
        else:
            self._require(len(tiles) == len(warps), "tilesPerWarp must match warpsPerCTA")

    def _axes(self, is_row_major: bool) -> tuple[int, int]:
        """The matrix's two dimensions, the faster first."""
        return (self.rank - 1, self.rank - 2) if is_row_major else (self.rank - 2, self.rank - 1)

    def _place_tiles(self, recipe: Recipe, warps: Shape, tiles: Shape, width: int) -> None:
        """A warp's tiles are adjacent, and its registers hold a whole row of tiles before the next."""
        column, row = self._axes(is_row_major=True)
        tiles = tiles or (1,) * self.rank
        recipe.take("register", column, tiles[column])
        recipe.take("warp", column, warps[column])
        recipe.take(
            "register", column, recipe.shape[column] // (width * tiles[column] * warps[column])
        )
        recipe.take("register", row, tiles[row])
        for dimension in reversed(range(column)):
            recipe.take("warp", dimension, warps[dimension])

    def _place_operand_tiles(self, recipe: Recipe, warps: Shape, tiles: Shape, index: int) -> None:
        """The warps that differ only in the other operand hold copies of this one."""
        reduced, kept = self._axes(is_row_major=index == 0)
        recipe.take("register", kept, tiles[kept] if tiles else 1)
        for dimension in reversed(range(self.rank)):
            if dimension == reduced:
                recipe.repeat("warp", warps[dimension])
            else:
                recipe.take("warp", dimension, warps[dimension])

    def _filled(self, recipe: Recipe, is_row_major: bool) -> LinearLayout:
        recipe.fill("register", [*self._axes(is_row_major), *range(self.rank - 2)])
        return recipe.layout()


@dataclass(frozen=True, eq=False)
class AmdMfma(AmdMatrix):
    """The accumulator of `v_mfma`, in 64 lanes. Version 3 is gfx942's, and 4 is gfx950's."""

    kind = "ttg.amd_mfma"

    version: int = spelled("version")
    warps: Shape = spelled("warpsPerCTA")
    instruction: Shape = spelled("instrShape")
    transposed: bool = spelled("isTransposed")
    cluster: Bases = spelled("CGALayout", ())
    tiles: Shape = spelled("tilesPerWarp", ())
    element_bits: int = spelled("elementBitWidth", 32)

    @classmethod
    def from_parameters(cls, written: Mapping[str, object]) -> Encoding:
        return cls(**cls._arguments({"isTransposed": False, **written}))

    def __post_init__(self) -> None:
        self._require(self.version <= 4, "its version is at most 4")
        self._require(self.element_bits in (32, 64), "elementBitWidth is 32 or 64")
        self._require_matrix(self.instruction, MFMA_TILES)
        self._settle_grid(self.warps, self.tiles)
        self._require_rank("CGALayout", self.cluster)

    @property
    def rank(self) -> int:
        return len(self.warps)

    @property
    def warp_count(self) -> int:
        return prod(self.warps)

    def _build(self, shape: Shape, version: TritonVersion) -> LinearLayout:
        rows, columns, _ = self.instruction
        self._require(self.transposed or rows < WAVE_SIZE, "a 64x4 tile must be transposed")
        across, down = self._axes(is_row_major=not self.transposed)
        width = rows if self.transposed else columns
        run = 4 if self.element_bits == 32 else 1
        recipe = Recipe(THREAD_INPUTS, shape, self.cluster)
        recipe.take("register", down, run)
        recipe.take("lane", across, width)
        recipe.take("lane", down, WAVE_SIZE // width)
        recipe.take("register", down, rows * columns // (WAVE_SIZE * run))
        self._place_tiles(recipe, self.warps, self.tiles, columns)
        return self._filled(recipe, is_row_major=True)

    def _operand(
        self, index: int, width: int, shape: Shape, version: TritonVersion
    ) -> LinearLayout:
        reduced, kept = self._axes(is_row_major=index == 0)
        side = self.instruction[index]
        recipe = Recipe(THREAD_INPUTS, shape, self.cluster)
        recipe.take("register", reduced, width)
        recipe.take("lane", kept, side)
        recipe.take("lane", reduced, WAVE_SIZE // side)
        if side == WAVE_SIZE:  # The other operand's lanes span 16 times as much of K.
            recipe.take("register", reduced, 16)
        recipe.fill("register", [reduced], up_to=shape)
        self._place_operand_tiles(recipe, self.warps, self.tiles, index)
        return self._filled(recipe, is_row_major=index == 0)


@dataclass(frozen=True, eq=False)
class _Wmma(AmdMatrix):
    """The accumulator of `v_wmma`, in 32 lanes. Versions 1 to 3 are gfx11's, gfx12's and gfx1250's."""

    kind = "ttg.amd_wmma"

    version: int = spelled("version")
    transposed: bool = spelled("isTranspose")

    def _require_wmma(self, instruction: Shape, cluster: Bases) -> None:
        self._require(1 <= self.version <= 3, "its version is 1, 2 or 3")
        self._require_matrix(instruction, _WMMA_TILES if self.version == 3 else _WMMA_TILES[:1])
        self._require_rank("CGALayout", cluster)

    def _tile(self, recipe: Recipe, instruction: Shape) -> None:
        """Each half of the warp holds every other row (version 1), or eight rows in sequence."""
        across, down = self._axes(is_row_major=not self.transposed)
        recipe.take("lane", across, _WMMA_SIDE)
        steps = [("lane", 2), ("register", 8)]
        for name, size in steps if self.version == 1 else reversed(steps):
            recipe.take(name, down, size)
        recipe.take("register", down, instruction[0] // _WMMA_SIDE)

    def _operand_tile(
        self, recipe: Recipe, instruction: Shape, index: int, width: int, depth: int
    ) -> None:
        """It spans `depth` of K if that is more than the instruction's: before 3.8, all of K."""
        reduced, kept = self._axes(is_row_major=index == 0)
        recipe.take("register", reduced, width)
        recipe.take("lane", kept, _WMMA_SIDE)
        if self.version == 1:
            recipe.repeat("lane", 2)
        else:
            recipe.take("lane", reduced, 2)
        recipe.take("register", reduced, max(depth, instruction[2]) // (2 * width))
        side = instruction[1 - index if self.transposed else index]
        recipe.take("register", kept, side // _WMMA_SIDE)


@dataclass(frozen=True, eq=False)
class AmdWmma(_Wmma):
    """As Triton 3.7 and later write it: `ctaLayout` has bases that count in tiles."""

    warp: Bases = spelled("warp", ())
    register: Bases = spelled("register", ())
    cluster: Bases = spelled("CGALayout", ())
    instruction: Shape = spelled("instrShape", (16, 16, 16))
    dimensions: int = spelled("rank", 2)

    @classmethod
    def from_parameters(cls, written: Mapping[str, object]) -> Encoding:
        pairs = {"isTranspose": False, **written}
        if "warpsPerCTA" in pairs:
            return AmdWmmaGrid.from_parameters(pairs)
        tiles = pairs.pop("ctaLayout", None)
        if not isinstance(tiles, dict) or not tiles.keys() <= {"register", "warp"}:
            raise LayoutError(f"{cls.kind} needs 'ctaLayout = {{warp = [...]}}'")
        arguments = cls._arguments(pairs | tiles)
        for name in "warp", "register", "cluster":
            if arguments.get(name):
                arguments.setdefault("dimensions", len(arguments[name][0]))
        return cls(**arguments)

    def __post_init__(self) -> None:
        self._require_wmma(self.instruction, self.cluster)
        self._require_rank("ctaLayout", self.register + self.warp)

    @property
    def rank(self) -> int:
        return self.dimensions

    @property
    def warp_count(self) -> int:
        return 1 << len(self.warp)

    def _build(self, shape: Shape, version: TritonVersion) -> LinearLayout:
        recipe = Recipe(THREAD_INPUTS, shape, self.cluster)
        self._tile(recipe, self.instruction)
        recipe.tile_by({"register": self.register, "warp": self.warp})
        return self._whole(recipe, is_row_major=True)

    def _operand(
        self, index: int, width: int, shape: Shape, version: TritonVersion
    ) -> LinearLayout:
        reduced = self.rank - 1 - index
        cluster = unsplit(self.cluster, reduced) if version >= TRITON_3_8 else self.cluster
        recipe = Recipe(THREAD_INPUTS, shape, cluster)
        depth = shape[reduced] if version < TRITON_3_8 else 0
        self._operand_tile(recipe, self.instruction, index, width, depth)
        register = tuple(filter(any, unsplit(self.register, reduced)))
        recipe.tile_by({"register": register, "warp": unsplit(self.warp, reduced)})
        return self._whole(recipe, is_row_major=index == 0)

    def _whole(self, recipe: Recipe, is_row_major: bool) -> LinearLayout:
        layout = self._filled(recipe, is_row_major)
        self._require(layout.is_surjective(), "its ctaLayout leaves out some tiles")
        return layout

    def spell(self, nested: Speller = str) -> str:
        """Triton itself prints neither `rank` nor an empty `warp`, but needs both to read this."""
        register = f"register = {spell_value(self.register)}, " if self.register else ""
        tiles = f"ctaLayout = {{{register}warp = {spell_value(self.warp)}}}"
        first = f"version = {self.version}, isTranspose = {spell_value(self.transposed)}"
        rest = self._spell_parameters(nested, skip=["version", "isTranspose", "warp", "register"])
        return f"#{self.kind}<{{{', '.join(filter(None, [first, tiles, rest]))}}}>"


@dataclass(frozen=True, eq=False)
class AmdWmmaGrid(_Wmma):
    """As Triton 3.6 writes it, with a grid of warps as `amd_mfma` has."""

    warps: Shape = spelled("warpsPerCTA")
    cluster: Bases = spelled("CGALayout", ())
    tiles: Shape = spelled("tilesPerWarp", ())
    instruction: Shape = spelled("instrShape", (16, 16, 16))

    def __post_init__(self) -> None:
        self._require_wmma(self.instruction, self.cluster)
        self._settle_grid(self.warps, self.tiles)

    @property
    def rank(self) -> int:
        return len(self.warps)

    @property
    def warp_count(self) -> int:
        return prod(self.warps)

    def _build(self, shape: Shape, version: TritonVersion) -> LinearLayout:
        recipe = Recipe(THREAD_INPUTS, shape, self.cluster)
        self._tile(recipe, self.instruction)
        self._place_tiles(recipe, self.warps, self.tiles, _WMMA_SIDE)
        return self._filled(recipe, is_row_major=True)

    def _operand(
        self, index: int, width: int, shape: Shape, version: TritonVersion
    ) -> LinearLayout:
        recipe = Recipe(THREAD_INPUTS, shape, self.cluster)
        depth = shape[-1 - index] if self.tiles and self.tiles[index - 2] > 1 else 0
        self._operand_tile(recipe, self.instruction, index, width, depth)
        self._place_operand_tiles(recipe, self.warps, self.tiles, index)
        return self._filled(recipe, is_row_major=index == 0)
