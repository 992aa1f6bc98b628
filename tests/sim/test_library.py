"""libdevice, random numbers and branching combiners, as Triton's front end emits them."""

import math

import numpy as np
import pytest
import triton
import triton.language as tl
from triton.language.extra import libdevice

import layoutc
from tests.cases.model import Case, Problem, blank, normal, ttgir, ttir, wide

X = np.array([-np.inf, -2.5, -0.75, -0.0, 0.5, 1.5, 7.25, np.nan], np.float32)
Y = np.array([1, -2, 0.5, -3, 4, -0.25, 2, 1], np.float32)
INTEGERS = np.array([0, 1, -1, 6, -(1 << 31), (1 << 31) - 1, 1 << 20, -77], np.int32)


def run(kernel, *arguments, stage=ttir, **constants):
    problem = Problem((1,), dict(zip(kernel.arg_names, arguments, strict=False)), {})
    case = Case(kernel, lambda rng, **_: problem, constants)
    layoutc.simulate(stage(case, 90), 1, *arguments)


@triton.jit
def call(x, y, out, NAME: tl.constexpr, BINARY: tl.constexpr):
    lanes = tl.arange(0, 8)
    if BINARY:
        result = getattr(libdevice, NAME)(tl.load(x + lanes), tl.load(y + lanes))
    else:
        result = getattr(libdevice, NAME)(tl.load(x + lanes))
    tl.store(out + lanes, result)


with np.errstate(all="ignore"):
    UNARY = {
        "abs": np.abs(X),
        "round": [-np.inf, -3, -1, 0, 1, 2, 7, np.nan],
        "rint": [-np.inf, -2, -1, 0, 0, 2, 7, np.nan],
        "llrint": [-(2.0**63), -2, -1, 0, 0, 2, 7, -(2.0**63)],
        "trunc": [-np.inf, -2, 0, 0, 0, 1, 7, np.nan],
        "isnan": np.isnan(X),
        "isinf": np.isinf(X),
        "signbit": np.signbit(X),
        "asin": np.arcsin(X),
        "acos": np.arccos(X),
        "atan": np.arctan(X),
        "cosh": np.cosh(X),
        "erfc": [math.erfc(x) for x in X],
        "fast_expf": np.exp(X),
        "rcp_rn": 1 / X,
        "float_as_int": X.view(np.int32),
    }
    BINARY = {
        "atan2": np.arctan2(X, Y),
        "div_rn": X / Y,
        "fast_dividef": X / Y,
        "fmod": np.fmod(X, Y),
        "copysign": np.copysign(X, Y),
    }


@pytest.mark.parametrize("name", UNARY | BINARY)
def test_libdevice_on_floats(name):
    out = blank(8, np.float32)
    run(call, X, Y, out, NAME=name, BINARY=name in BINARY)
    np.testing.assert_allclose(out, np.float32((UNARY | BINARY)[name]), 1e-6)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("abs", np.abs(INTEGERS)),
        ("popc", [0, 1, 32, 2, 1, 31, 1, 29]),
        ("clz", [32, 31, 0, 29, 0, 1, 11, 0]),
        ("ffs", [0, 1, 1, 2, 32, 1, 21, 1]),
        ("mulhi", INTEGERS.astype(np.int64) ** 2 >> 32),
    ],
)
def test_libdevice_on_integers(name, expected):
    out = blank(8, np.int32)
    run(call, INTEGERS, INTEGERS, out, NAME=name, BINARY=name == "mulhi")
    np.testing.assert_array_equal(out, expected)


def test_a_function_that_is_not_known_is_named():
    text = """tt.func public @f(%x: f32) {
      %y = tt.extern_elementwise %x {libname = "", libpath = "", pure = true, symbol = "zeta"} : (f32) -> f32
      tt.return
    }"""
    with pytest.raises(layoutc.SimulationError, match="the library function 'zeta'"):
        layoutc.simulate(text, 1, 2.0)


@triton.jit
def high_halves(x, out):
    values = tl.load(x + tl.arange(0, 4))
    tl.store(out + tl.arange(0, 4), tl.umulhi(values, values))


@pytest.mark.parametrize("bits", [32, 64])
def test_the_high_half_of_a_product_may_have_its_top_bit_set(bits):
    x = np.array([-1, -12345, 1 << bits - 2, 3], f"int{bits}")
    out = np.zeros_like(x)
    run(high_halves, x, out)
    expected = [n * n >> bits for n in x.view(f"uint{bits}").tolist()]
    assert out.view(f"uint{bits}").tolist() == expected


@triton.jit
def draw(uniform, gaussian):
    lanes = tl.arange(0, 4096)
    tl.store(uniform + lanes, tl.rand(1, lanes))
    tl.store(gaussian + lanes, tl.randn(1, lanes))


def test_random_numbers_have_their_distributions():
    uniform, gaussian = blank((2, 4096), np.float32)
    run(draw, uniform, gaussian)
    np.testing.assert_allclose(np.sort(uniform), np.linspace(0, 1, 4096), atol=0.03)
    np.testing.assert_allclose([gaussian.mean(), gaussian.std()], [0, 1], atol=0.05)


@triton.jit
def larger(a, b):
    if a > b:
        return a
    return b


@triton.jit
def ordered(a, b):
    if a > b:
        return b, a
    return a, b


@triton.jit
def crossed(a0, a1, b0, b1):
    return b0, b1, a0 + 1, a1 + 1


@triton.jit
def branching(x, largest, out):
    places = tl.arange(0, 4)[:, None] * 8 + tl.arange(0, 8)[None, :]
    tile = tl.load(x + places)
    tl.store(largest + tl.arange(0, 4), tl.reduce(tile, 1, larger))
    tl.store(out + places, tl.associative_scan(tile, 0, larger))
    low, high = tl.map_elementwise(ordered, tile, -tile)
    tl.store(out + 32 + places, low - 2 * high)
    first, second = tl.map_elementwise(crossed, tile, -tile, pack=2)
    tl.store(out + 64 + places, first - 2 * second)


def test_reductions_scans_and_maps_may_branch():
    x = normal(np.random.default_rng(0), (4, 8), np.float32)
    largest, out = blank(4, np.float32), blank((3, 4, 8), np.float32)
    run(branching, x, largest, out)
    np.testing.assert_array_equal(largest, x.max(1))
    expected = [np.maximum.accumulate(x), -3 * np.abs(x), -x - 2 * (x + 1)]
    np.testing.assert_allclose(out, expected, atol=1e-6)


@triton.jit
def drain(counter, done):
    tl.extra.cuda.gdc_wait()
    while tl.atomic_add(counter, 1) < 12000:
        tl.atomic_add(done, 1)
    tl.extra.cuda.gdc_launch_dependents()


@triton.jit
def spin(lock, busy):
    while tl.atomic_cas(lock, 1, 2) == 0:
        tl.atomic_xor(busy, 1)


def test_a_loop_spins_only_if_memory_comes_back_to_what_it_was():
    counter, done = np.zeros((2, 1), np.int32)
    run(drain, counter, done)
    assert (counter[0], done[0]) == (12001, 12000)
    with pytest.raises(layoutc.SimulationError, match="the loop spins"):
        run(spin, np.zeros(1, np.int32), done)


@triton.jit
def precise_dot(a, b, c, PRECISION: tl.constexpr):
    places = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    tl.store(
        c + places, tl.dot(tl.load(a + places), tl.load(b + places), input_precision=PRECISION)
    )


@pytest.mark.parametrize(
    ("precision", "error"), [("tf32x3", 1e-4), ("bf16x3", 1e-3), ("bf16x6", 1e-4)]
)
def test_several_narrow_dots_come_close_to_f32(precision, error):
    a, b = normal(np.random.default_rng(0), (2, 64, 64), np.float32)
    c = blank((64, 64), np.float32)
    run(precise_dot, a, b, c, stage=ttgir, PRECISION=precision)
    np.testing.assert_allclose(c, wide(a) @ wide(b), atol=error)
