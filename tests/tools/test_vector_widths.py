"""Our vector widths, against those in the PTX of the installed Triton."""

import pytest

import layoutc
from layoutc.bridge.compat import installed_version
from tests.cases import CASES
from tests.cases.model import ttgir
from tools.vector_widths.emitted import finished, widths
from tools.vector_widths.verdicts import BOTH_WRONG, EQUAL, FAULTS, drawn_verdicts, verdict_on

KERNEL = """
tt.func public @f(%out: !tt.ptr<f16> {tt.divisibility = 16 : i32}, %n: i32 {tt.divisibility = 16 : i32}) {
  %range = tt.make_range {start = 0 : i32, end = 1024 : i32} : tensor<1024xi32>
  %c16 = arith.constant dense<16> : tensor<1024xi32>
  %start = tt.splat %n : i32 -> tensor<1024xi32>
  %index = arith.addi %start, %range : tensor<1024xi32>
  %quotient = arith.divsi %index, %c16 : tensor<1024xi32>
  %row = arith.muli %quotient, %c16 : tensor<1024xi32>
  %offset = arith.addi %row, %range : tensor<1024xi32>
  %outs = tt.splat %out : !tt.ptr<f16> -> tensor<1024x!tt.ptr<f16>>
  %at = tt.addptr %outs, %offset : tensor<1024x!tt.ptr<f16>>, tensor<1024xi32>
  %zeros = arith.constant dense<0.0> : tensor<1024xf16>
  tt.store %at, %zeros : tensor<1024x!tt.ptr<f16>>
  tt.return
}
"""


def widths_in(text):
    return widths(*finished(layoutc.parse(text, version=str(installed_version()))))


@pytest.mark.parametrize("seed", range(2))
def test_random_stores_are_right_and_as_wide_as_tritons(seed):
    verdicts = drawn_verdicts(seed)
    assert len(verdicts) > 20
    assert {n: v for n, v in verdicts.items() if v in (*FAULTS, BOTH_WRONG)} == {}


def test_an_example_is_as_wide_as_triton_makes_it():
    found = widths_in(ttgir(CASES["pointer_matmul"], 90))
    assert {verdict_on(width) for width in found} == {EQUAL}


def test_triton_vectorizes_a_signed_quotient_that_is_not_constant_below_zero():
    (width,) = widths_in(KERNEL)
    assert (width.ours, width.tritons) == (1, 8)
    n = -16
    offsets = [int((n + place) / 16) * 16 + place for place in range(8)]
    assert offsets != list(range(offsets[0], offsets[0] + 8))
