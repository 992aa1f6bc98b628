"""To and from Triton's `LinearLayout` and Gluon's layout objects."""

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from triton.experimental.gluon import language as gl
from triton.tools import LinearLayout as Theirs

import layoutc
from layoutc.dialects.reading import read_encoding
from tests.layouts import questions, wheel

ANY = questions.SHARED | questions.REGISTERS | questions.TENSOR_MEMORY
LINEAR = (
    "#ttg.linear<{register = [[32]], lane = [[1], [2], [4], [8], [16]], warp = [], block = []}>"
)


@given(ANY)
@example((LINEAR, [64]))
@example(("#ttg.shared_linear<{offset = [[0, 1], [1, 1]]}, alignment = 128>", [2, 2]))
@example(("#ttg.padded_shared<[4:+1, 8:+2] {order = [0, 1], shape = [4, 4]}>", [4, 4]))
def test_triton_prints_our_gluon_object_as_the_same_encoding(question):
    text, shape = question
    ours = layoutc.to_gluon(text)
    hash(ours)  # A layout is a `constexpr`, and so part of a kernel's cache key.
    assert read_encoding(wheel.spelling(ours, shape)) is read_encoding(text)
    assert layoutc.from_gluon(ours) is read_encoding(text)


@given(questions.SHARED | questions.REGISTERS)
def test_tritons_gluon_object_stands_for_its_text(question):
    assert layoutc.from_gluon(wheel.gluon_layout(*question)) is read_encoding(question[0])


@settings(max_examples=50)
@given(questions.REGISTERS if wheel.IS_OLDEST else questions.SHARED | questions.REGISTERS)
def test_a_map_becomes_the_gluon_object_that_lists_its_bases(question):
    layout = layoutc.layout(*question, version=wheel.VERSION)
    assert wheel.bases_of(layoutc.to_gluon(layout), layout.shape) == layout.bases


@settings(max_examples=50)
@given(ANY, st.data())
def test_tritons_linear_layout_maps_as_ours_does(question, data):
    ours = layoutc.layout(*question)
    theirs = layoutc.to_triton(ours)
    place = {name: data.draw(st.integers(0, ours.size(name) - 1)) for name in ours.inputs}
    assert theirs.apply(place) == dict(zip(ours.outputs, ours.apply(**place), strict=True))
    assert layoutc.from_triton(theirs) == ours


def test_tritons_objects_serve_wherever_an_encoding_does():
    tile = Theirs.identity_1d(8, "offset", "dim1") * Theirs.identity_1d(4, "offset", "dim0")
    assert layoutc.equivalent(tile, gl.SwizzledSharedLayout(1, 1, 1, [1, 0]), (4, 8))
    assert not layoutc.equivalent(tile, gl.SwizzledSharedLayout(1, 1, 1, [0, 1]), (4, 8))


@pytest.mark.parametrize(
    ("convert", "argument", "complaint"),
    [
        (layoutc.from_gluon, gl.AutoLayout(), "no model of AutoLayout"),
        (layoutc.from_triton, LINEAR, "not a str"),
        (layoutc.to_triton, LINEAR, "not a str"),
        (layoutc.to_gluon, "#ttg.amd_mfma<{version = 3}>", "no model of #ttg.amd_mfma"),
        (
            layoutc.to_gluon,
            "#ttng.tensor_memory_scales_encoding<blockRepOrder = kThenMn>",
            "no field for blockRepOrder",
        ),
    ],
)
def test_what_has_no_counterpart_says_why(convert, argument, complaint):
    with pytest.raises(layoutc.LayoutError, match=complaint):
        convert(argument)
