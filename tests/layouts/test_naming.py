"""From a map back to a name."""

import pytest
from hypothesis import given, settings

import layoutc
from layoutc.layouts import Linear, LinearLayout, SharedLinear, identity
from tests.layouts import questions, wheel


@settings(max_examples=80)
@given(questions.SHARED | questions.blocked() | questions.nvidia_mma() | questions.dot_operand())
def test_a_named_map_gets_a_name_back_that_triton_agrees_with(question):
    text, shape = question
    name = layoutc.simplest_encoding(layoutc.layout(text, shape))
    assert not isinstance(name, Linear | SharedLinear)
    assert wheel.bases(str(name), shape) == wheel.bases(text, shape)


def test_a_map_with_no_name_is_spelled_out():
    layout = LinearLayout.from_bases({"offset": [[2], [1]]}, (4,))
    name = layoutc.simplest_encoding(layout)
    assert str(name) == "#ttg.shared_linear<{offset = [[2], [1]]}, alignment = 16>"


def test_a_product_is_named_by_its_dimensions_and_not_by_their_order():
    tile = identity(8, "offset", "dim1") * identity(4, "offset", "dim0")
    name = layoutc.simplest_encoding(tile)
    assert (name.max_phase, name.order) == (1, (1, 0))
    assert layoutc.equivalent(tile, name, (4, 8))


def test_the_search_is_bounded_for_a_map_of_many_dimensions():
    bases = {"register": [], "lane": [[0] * 30] * 30, "warp": [], "block": []}
    assert isinstance(layoutc.simplest_encoding(LinearLayout.from_bases(bases, (1,) * 30)), Linear)


@pytest.mark.parametrize(
    ("bases", "complaint"), [({"offset": [[1]]}, "leaves out"), ({"x": [[1], [2]]}, "from x")]
)
def test_a_map_that_no_encoding_has_says_why(bases, complaint):
    with pytest.raises(layoutc.LayoutError, match=complaint):
        layoutc.simplest_encoding(LinearLayout.from_bases(bases, (4,)))
