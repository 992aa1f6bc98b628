"""Functions from outside the IR: libdevice's, and the inline PTX that Triton itself writes."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from layoutc.dialects import tt
from layoutc.ir import Op
from layoutc.sim.faults import unsupported
from layoutc.sim.numbers import Array, bits_of, dtype_of, shape_of, to_integer

Rule = Callable[..., Any]
"""Takes the op and its operands' values. Returns its one result, or a tuple of them."""


def _real(function: Callable[..., Array]) -> Rule:
    """Computes in f64, and rounds once."""

    def rule(op: Op, *values: Array) -> Array:
        exact = np.asarray(function(*(np.asarray(value).astype(np.float64) for value in values)))
        dtype = dtype_of(op.results[0].type)
        return to_integer(exact, dtype) if dtype.kind == "i" else exact.astype(dtype)

    return rule


def _integer(function: Callable[..., int], signed: bool = False) -> Rule:
    """Computes on Python's integers, which the function gets after their width, and then wraps."""

    def rule(op: Op, *values: Array) -> Array:
        width, dtype = 8 * values[0].dtype.itemsize, dtype_of(op.results[0].type)
        each = np.frompyfunc(lambda *xs: function(width, *map(int, xs)) % (1 << 64), len(values), 1)
        exact = each(*(values if signed else map(bits_of, values)))
        return np.asarray(exact, np.uint64).astype(dtype)

    return rule


def _same_bits(op: Op, value: Array) -> Array:
    return np.asarray(value).view(dtype_of(op.results[0].type))


def _round_away(x: Array) -> Array:
    whole = np.trunc(x)
    return np.where(np.abs(x - whole) >= 0.5, whole + np.sign(x), whole)


def _log_gamma(x: float) -> float:
    try:
        return math.lgamma(x)
    except (ValueError, OverflowError):
        return math.inf


_erfc = np.vectorize(math.erfc, otypes=[float])
_AS_IN_NUMPY = (
    "cbrt ceil copysign cos cosh exp exp2 expm1 fabs floor fmod hypot isfinite isinf isnan "
    "log log10 log1p log2 rint signbit sin sinh sqrt tan tanh trunc"
)

# Each row has the names that one function goes by, without the `f` or `d` that gives its type.
_TABLE: dict[str, Rule] = {
    **{name: _real(getattr(np, name)) for name in _AS_IN_NUMPY.split()},
    **{
        f"a{name}": _real(getattr(np, f"arc{name}"))
        for name in "sin cos tan tan2 sinh cosh tanh".split()
    },
    "sinpi": _real(lambda x: np.sin(np.pi * np.fmod(x, 2))),
    "cospi": _real(lambda x: np.cos(np.pi * np.fmod(x, 2))),
    "erf": _real(np.vectorize(math.erf, otypes=[float])),
    "erfc": _real(_erfc),
    "normcdf": _real(lambda x: _erfc(-x / math.sqrt(2)) / 2),
    "lgamma": _real(np.vectorize(_log_gamma, otypes=[float])),
    "exp10": _real(lambda x: 10**x),
    "pow powi": _real(np.power),
    "ldexp scalbn": _real(lambda x, n: np.ldexp(x, n.astype(np.int32))),
    "rsqrt frsqrt_rn": _real(lambda x: 1 / np.sqrt(x)),
    "fsqrt_rn dsqrt_rn": _real(np.sqrt),
    "frcp_rn drcp_rn": _real(np.reciprocal),
    "fadd_rn dadd_rn": _real(np.add),
    "fsub_rn dsub_rn": _real(np.subtract),
    "fmul_rn dmul_rn": _real(np.multiply),
    "fdiv_rn ddiv_rn fdivide": _real(np.divide),
    "fma fma_rn fmaf_rn": _real(lambda a, b, c: a * b + c),
    "fdim": _real(lambda a, b: np.maximum(a - b, 0)),
    "saturate": _real(lambda x: np.fmin(np.fmax(x, 0), 1)),
    "finite": _real(np.isfinite),
    "round llround": _real(_round_away),
    "nearbyint llrint float2int_rn float2ll_rn double2int_rn double2ll_rn": _real(np.rint),
    "float2int_rz float2ll_rz double2int_rz double2ll_rz": _real(np.trunc),
    "float2int_rd float2ll_rd double2int_rd double2ll_rd": _real(np.floor),
    "float2int_ru float2ll_ru double2int_ru double2ll_ru": _real(np.ceil),
    "int2float_rn int2double_rn double2float_rn": _real(np.asarray),
    "float_as_int float_as_uint int_as_float uint_as_float": _same_bits,
    "double_as_longlong longlong_as_double": _same_bits,
    "nextafter": lambda op, a, b: np.nextafter(a, b),
    "abs llabs": lambda op, x: np.abs(x),
    "popc popcll": _integer(lambda width, x: x.bit_count()),
    "clz clzll": _integer(lambda width, x: width - x.bit_length()),
    "ffs ffsll": _integer(lambda width, x: (x & -x).bit_length()),
    "brev brevll": _integer(lambda width, x: int(f"{x:0{width}b}"[::-1], 2)),
    "mulhi mul64hi": _integer(lambda width, a, b: a * b >> width, signed=True),
    "umul64hi": _integer(lambda width, a, b: a * b >> width),
    "umulhi": lambda op, a, b: high_product(op, a, b),
}
FUNCTIONS = {name: rule for names, rule in _TABLE.items() for name in names.split()}


def high_product(op: Op, a: Array, b: Array) -> Array:
    """The upper half of an unsigned product, of which each random number takes twenty."""
    width = 8 * a.dtype.itemsize
    if width == 64:
        return FUNCTIONS["umul64hi"](op, a, b)
    product = bits_of(a).astype(np.uint64) * bits_of(b)
    return (product >> np.uint64(width)).astype(a.dtype)


def library_call(op: tt.ExternElementwise, *values: Array) -> Array:
    name = op.function.removeprefix("__nv_").removeprefix("fast_")
    rule = FUNCTIONS.get(name) or FUNCTIONS.get(name[:-1] if name.endswith(("f", "d")) else name)
    if rule is None:
        raise unsupported(f"the library function '{op.function}'")
    return rule(op, *values)


def _round_to_tf32(op: Op, value: Array) -> Array:
    """To the nearest number with 10 bits of fraction, and ties away from zero."""
    bits = bits_of(value)
    rounded = (bits + np.uint32(0x1000)) & np.uint32(0xFFFFE000)
    return _same_bits(op, np.where(np.isnan(bits.view(np.float32)), bits, rounded))


def _do_nothing(op: Op) -> tuple[Array, ...]:
    return tuple(np.zeros(shape_of(r.type), dtype_of(r.type)) for r in op.results)


_ASSEMBLY: dict[str, Rule] = {
    "cvt.rna.tf32.f32 $0, $1;": _round_to_tf32,
    "mul.rn.f32 $0, $1, $2;": lambda op, x, y: x * y,
    "mul.rn.f64 $0, $1, $2;": lambda op, x, y: x * y,
    **{f"mov.b{bits} $0, $1;": _same_bits for bits in (16, 32, 64)},
    "griddepcontrol.wait;": _do_nothing,
    "griddepcontrol.launch_dependents;": _do_nothing,
}


def inline_assembly(op: tt.InlineAsm, *values: Array) -> Any:
    lines = (line.partition("//")[0] for line in op.text.splitlines())
    text = " ".join(" ".join(lines).split())
    if text not in _ASSEMBLY:
        raise unsupported(f"the inline assembly '{text[:60]}{'...' * (len(text) > 60)}'")
    return _ASSEMBLY[text](op, *values)
