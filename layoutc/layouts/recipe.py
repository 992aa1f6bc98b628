"""Builds an encoding's layout as a running product of identities, one factor at a time."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from layoutc.layouts.linear import LinearLayout, Shape, dimension_names, log2

Bases = tuple[tuple[int, ...], ...]


class Recipe:
    """Hands out the bits of each tensor dimension, lowest first, to the inputs that ask for them.

    `tile` is the part of the shape that one thread block of the cluster holds. A bit beyond the
    tile becomes a zero basis, so a layout that is too large for its tensor holds copies.
    """

    def __init__(self, inputs: Sequence[str], shape: Shape, cluster: Bases) -> None:
        self.shape = shape
        self.columns: dict[str, list[int]] = {name: [] for name in inputs}
        self._taken = [0] * len(shape)
        self._shifts = [0] * len(shape)
        for dimension in range(len(shape) - 1, 0, -1):
            self._shifts[dimension - 1] = self._shifts[dimension] + log2(shape[dimension])
        self.tile = list(shape)
        splits = [[c if c < s else 0 for c, s in zip(b, shape, strict=True)] for b in cluster]
        for split in splits:
            self.tile = [max(1, t // 2) if c else t for c, t in zip(split, self.tile, strict=True)]
        self.columns["block"] = [
            sum(c * self.tile[d] % shape[d] << self._shifts[d] for d, c in enumerate(split))
            for split in splits
        ]

    def element(self, dimension: int, index: int) -> int:
        """The packed coordinate that is `index` in one dimension and 0 in the others."""
        return index << self._shifts[dimension] if index < self.tile[dimension] else 0

    def next_bits(self, dimension: int, size: int) -> list[int]:
        """Uses up the next `log2(size)` bits of a dimension."""
        first = self._taken[dimension]
        self._taken[dimension] = end = first + max(0, size.bit_length() - 1)
        shift, limit = self._shifts[dimension], self.tile[dimension].bit_length() - 1
        return [1 << shift + bit if bit < limit else 0 for bit in range(first, end)]

    def take(self, name: str, dimension: int, size: int) -> None:
        """Multiplies by `identity(size, name, dimension)`."""
        if size > 1:
            self.columns[name] += self.next_bits(dimension, size)

    def repeat(self, name: str, size: int) -> None:
        """Multiplies by `zeros(size, name)`."""
        self.columns[name] += [0] * log2(size)

    def tile_by(self, outer: Mapping[str, Bases]) -> None:
        """Multiplies by a layout whose bases count in what has been handed out so far."""
        spans = [0] * len(self.shape)
        for name, bases in outer.items():
            for basis in bases:
                indices = [(c << self._taken[d]) % self.tile[d] for d, c in enumerate(basis)]
                self.columns[name].append(sum(map(self.element, range(len(basis)), indices)))
                spans = [max(span, c.bit_length()) for span, c in zip(spans, basis, strict=True)]
        self._taken = [taken + span for taken, span in zip(self._taken, spans, strict=True)]

    def fill(self, name: str, order: Iterable[int], up_to: Sequence[int] | None = None) -> None:
        """Gives an input every bit still missing from the tile, or from the shape `up_to`."""
        for dimension in order:
            self.take(name, dimension, (up_to or self.tile)[dimension] >> self._taken[dimension])

    def layout(self) -> LinearLayout:
        columns = tuple(map(tuple, self.columns.values()))
        outputs = dimension_names(len(self.shape))
        return LinearLayout(tuple(self.columns), columns, outputs, self.shape)
