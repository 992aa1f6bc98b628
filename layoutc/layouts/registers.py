"""Register encodings: maps from `register`, `lane`, `warp` and `block` to coordinates."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from math import prod

from layoutc.errors import LayoutError
from layoutc.interning import Interned
from layoutc.layouts.encoding import Encoding, modelled, spanned_shape, spelled
from layoutc.layouts.linear import LinearLayout, Shape
from layoutc.layouts.recipe import Bases, Recipe
from layoutc.target import TRITON_3_6, TRITON_3_9, TritonVersion

THREAD_INPUTS = ("register", "lane", "warp")


@dataclass(frozen=True, eq=False)
class RegisterEncoding(Encoding):
    memory = "registers"

    @property
    def warp_count(self) -> int:
        raise NotImplementedError

    def _operand(
        self, index: int, width: int, shape: Shape, version: TritonVersion
    ) -> LinearLayout:
        """The layout of an operand of a dot whose result has this encoding."""
        raise LayoutError(f"invalid ttg.dot_op: its parent cannot be a {self.kind}")


def without_register_copies(layout: LinearLayout) -> LinearLayout:
    if all(layout["register"]):
        return layout
    return layout.replacing(register=filter(None, layout["register"]))


def unsplit(bases: Bases, dimension: int | None) -> Bases:
    """The same bases, but that they hold copies along a dimension instead of dividing it."""
    return tuple(tuple(0 if d == dimension else c for d, c in enumerate(b)) for b in bases)


@dataclass(frozen=True, eq=False)
class Blocked(RegisterEncoding):
    kind = "ttg.blocked"

    per_thread: Shape = spelled("sizePerThread")
    threads: Shape = spelled("threadsPerWarp")
    warps: Shape = spelled("warpsPerCTA")
    order: Shape = spelled("order")
    cluster: Bases = spelled("CGALayout", ())

    def __post_init__(self) -> None:
        same_rank = len(self.per_thread) == len(self.threads) == len(self.warps) == self.rank
        self._require(same_rank, "its four lists must have the same length")
        self._require_sizes("a list of sizes", *self.per_thread, *self.threads, *self.warps)
        self._require_order(self.order)
        self._require_rank("CGALayout", self.cluster)

    @property
    def rank(self) -> int:
        return len(self.order)

    @property
    def warp_count(self) -> int:
        return prod(self.warps)

    def _build(self, shape: Shape, version: TritonVersion) -> LinearLayout:
        layout = self._tiled(shape, whole=None)
        return without_register_copies(layout) if version >= TRITON_3_9 else layout

    def _operand(
        self, index: int, width: int, shape: Shape, version: TritonVersion
    ) -> LinearLayout:
        return self._tiled(shape, whole=self.rank - 1 - index)

    def _tiled(self, shape: Shape, whole: int | None) -> LinearLayout:
        """The layout, with each thread holding all of dimension `whole` if that is given."""
        recipe = Recipe(THREAD_INPUTS, shape, unsplit(self.cluster, whole))
        for d in self.order:
            recipe.take("register", d, shape[d] if d == whole else self.per_thread[d])
        for name, sizes in ("lane", self.threads), ("warp", self.warps):
            for d in self.order:
                recipe.take(name, d, sizes[d])
        recipe.fill("register", self.order)
        return recipe.layout()


@dataclass(frozen=True, eq=False)
class NvidiaMma(RegisterEncoding):
    """The accumulator of `mma.sync` (version 2) or `wgmma` (version 3)."""

    kind = "ttg.nvidia_mma"
    ignores_other_keys = True

    major: int = spelled("versionMajor")
    minor: int = spelled("versionMinor")
    warps: Shape = spelled("warpsPerCTA")
    instruction: Shape = spelled("instrShape")
    cluster: Bases = spelled("CGALayout", ())

    @classmethod
    def from_parameters(cls, written: Mapping[str, object]) -> Encoding:
        return cls(**cls._arguments({"versionMinor": 0, "instrShape": (), **written}))

    def __post_init__(self) -> None:
        self._require_sizes("warpsPerCTA", *self.warps)
        self._require_rank("CGALayout", self.cluster)

    @property
    def rank(self) -> int:
        return len(self.warps)

    @property
    def warp_count(self) -> int:
        return prod(self.warps)

    @property
    def tile(self) -> Shape:
        """The rows and columns that one warp's instruction computes."""
        self._require(self.major in (2, 3), "only versions 2 and 3 have a layout")
        self._require(self.rank == 2 or (self.rank, self.major) == (3, 2), "its rank is wrong")
        self._require(len(self.instruction) >= 2, "instrShape needs rows and columns")
        tile = self.instruction[:2] if self.major == 3 else self.instruction[-2:]
        self._require_sizes("instrShape", *tile)
        return tile

    def _build(self, shape: Shape, version: TritonVersion) -> LinearLayout:
        return self._fragments(shape, self.rank - 1, 2, self.tile, reduced=None)

    def _operand(
        self, index: int, width: int, shape: Shape, version: TritonVersion
    ) -> LinearLayout:
        reduced, rows = self.rank - 1 - index, self.tile[0] if version > TRITON_3_6 else 16
        tile = (8 if index else rows, width * (4 if rows == 8 else 8))
        return self._fragments(shape, reduced, width, tile, reduced)

    def _fragments(
        self, shape: Shape, inner: int, width: int, tile: Shape, reduced: int | None
    ) -> LinearLayout:
        """Tiles in which four lanes hold `width` elements each along `inner`, in eight rows."""
        outer = 2 * self.rank - 3 - inner
        recipe = Recipe(THREAD_INPUTS, shape, unsplit(self.cluster, reduced))
        recipe.take("register", inner, width)
        recipe.take("lane", inner, 4)
        recipe.take("lane", outer, 8)
        recipe.take("register", outer, tile[0] // 8)
        recipe.take("register", inner, tile[1] // (4 * width))
        for d in range(self.rank) if self.major == 3 else reversed(range(self.rank)):
            if d == reduced:
                recipe.repeat("warp", self.warps[d])
            else:
                recipe.take("warp", d, self.warps[d])
        recipe.fill("register", [inner, outer, *range(self.rank - 2)])
        return recipe.layout()


@dataclass(frozen=True, eq=False)
class _Derived(RegisterEncoding):
    """An encoding defined by its `parent`, which may be one that layoutc does not model."""

    @property
    def base(self) -> RegisterEncoding:
        parent = modelled(self.parent)  # type: ignore[attr-defined]
        self._require(isinstance(parent, RegisterEncoding), "its parent is no register encoding")
        assert isinstance(parent, RegisterEncoding)
        return parent

    @property
    def warp_count(self) -> int:
        return self.base.warp_count


@dataclass(frozen=True, eq=False)
class DotOperand(_Derived):
    """The left (0) or right (1) operand of a dot whose result has the encoding `parent`."""

    kind = "ttg.dot_op"

    index: int = spelled("opIdx")
    parent: Interned = spelled("parent")
    width: int = spelled("kWidth", 0)

    def __post_init__(self) -> None:
        self._require(self.index in (0, 1), "opIdx is 0 or 1")

    @property
    def rank(self) -> int:
        return self.base.rank

    def _build(self, shape: Shape, version: TritonVersion) -> LinearLayout:
        if not isinstance(self.base, Blocked | Linear | _Derived):
            self._require_sizes("kWidth", self.width)
        return self.base._operand(self.index, self.width, shape, version)


@dataclass(frozen=True, eq=False)
class Slice(_Derived):
    """What is left of `parent` once a dimension is reduced away."""

    kind = "ttg.slice"

    dimension: int = spelled("dim")
    parent: Interned = spelled("parent")

    @property
    def rank(self) -> int:
        return self.base.rank - 1

    def _build(self, shape: Shape, version: TritonVersion) -> LinearLayout:
        self._require(self.dimension <= self.rank, f"its parent has no dim {self.dimension}")
        expanded = (*shape[: self.dimension], 1, *shape[self.dimension :])
        return without_register_copies(self.base.layout(expanded, version).reshape(shape))


@dataclass(frozen=True, eq=False)
class Linear(RegisterEncoding):
    kind = "ttg.linear"
    ignores_other_keys = True

    register: Bases = spelled("register")
    lane: Bases = spelled("lane")
    warp: Bases = spelled("warp")
    block: Bases = spelled("block")

    @classmethod
    def of(cls, layout: LinearLayout) -> Linear:
        """Spells out a register layout."""
        return cls(*(tuple(map(tuple, bases)) for bases in layout.bases.values()))

    def __post_init__(self) -> None:
        self._require(self._bases, "it has no bases")
        self._require_rank("the layout", self._bases)

    @property
    def _bases(self) -> Bases:
        return self.register + self.lane + self.warp + self.block

    @property
    def rank(self) -> int:
        return len(self._bases[0])

    @property
    def own_shape(self) -> Shape:
        return spanned_shape(self._bases)

    @property
    def warp_count(self) -> int:
        return 1 << len(self.warp)

    def _build(self, shape: Shape, version: TritonVersion) -> LinearLayout:
        recipe = Recipe(THREAD_INPUTS, shape, ())

        def clipped(basis: Shape) -> int:
            return sum([recipe.element(d, index) for d, index in enumerate(basis) if index])

        kept = [basis for basis in self.register if clipped(basis) or not any(basis)]
        for name, bases in zip(
            recipe.columns, (kept, self.lane, self.warp, self.block), strict=True
        ):
            recipe.columns[name] += map(clipped, bases)
        for dimension, size in enumerate(self.own_shape):
            recipe.next_bits(dimension, size)
        seen = [d for basis in self.register for d, index in enumerate(basis) if index]
        recipe.fill("register", dict.fromkeys([*seen, *reversed(range(self.rank))]))
        layout = recipe.layout()
        self._require(layout.is_surjective(), "its bases leave out some elements")
        return layout
