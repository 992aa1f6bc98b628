"""NaN, infinities and signed zeros come out of a rewritten kernel as they do out of the original.

The finite numbers are 0 and 1 with either sign, so that no order of adding or multiplying rounds.
"""

from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from triton.compiler import ASTSource

import layoutc
from layoutc.bridge.toolchain import Toolchain
from tests.cases import extreme
from tests.schedule.test_reductions import PERSISTENT, VERSION, optimize, rewritten

NUMBERS = [np.nan, np.inf, -np.inf, -0.0, 0.0, 1.0, -1.0]
SPLIT, STREAM = "split-reduction{splits=5}", "stream-k{sms=7 dynamic=bounded}"
LENGTH = 24
"""Three blocks: a persistent kernel pads them, and two of five splits are empty."""


def bits(number):
    return None if number is None else int(np.float32(number).view(np.uint32))


@cache
def ttir(kernel, kind, start, **more):
    constants = {"START": start, "KIND": kind, **more}
    signature = {"x": "*fp32", "out": "*fp32", "N": "i32"} | dict.fromkeys(constants, "constexpr")
    return Toolchain.create(90).ttir_of(ASTSource(kernel, signature, constants))


def result(text, x, n):
    out = np.zeros(256, np.float32)
    layoutc.simulate(text, 1, x, out, n, version=VERSION)
    return out


def assert_same(got, expected, signs):
    np.testing.assert_array_equal(got, expected)
    if signs:
        np.testing.assert_array_equal(*(np.signbit(x[expected == 0]) for x in (got, expected)))


def keeps_signs(kind, style):
    """Which zero a maximum takes, or a block's sum that cancels is subtracted from, goes by order."""
    return kind in ("sum", "product") or (kind == "difference" and style != "inner")


def check_reduction(kind, style, start, rows):
    original = ttir(extreme.reduction, kind, bits(start), STYLE=style)
    bound = optimize(original, f"bind-args{{N={LENGTH}}}")[0]
    texts = rewritten(bound, PERSISTENT), rewritten(bound, SPLIT)
    for row in rows:
        expected = result(original, row, LENGTH)
        for text in texts:
            assert_same(result(text, row, LENGTH), expected, keeps_signs(kind, style))


@st.composite
def rows(draw):
    """Of few different numbers, since a blank lane shows only where all the others agree."""
    numbers = st.sampled_from(draw(st.lists(st.sampled_from(NUMBERS), min_size=1, max_size=2)))
    row = draw(st.lists(numbers, min_size=LENGTH, max_size=LENGTH))
    return np.float32([draw(st.sampled_from(NUMBERS)), *row])


@settings(max_examples=30)
@given(
    st.sampled_from(extreme.KINDS),
    st.sampled_from(extreme.STYLES),
    st.sampled_from([None, *NUMBERS]),
    st.lists(rows(), min_size=3, max_size=3),
)
def test_a_reduction_of_any_numbers_gives_the_same(kind, style, start, rows):
    check_reduction(kind, style, start, rows)


@pytest.mark.parametrize(
    ("kind", "style", "start", "number"),
    [
        ("max", "lanes", np.nan, np.nan),
        ("max", "inner", None, np.nan),
        ("min", "masked", None, np.nan),
        ("min", "apart", np.nan, np.nan),
        ("sum", "lanes", -0.0, -0.0),
        ("sum", "masked", None, -0.0),
        ("difference", "masked", -0.0, 0.0),
    ],
)
def test_a_row_of_identities_stays_one(kind, style, start, number):
    row = np.full(LENGTH + 1, number, np.float32)
    check_reduction(kind, style, start, [row])


@pytest.mark.parametrize(("kind", "start"), [("max", np.nan), ("min", None)])
def test_a_streamed_tile_of_nans_stays_one(kind, start):
    text = rewritten(ttir(extreme.peaks_of_products, kind, bits(start)), STREAM)
    assert np.isnan(result(text, np.full(1 + 256 * 20, np.nan, np.float32), 16 * 20)).all()
