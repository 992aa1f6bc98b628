"""libdevice. A function is computed in f64 and rounded once, or else is one PTX instruction."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial, reduce
from itertools import product
from typing import Any

import numpy as np

from layoutc.dialects import tt
from layoutc.ir import Op
from layoutc.sim import ptx, rounding, special_functions
from layoutc.sim.faults import unsupported
from layoutc.sim.numbers import Array, bits_of, convert_float, dtype_of, to_integer, widened

Rule = Callable[..., Any]
"""Takes the op and its operands' values. Returns its one result, or a tuple of them."""

_SMALLEST_NORMAL = np.finfo(np.float32).smallest_normal


def _real(function: Callable[..., Array]) -> Rule:
    def rule(op: Op, *values: Array) -> Array:
        exact = np.asarray(function(*map(widened, values)))
        dtype = dtype_of(op.results[0].type)
        return to_integer(widened(exact), dtype) if dtype.kind == "i" else exact.astype(dtype)

    return rule


def _each(function: Callable[..., float]) -> Rule:
    return _real(np.vectorize(function, otypes=[float]))


def _flush(x: Array) -> Array:
    return x * (np.abs(x) >= _SMALLEST_NORMAL) if x.dtype == np.float32 else x


def _flushing(rule: Rule) -> Rule:
    """Triton builds libdevice so that most functions take subnormal f32 numbers for zeros."""
    return lambda op, *values: _flush(rule(op, *map(_flush, values)))


def _instruction(spelling: str) -> Rule:
    return lambda op, *values: ptx.evaluate(spelling, dtype_of(op.results[0].type), *values)


def _on_bits(function: Callable[..., Array]) -> Rule:
    """On unsigned 64-bit integers. The result is cut to its type's width."""

    def rule(op: Op, *values: Array) -> Array:
        dtype = dtype_of(op.results[0].type)
        bits = function(*(bits_of(value).astype(np.uint64) for value in values))
        return np.asarray(bits).astype(f"u{dtype.itemsize}").view(dtype)

    return rule


def fused(op: Op, a: Array, b: Array, c: Array) -> Array:
    exact = rounding.fused(widened(a), widened(b), widened(c), rounding.format_of(a.dtype))
    return convert_float(exact, a.dtype)


def _first_set(op: Op, x: Array) -> Array:
    below = ptx.evaluate(f"popc.b{8 * x.dtype.itemsize}", np.dtype(np.int32), x ^ x - 1)
    return below * (x != 0)


def _permute_bytes(op: Op, a: Array, b: Array, selector: Array) -> Array:
    return ptx.evaluate("prmt.b32", a.dtype, a, b, selector & np.int32(0x7777))


def _exponent(x: Array) -> Array:
    return np.where(np.isfinite(x) & (x != 0), np.frexp(x)[1] - 1, np.log2(np.abs(x)))


def _sin_pi(x: Array) -> Array:
    """Reduced exactly first, since a multiple of pi is not."""
    turn = np.fmod(x, 2)
    nearest = np.rint(turn)
    sine = np.sin(np.pi * (turn - nearest)) * (1 - 2 * (nearest % 2))
    return np.where(turn == nearest, x * 0, sine)


def _norm(*sides: Array) -> Array:
    return reduce(np.hypot, sides)


_HALF = np.uint64(32)
_erfc = np.vectorize(math.erfc, otypes=[float])
_AS_IN_NUMPY = (
    "cbrt ceil copysign cos cosh exp exp2 expm1 fabs floor fmod hypot isfinite isinf isnan "
    "log log10 log1p log2 signbit sin sinh sqrt tan tanh trunc"
)

# Each row has the names that one function goes by, without the `f` or `d` that gives its type.
_TABLE: dict[str, Rule] = {
    **{name: _real(getattr(np, name)) for name in _AS_IN_NUMPY.split()},
    **{
        f"a{name}": _real(getattr(np, f"arc{name}"))
        for name in "sin cos tan tan2 sinh cosh tanh".split()
    },
    "sinpi": _real(_sin_pi),
    "cospi": _real(lambda x: _sin_pi(0.5 - np.abs(np.fmod(x, 2)))),
    "erf": _each(math.erf),
    "erfc": _real(_erfc),
    "erfcx": _each(special_functions.scaled_erfc),
    "erfinv": _each(special_functions.inverse_erf),
    "erfcinv": _each(special_functions.inverse_erfc),
    "normcdf": _real(lambda x: _erfc(-x / math.sqrt(2)) / 2),
    "normcdfinv": _each(special_functions.normal_quantile),
    "lgamma": _each(special_functions.log_gamma),
    "tgamma": _each(special_functions.gamma),
    "remainder": _each(special_functions.remainder),
    **{
        f"{'cyl_bessel_' * (kind == 'i')}{kind}{n}": _each(
            partial(special_functions.bessel, kind, n)
        )
        for kind, n in product("jyi", (0, 1))
    },
    **{f"{kind}n": _each(partial(special_functions.bessel, kind)) for kind in "jy"},
    "exp10 fast_exp10": _real(lambda x: 10**x),
    "pow powi": _real(np.power),
    "ldexp scalbn": _real(lambda x, n: np.ldexp(x, n.astype(np.int32))),
    "logb ilogb": _real(_exponent),
    "rsqrt frsqrt_rn": _real(lambda x: 1 / np.sqrt(x)),
    "rcbrt": _real(lambda x: 1 / np.cbrt(x)),
    "norm3d norm4d": _real(_norm),
    "rhypot rnorm3d rnorm4d": _real(lambda *sides: 1 / _norm(*sides)),
    "fast_pow": _real(lambda x, y: np.exp2(y * np.log2(x))),
    **{
        f"fast_{name}": _real(getattr(np, name))
        for name in "cos exp log log10 log2 sin tan".split()
    },
    "fast_fdivide": _instruction("div.approx.ftz.f32"),
    "rcp64h": _instruction("rcp.approx.ftz.f64"),
    "fma": fused,
    "fdim": _real(lambda a, b: np.where(a <= b, 0, a - b)),
    "saturate": _instruction("cvt.ftz.sat.f32.f32"),
    "finite": _real(np.isfinite),
    "round llround": _real(rounding.TO_WHOLE["rna"]),
    "rint nearbyint llrint": _real(np.rint),
    "float_as_int float_as_uint int_as_float uint_as_float": _on_bits(np.asarray),
    "double_as_longlong longlong_as_double double2loint": _on_bits(np.asarray),
    "double2hiint": _on_bits(lambda x: x >> _HALF),
    "hiloint2double": _on_bits(lambda high, low: high << _HALF | low),
    "nextafter": lambda op, a, b: np.nextafter(a, b),
    "abs llabs": lambda op, x: np.abs(x),
    "ffs ffsll": _first_set,
    "byte_perm": _permute_bytes,
    "hadd": _real(lambda a, b: (a + b) // 2),
    "rhadd": _real(lambda a, b: (a + b + 1) // 2),
    "uhadd": _on_bits(lambda a, b: (a + b) // np.uint64(2)),
    "urhadd": _on_bits(lambda a, b: (a + b + np.uint64(1)) // np.uint64(2)),
}


def _instructions() -> dict[str, str]:
    spellings: dict[str, str] = {}
    for name in "popc", "clz", "brev":
        spellings |= {name: f"{name}.b32", f"{name}ll": f"{name}.b64"}
    for prefix, letter in ("", "s"), ("u", "u"):
        spellings |= {f"{prefix}mulhi": f"mul.hi.{letter}32", f"{prefix}sad": f"sad.{letter}32"}
        spellings[f"{prefix}mul64hi"] = f"mul.hi.{letter}64"
        spellings[f"{prefix}mul24"] = f"mul24.lo.{letter}32"
    integers = {"int": "s32", "uint": "u32", "ll": "s64", "ull": "u64"}
    for suffix, mode in {"rn": "rn", "rz": "rz", "rd": "rm", "ru": "rp"}.items():
        spellings[f"double2float_{suffix}"] = f"cvt.{mode}.ftz.f32.f64"
        spellings[f"fmaf_{suffix}"] = f"fma.{mode}.ftz.f32"
        spellings[f"fma_{suffix}"] = f"fma.{mode}.f64"
        for real, kind, flush in ("float", "f32", ".ftz"), ("double", "f64", ""):
            for name in "add sub mul div rcp sqrt".split():
                spellings[f"{real[0]}{name}_{suffix}"] = f"{name}.{mode}{flush}.{kind}"
            for name, whole in integers.items():
                spellings[f"{real}2{name}_{suffix}"] = f"cvt.{mode}i{flush}.{whole}.{kind}"
                spellings[f"{name}2{real}_{suffix}"] = f"cvt.{mode}.{kind}.{whole}"
    return spellings


_KEEP_SUBNORMALS = """copysign erfinv exp exp10 fmod ldexp log log10 log2 nextafter normcdfinv
    remainder rhypot rnorm3d rnorm4d scalbn signbit float_as_int float_as_uint int_as_float
    uint_as_float""".split()

FUNCTIONS = {
    name: rule if name in _KEEP_SUBNORMALS else _flushing(rule)
    for names, rule in _TABLE.items()
    for name in names.split()
}
FUNCTIONS |= {name: _instruction(spelling) for name, spelling in _instructions().items()}


def library_call(op: tt.ExternElementwise, *values: Array) -> Array:
    name = op.function.removeprefix("__nv_")
    rule = FUNCTIONS.get(name) or FUNCTIONS.get(name[:-1] if name.endswith(("f", "d")) else name)
    if rule is None:
        raise unsupported(f"the library function '{op.function}'")
    try:
        return rule(op, *values)
    except (TypeError, ValueError):
        raise unsupported(f"the library function '{op.function}' on these operands") from None
