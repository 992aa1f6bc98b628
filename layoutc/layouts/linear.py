"""Linear maps over GF(2), from hardware locations to tensor coordinates.

Take a 4x4 tile stored row by row, with the columns of each row XORed by the row's number:

    offset   0 1 2 3      4 5 6 7      8 9 10 11    12 13 14 15
    row      0 0 0 0      1 1 1 1      2 2 2  2     3  3  3  3
    column   0 1 2 3      1 0 3 2      2 3 0  1     3  2  1  0

Four entries say it all. Offsets 1, 2, 4 and 8 hold (0, 1), (0, 2), (1, 1) and (2, 2); these are
the *bases*. Any other offset holds the XOR of the bases of its set bits: 6 = 2 + 4 holds
(0, 2) ^ (1, 1) = (1, 3). Every Triton encoding is a name for such a list of bases.
"""

from __future__ import annotations

import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from math import prod

from layoutc import notebook
from layoutc.errors import LayoutError

Shape = tuple[int, ...]


def is_power_of_two(number: int) -> bool:
    return number > 0 and number & (number - 1) == 0


def log2(size: int) -> int:
    return size.bit_length() - 1


def pack(coordinate: Sequence[int], shape: Sequence[int]) -> int:
    """The row-major index of a coordinate. With sizes that are powers of two, XOR commutes."""
    packed = 0
    for component, size in zip(coordinate, shape, strict=True):
        packed = packed * size + component
    return packed


def pack_all(coordinates: Iterable[Sequence[int]], shape: Sequence[int]) -> tuple[int, ...]:
    strides = [prod(shape[after:]) for after in range(1, len(shape) + 1)]
    return tuple([sum(map(operator.mul, coordinate, strides)) for coordinate in coordinates])


def unpack(index: int, shape: Sequence[int]) -> tuple[int, ...]:
    coordinate = []
    for size in reversed(shape):
        index, component = divmod(index, size)
        coordinate.append(component)
    return tuple(reversed(coordinate))


def combine(columns: Iterable[int], bits: int) -> int:
    """The XOR of the columns that `bits` selects."""
    total = 0
    for column in columns:
        if bits & 1:
            total ^= column
        bits >>= 1
    return total


def span_of(columns: Iterable[int]) -> set[int]:
    """Every XOR of some of the columns."""
    reached = {0}
    for column in columns:
        reached |= {vector ^ column for vector in reached}
    return reached


class Span:
    """The vectors that XORs of some columns reach, and for each the least choice of columns."""

    def __init__(self, columns: Iterable[int] = ()) -> None:
        self._pivots: dict[int, tuple[int, int]] = {}
        for position, column in enumerate(columns):
            rest, choice = self._reduce(column)
            if rest:
                self._pivots[rest.bit_length()] = rest, choice ^ 1 << position

    def _reduce(self, vector: int) -> tuple[int, int]:
        choice = 0
        while pivot := self._pivots.get(vector.bit_length()):
            vector ^= pivot[0]
            choice ^= pivot[1]
        return vector, choice

    @property
    def dimension(self) -> int:
        return len(self._pivots)

    def solve(self, vector: int) -> int | None:
        """The bits that select columns whose XOR is `vector`, or None if it is out of reach."""
        rest, choice = self._reduce(vector)
        return None if rest else choice


@cache
def dimension_names(rank: int) -> tuple[str, ...]:
    return tuple([f"dim{dimension}" for dimension in range(rank)])


def check_shape(shape: Sequence[int]) -> None:
    if not all(map(is_power_of_two, shape)):
        raise LayoutError(f"every size must be a power of two, got {spell_shape(shape)}")


def as_shape(sizes: Iterable[int]) -> Shape:
    """A caller's sizes, which may be NumPy's integers, as plain ones."""
    try:
        return tuple(map(operator.index, sizes))
    except TypeError:
        raise LayoutError(f"a shape is a sequence of integers, not {sizes!r}") from None


def spell_shape(shape: Sequence[int]) -> str:
    return "x".join(map(str, shape))


@dataclass(frozen=True)
class LinearLayout:
    """A map from named input dimensions to named output dimensions.

    `columns[i][b]` is the output for bit `b` of `inputs[i]`, as a row-major index into `shape`.
    """

    inputs: tuple[str, ...]
    columns: tuple[tuple[int, ...], ...]
    outputs: tuple[str, ...]
    shape: Shape

    @classmethod
    def from_bases(
        cls,
        bases: Mapping[str, Iterable[Sequence[int]]],
        shape: Sequence[int],
        outputs: Sequence[str] | None = None,
    ) -> LinearLayout:
        shape = as_shape(shape)
        check_shape(shape)
        listed = [[as_shape(basis) for basis in vectors] for vectors in bases.values()]
        for basis in (basis for vectors in listed for basis in vectors):
            if len(basis) != len(shape) or unpack(pack(basis, shape), shape) != basis:
                raise LayoutError(f"basis {list(basis)} lies outside {spell_shape(shape)}")
        names = dimension_names(len(shape)) if outputs is None else tuple(outputs)
        return cls(tuple(bases), tuple(pack_all(v, shape) for v in listed), names, shape)

    @property
    def bases(self) -> dict[str, list[list[int]]]:
        """For each input, the coordinates at 1, 2, 4, ..., as Triton lists them."""
        return {
            name: [list(unpack(column, self.shape)) for column in columns]
            for name, columns in zip(self.inputs, self.columns, strict=True)
        }

    def __getitem__(self, name: str) -> tuple[int, ...]:
        """The packed columns of one input; none if the layout lacks it."""
        return self.columns[self.inputs.index(name)] if name in self.inputs else ()

    def size(self, name: str) -> int:
        """How many values an input takes."""
        return 1 << len(self[name])

    @property
    def all_columns(self) -> tuple[int, ...]:
        return sum(self.columns, ())

    @property
    def index_bits(self) -> list[int]:
        """1, 2, 4 and so on: the bits of a row-major index into `shape`."""
        return [1 << bit for bit in range(log2(prod(self.shape)))]

    def apply(self, **location: int) -> tuple[int, ...]:
        """The coordinate held at a location. Inputs left out are 0."""
        index = 0
        for name, value in location.items():
            if name not in self.inputs or not 0 <= value < self.size(name):
                raise LayoutError(f"the layout has no {name} {value}")
            index ^= combine(self[name], value)
        return unpack(index, self.shape)

    def is_surjective(self) -> bool:
        return 1 << Span(self.all_columns).dimension == prod(self.shape)

    def is_injective(self) -> bool:
        return Span(self.all_columns).dimension == len(self.all_columns)

    def __mul__(self, outer: LinearLayout) -> LinearLayout:
        """Tiles `self` by `outer`: in a dimension that both have, `self` keeps the low bits."""
        inner_sizes = dict(zip(self.outputs, self.shape, strict=True))
        sizes = dict(inner_sizes)
        for name, size in zip(outer.outputs, outer.shape, strict=True):
            sizes[name] = sizes.get(name, 1) * size
        bases: dict[str, list[list[int]]] = {}
        for factor, scales in (self, {}), (outer, inner_sizes):
            for name, vectors in factor.bases.items():
                named = [dict(zip(factor.outputs, vector, strict=True)) for vector in vectors]
                bases.setdefault(name, []).extend(
                    [basis.get(output, 0) * scales.get(output, 1) for output in sizes]
                    for basis in named
                )
        return LinearLayout.from_bases(bases, list(sizes.values()), list(sizes))

    def compose(self, outer: LinearLayout) -> LinearLayout:
        """`outer` after `self`. Each output of `self` must be an input of `outer`."""
        through: list[int] = []
        for name, size in zip(reversed(self.outputs), reversed(self.shape), strict=True):
            if name not in outer.inputs or size > outer.size(name):
                raise LayoutError(f"cannot compose: the outer layout has no {name} of size {size}")
            through += outer[name][: log2(size)]
        columns = tuple(tuple(combine(through, column) for column in c) for c in self.columns)
        return LinearLayout(self.inputs, columns, outer.outputs, outer.shape)

    def invert(self) -> LinearLayout:
        """The map from a coordinate to its location; of several copies, to the first."""
        span = Span(self.all_columns)
        sizes = tuple(map(self.size, self.inputs))
        columns = []
        stride = prod(self.shape)
        for size in self.shape:
            stride //= size
            places = []
            for bit in range(log2(size)):
                choice = span.solve(stride << bit)
                if choice is None:
                    missing = unpack(stride << bit, self.shape)
                    raise LayoutError(f"cannot invert: no location holds element {missing}")
                places.append(pack(unpack(choice, sizes[::-1])[::-1], sizes))
            columns.append(tuple(places))
        return LinearLayout(self.outputs, tuple(columns), self.inputs, sizes)

    def locate(self, coordinate: Sequence[int]) -> dict[str, int]:
        """The first location that holds a coordinate."""
        if len(coordinate) != len(self.shape):
            raise LayoutError(f"{spell_shape(self.shape)} has no element {tuple(coordinate)}")
        place = self.invert().apply(**dict(zip(self.outputs, coordinate, strict=True)))
        return dict(zip(self.inputs, place, strict=True))

    def transpose(self, order: Sequence[int]) -> LinearLayout:
        """The same storage, seen with dimension `order[k]` as dimension `k`."""
        if sorted(order) != list(range(len(self.shape))):
            raise LayoutError(f"{list(order)} is no permutation of {len(self.shape)} dimensions")
        shape = tuple(self.shape[dimension] for dimension in order)

        def moved(column: int) -> int:
            coordinate = unpack(column, self.shape)
            return pack([coordinate[dimension] for dimension in order], shape)

        columns = tuple(tuple(map(moved, columns)) for columns in self.columns)
        return LinearLayout(self.inputs, columns, self.outputs, shape)

    def reshape(self, shape: Sequence[int]) -> LinearLayout:
        """The same storage, seen in another shape. Row-major indices do not change."""
        check_shape(shape)
        if prod(shape) != prod(self.shape):
            raise LayoutError(f"cannot reshape {spell_shape(self.shape)} to {spell_shape(shape)}")
        return LinearLayout(self.inputs, self.columns, dimension_names(len(shape)), tuple(shape))

    def _repr_html_(self) -> str:
        return notebook.draw_layout(self)

    def replacing(self, **columns: Iterable[int]) -> LinearLayout:
        """A copy in which the named inputs have other packed columns."""
        new = tuple(tuple(columns.get(name, self[name])) for name in self.inputs)
        return LinearLayout(self.inputs, new, self.outputs, self.shape)


def identity(size: int, source: str, destination: str) -> LinearLayout:
    """Maps each of `size` values of `source` to the same value of `destination`."""
    check_shape([size])
    columns = tuple(1 << bit for bit in range(log2(size)))
    return LinearLayout((source,), (columns,), (destination,), (size,))


def zeros(size: int, source: str, destination: str) -> LinearLayout:
    """Maps `size` values of `source` to 0: they all hold a copy."""
    check_shape([size])
    return LinearLayout((source,), ((0,) * log2(size),), (destination,), (1,))
