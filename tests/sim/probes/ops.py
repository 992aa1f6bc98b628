"""Triton's own ops, and every function that its `libdevice` module offers."""

import inspect
import re

import numpy as np
from triton.language.extra.cuda import libdevice

from tests.sim.probes.model import Probe, expand


def ops(pattern, kinds, syntax, **bounds):
    for name in expand(pattern):
        for signature in expand(kinds):
            yield Probe(
                f"{name} {signature}", f"{name} {syntax}", tuple(signature.split()), **bounds
            )


def same(pattern, kinds, count, **bounds):
    for kind in kinds.split():
        syntax = f"{', '.join(f'%{letter}' for letter in 'abc'[:count])} : {{0}}"
        yield from ops(pattern, " ".join([kind] * (count + 1)), syntax, **bounds)


CAST, ROUNDED = "%a : {1} to {0}", "%a, rounding = {} : {{1}} -> {{0}}"
OPS = [
    *ops("arith.<fptosi,fptoui>", "<s8,s16,s32,s64> <f16,bf16,f32,f64>", CAST),
    *ops("arith.<sitofp,uitofp>", "<f16,bf16,f32,f64> <s8,s32,s64>", CAST),
    *ops("arith.truncf", "<f16 f32,bf16 f32,f32 f64,f16 f64,bf16 f64>", CAST),
    *ops("tt.fp_to_fp", "<e4m3,e5m2> <f16,bf16,f32>", ROUNDED.format("rtne")),
    *(
        probe._replace(name=f"{probe.name} rtz")
        for probe in ops("tt.fp_to_fp", "<f16,bf16,e5m2> f32", ROUNDED.format("rtz"))
    ),
    *ops("tt.fp_to_fp", "<f16 e4m3,bf16 e4m3,f32 e4m3,f16 e5m2,f32 e5m2>", "%a : {1} -> {0}"),
    # On Hopper, Triton turns infinities and NaNs into numbers from 65536 up.
    *ops("tt.fp_to_fp", "bf16 e5m2", "%a : {1} -> {0}", where=np.isfinite),
    *same("arith.<divsi,remsi,divui,remui,shli,shrsi,shrui>", "s8 s16 s32", 2),
    # LLVM divides in 32 bits where both operands fit, and cuts a shift's amount to 32 bits.
    *same("arith.<divsi,remsi,divui,remui>", "s64", 2, where=lambda a, b: (b != 0) | (a >= 2**32)),
    *same("arith.<shli,shrsi,shrui>", "s64", 2, where=lambda a, b: b < 2**32),
    *same("tt.mulhiui", "u32 u64", 2),
    *same("arith.<addf,mulf>", "f16 bf16 f32 f64", 2),
    # NumPy takes either of two zeros.
    *same("arith.<minnumf,maxnumf,minimumf,maximumf>", "f16 bf16 f32 f64", 2, where=np.logical_or),
    *same("arith.remf", "f16 f32 f64", 2),
    *same("math.fma", "f16 bf16 f32 f64", 3),
    *same("math.<floor,ceil,absf>", "f32 f64", 1),
    *same("tt.precise_sqrt", "f32", 1),
    *same("tt.precise_divf", "f32", 2),
    *same("arith.divf", "f32", 2, steps=2),
    *same("math.<exp2,sqrt,rsqrt,log,log2,sin,cos,erf>", "f32 f64", 1, steps=2),
    *same("math.exp", "f32", 1, steps=64),
]

_KINDS = {
    "fp32": "f32",
    "fp64": "f64",
    "int32": "s32",
    "uint32": "u32",
    "int64": "s64",
    "uint64": "u64",
}
_ENTRY = re.compile(
    r'\(((?:\s*core\.dtype\("\w+"\),?)+)\s*\):\s*\("__nv_(\w+)",\s*core\.dtype\("(\w+)"\)'
)
_EXACT = re.compile(
    r"(?!frsqrt).*_r[nzdu]|.*_as_.*|hiloint2double|(ceil|floor|trunc|rint|nearbyint|round|fabs|fma|fmod"
    r"|fdim|copysign|nextafter|remainder|logb|ldexp|scalbn|saturate)f?"
)
_BOUNDS = {
    r"fast_(sin|cos)f": {"error": 2**-21, "domain": (0, 3.14)},
    r"fast_(tan|exp|exp10|pow)f": {"steps": 64, "error": 2**-20, "domain": (2**-10, 1.5)},
    r"fast_log\d*f": {"steps": 3, "error": 2**-21},
    r"[jy][01n]f": {"steps": 16, "error": 2.2e-6, "domain": (2**-4, 1000)},
    r"[jy][01n]": {"steps": 16, "error": 5e-12, "domain": (2**-4, 1000)},
    r"lgammaf?": {"steps": 8, "error": 2**-20},
    r"(erfcx?|normcdf)": {"steps": 1024},  # The simulator's error: it squares in f64.
    r"powf": {"steps": 32, "error": 2**-126},  # Triton 3.9 has a less exact one.
    r"powif?": {"steps": 16, "domain": (2**-4, 100)},
    r"rcp64h": {"steps": 2**33},
}


def _is_moderate(*operands):
    """Neither subnormal in f32, nor so large that a square overflows."""
    floats = [abs(x) for x in operands if x.dtype.kind == "f"]
    return np.all(
        [~np.isfinite(x) | (x == 0) | (x > 2.0**-126) & (x < 2.0**500) for x in floats], 0
    )


_WHERE = {
    r"(r?cbrt|ldexp|scalbn|logb|pow|fdim|tgamma|normcdfinv)f": _is_moderate,
    r"hypot|rhypotf?|rnorm\ddf?|erfcinv": _is_moderate,
    r"(fmod|remainder)f": lambda a, b: _is_moderate(a, b * 2**-24),
    r"nextafterf": lambda a, b: _is_moderate(a, b) & (a != 0),
}


def _function(operands, name, result):
    kinds = [_KINDS[word] for word in (result, *re.findall(r'"(\w+)"', operands))]
    if re.fullmatch("(jn|yn|powi)f?", name):
        kinds = ["n" if kind == "s32" else kind for kind in kinds]
    values = ", ".join(f"%{letter}" for letter in "abcd"[: len(kinds) - 1])
    types = ", ".join(f"{{{place}}}" for place in range(1, len(kinds)))
    attributes = f'libname = "", libpath = "", pure = true, symbol = "__nv_{name}"'
    code = f"tt.extern_elementwise {values} {{{attributes}}} : ({types}) -> {{0}}"
    bounds = next((b for names, b in _BOUNDS.items() if re.fullmatch(names, name)), {"steps": 10})
    is_exact = _EXACT.fullmatch(name) or kinds[0][0] != "f"
    where = next((where for names, where in _WHERE.items() if re.fullmatch(names, name)), None)
    return Probe(f"__nv_{name}", code, tuple(kinds), where=where, **({} if is_exact else bounds))


_ENTRIES = {entry[1]: entry for entry in _ENTRY.findall(inspect.getsource(libdevice))}
LIBDEVICE = [_function(*_ENTRIES[name]) for name in sorted(_ENTRIES)]
