"""Arithmetic against Python's exact integers, and rounding against a search of every value."""

from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import layoutc
from layoutc.sim.numbers import convert_float, multiply

SMALL_FLOATS = [np.float16, ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2]
WRAP = 1 << 32
INTEGER_OPS = {
    "arith.addi": lambda a, b: a + b,
    "arith.muli": lambda a, b: a * b,
    "arith.divsi": lambda a, b: int(Fraction(a, b)),
    "arith.remsi": lambda a, b: a - b * int(Fraction(a, b)),
    "arith.ceildivsi": lambda a, b: -(-a // b),
    "arith.divui": lambda a, b: (a % WRAP) // (b % WRAP),
    "arith.minui": lambda a, b: min(a % WRAP, b % WRAP),
    "tt.mulhiui": lambda a, b: (a % WRAP) * (b % WRAP) // WRAP,
    "arith.shli": lambda a, b: a << b,
    "arith.shrsi": lambda a, b: a >> b,
    "arith.shrui": lambda a, b: a % WRAP >> b,
}
int32s = st.integers(-(1 << 31) + 1, (1 << 31) - 1)


@pytest.mark.parametrize("name", INTEGER_OPS)
@given(int32s, int32s)
def test_integers_wrap_and_truncate_as_in_llvm(name, a, b):
    assume(b)
    b = b % 32 if ".sh" in name else b
    text = f"""tt.func public @f(%out: !tt.ptr<i32>, %a: i32, %b: i32) {{
      %c = {name} %a, %b : i32
      tt.store %out, %c : !tt.ptr<i32>
      tt.return
    }}"""
    out = np.zeros(1, np.int32)
    layoutc.simulate(text, 1, out, a, b)
    assert int(out[0]) % WRAP == INTEGER_OPS[name](a, b) % WRAP


def finite_values(dtype):
    size = np.dtype(dtype).itemsize
    codes = np.arange(1 << 8 * size - 1).astype(f"u{size}")
    with np.errstate(invalid="ignore"):
        values = codes.view(dtype).astype(np.float64)
    return values[np.isfinite(values)]


@pytest.mark.parametrize("dtype", SMALL_FLOATS)
@given(st.data())
def test_floats_round_to_the_nearest_even_or_toward_zero(dtype, data):
    values = finite_values(dtype)
    code = data.draw(st.integers(0, len(values) - 2))
    share = data.draw(st.sampled_from([0, 0.25, 0.5, 0.75]))
    x = np.float32(values[code] + share * (values[code + 1] - values[code]))
    nearest = code + (share > 0.5 or (share == 0.5 and code % 2))
    assert float(convert_float(-x, np.dtype(dtype))) == -values[nearest]
    assert float(convert_float(x, np.dtype(dtype), toward_zero=True)) == values[code]


@pytest.mark.parametrize(("dtype", "largest"), [(SMALL_FLOATS[2], 448), (SMALL_FLOATS[3], 57344)])
def test_8_bit_floats_saturate(dtype, largest):
    converted = convert_float(np.array([1e9, -np.inf, np.nan], np.float32), np.dtype(dtype))
    np.testing.assert_array_equal(converted.astype(np.float32), [largest, -largest, np.nan])


def test_products_are_summed_in_f32_and_tf32_drops_13_bits():
    ones = np.ones((1, 4099), np.float16)
    assert multiply(ones, ones.T, np.zeros((1, 1), np.float32)) == 4099
    x = np.full((1, 1), 1 + 2**-10 + 2**-11, np.float32)
    assert multiply(x, np.ones_like(x), np.zeros_like(x), tf32=True) == 1 + 2**-10
