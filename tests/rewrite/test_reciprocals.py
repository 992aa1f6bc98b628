"""Division by a reciprocal, against Python's integers."""

import numpy as np
from hypothesis import example, given, settings
from hypothesis import strategies as st

import layoutc
from layoutc.dialects import arith
from layoutc.rewrite.reciprocals import divide_by_reciprocal

KERNEL = """
tt.func public @divide(%x: i32, %d: i32, %trips: i32, %out: !tt.ptr<i32>) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  scf.for %k = %c0 to %trips step %c1 : i32 {
    %whole = arith.divsi %x, %d : i32
    %rest = arith.remsi %x, %d : i32
    %next = tt.addptr %out, %c1 : !tt.ptr<i32>, i32
    tt.store %out, %whole : !tt.ptr<i32>
    tt.store %next, %rest : !tt.ptr<i32>
  }
  tt.return
}
"""
LEAST, MOST = -(2**31), 2**31 - 1
WORDS = st.integers(LEAST, MOST)


def divided(x, d, trips=1):
    module, out = layoutc.parse(KERNEL), np.full(2, 7, np.int32)
    for op in module.find(arith.DivSI) + module.find(arith.RemSI):
        divide_by_reciprocal(op)
    assert "divsi" not in str(module) and "divui" not in str(module).partition("scf.for")[2]
    layoutc.simulate(str(module), 1, x, d, trips, out)
    return out.tolist()


@settings(max_examples=150, derandomize=True, deadline=None)
@given(WORDS, WORDS.filter(bool), st.sampled_from([None, -1, 0, 1]))
@example(LEAST, 1, None)
@example(LEAST, LEAST, None)
@example(LEAST, 3, None)
@example(MOST, MOST, None)
@example(MOST, -1, None)
def test_quotient_and_remainder_round_toward_zero(x, d, beside_a_multiple):
    if beside_a_multiple is not None:
        x = min(max(x // d * d + beside_a_multiple, LEAST + 1), MOST)
    whole = abs(x) // abs(d) * (1 if (x < 0) == (d < 0) else -1)
    assert divided(x, d) == [whole if whole <= MOST else LEAST, x - whole * d]


def test_a_loop_with_no_trips_may_have_a_divisor_of_zero():
    assert divided(5, 0, trips=0) == [7, 7]
