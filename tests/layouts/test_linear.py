"""The algebra, against tables made by brute force."""

from itertools import product
from math import prod

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from layoutc import LayoutError
from layoutc.layouts import LinearLayout, compare, identity, zeros

shapes = st.lists(st.sampled_from([1, 2, 4]), min_size=1, max_size=3)


@st.composite
def layouts(draw, shape=None, inputs=("a", "b"), bits=None, outputs=None):
    shape = shape or draw(shapes)
    coordinate = st.tuples(*(st.integers(0, size - 1) for size in shape))
    counts = bits or [draw(st.integers(0, 3)) for _ in inputs]
    bases = {
        name: [draw(coordinate) for _ in range(n)] for name, n in zip(inputs, counts, strict=True)
    }
    return LinearLayout.from_bases(bases, shape, outputs)


@st.composite
def bijections(draw, shape):
    """Random row operations on the identity."""
    columns = [1 << bit for bit in range(prod(shape).bit_length() - 1)]
    for _ in range(len(columns) * 2):
        target, source = (draw(st.integers(0, len(columns) - 1)) for _ in range(2))
        if target != source:
            columns[target] ^= columns[source]
    return LinearLayout.from_bases({"offset": [np.unravel_index(c, shape) for c in columns]}, shape)


def table(layout):
    """Each location's coordinate, as a matrix product over GF(2) would give it."""
    found = {}
    for location in product(*(range(1 << len(bases)) for bases in layout.bases.values())):
        coordinate = np.zeros(len(layout.shape), int)
        for value, bases in zip(location, layout.bases.values(), strict=True):
            for bit, basis in enumerate(bases):
                coordinate ^= np.array(basis) * (value >> bit & 1)
        found[location] = tuple(coordinate)
    return found


@given(layouts())
def test_apply_xors_the_bases(layout):
    for (a, b), coordinate in table(layout).items():
        assert layout.apply(a=a, b=b) == coordinate


@given(layouts())
def test_surjective_and_injective_count_the_distinct_coordinates(layout):
    held = list(table(layout).values())
    assert layout.is_surjective() == (len(set(held)) == prod(layout.shape))
    assert layout.is_injective() == (len(set(held)) == len(held))


@given(layouts())
def test_the_inverse_finds_the_first_copy(layout):
    if not layout.is_surjective():
        with pytest.raises(LayoutError, match="no location holds"):
            layout.invert()
        return
    places = table(layout)
    for coordinate, place in table(layout.invert()).items():
        assert place == min((p for p in places if places[p] == coordinate), key=lambda p: p[::-1])


@given(st.data())
def test_compose_applies_one_after_the_other(data):
    inner = data.draw(layouts(shape=[4, 8], outputs=["x", "y"]))
    outer = data.draw(layouts(inputs=("x", "y"), bits=[2, 3]))
    through = table(outer)
    assert table(inner.compose(outer)) == {key: through[c] for key, c in table(inner).items()}


@given(layouts(shape=[4, 2]), layouts(shape=[2, 4]))
def test_the_product_tiles_the_first_by_the_second(inner, outer):
    tiled = table(inner * outer)
    for (low, within), (high, tile) in product(table(inner).items(), table(outer).items()):
        location = tuple(a + b * inner.size(n) for a, b, n in zip(low, high, "ab", strict=True))
        assert tiled[location] == tuple(np.array(tile) * inner.shape + within)


@given(layouts(), layouts(), layouts())
def test_the_product_is_associative(a, b, c):
    assert (a * b) * c == a * (b * c)


@given(st.data())
def test_views_move_elements_as_numpy_does(data):
    layout = data.draw(layouts(shape=data.draw(shapes)))
    order = data.draw(st.permutations(range(len(layout.shape))))
    shape = data.draw(st.permutations(layout.shape))
    elements = np.arange(prod(layout.shape)).reshape(layout.shape)
    viewed = elements.transpose(order).reshape(shape)
    after = table(layout.transpose(order).reshape(shape))
    assert all(viewed[after[key]] == elements[c] for key, c in table(layout).items())


@given(bijections((4, 8)), bijections((4, 8)))
def test_the_witness_is_the_first_element_placed_differently(a, b):
    in_a, in_b = ({c: location[0] for location, c in table(x).items()} for x in (a, b))
    moved = [c for c in sorted(in_a) if in_a[c] != in_b[c]]
    verdict = compare(a, b)
    assert bool(verdict) == (not moved)
    if moved:
        witness = verdict.witness
        assert witness.element == moved[0]
        assert (witness.first["offset"], witness.second["offset"]) == (
            in_a[moved[0]],
            in_b[moved[0]],
        )


def test_a_row_major_tile_is_a_product_of_identities():
    tile = identity(4, "offset", "dim1") * identity(2, "offset", "dim0") * zeros(2, "warp", "dim0")
    assert tile.bases == {"offset": [[1, 0], [2, 0], [0, 1]], "warp": [[0, 0]]}


@pytest.mark.parametrize(
    "attempt",
    [
        lambda tile: tile.reshape([3]),
        lambda tile: tile.reshape([8]),
        lambda tile: tile.transpose([1]),
        lambda tile: tile.apply(offset=4),
        lambda tile: tile.compose(tile),
    ],
)
def test_impossible_requests_are_layout_errors(attempt):
    with pytest.raises(LayoutError):
        attempt(identity(4, "offset", "dim0"))
