"""The functions of libdevice that NumPy lacks, each on one f64."""

from __future__ import annotations

import math
from decimal import Decimal, localcontext
from statistics import NormalDist

from layoutc.sim.faults import unsupported

_EULER = Decimal(
    "0.57721566490153286060651209008240243104215933593992359880576723488486772677766467"
)
_HIGHEST_ORDER = 16


def log_gamma(x: float) -> float:
    try:
        return math.lgamma(x)
    except (ValueError, OverflowError):
        return math.inf


def gamma(x: float) -> float:
    try:
        return math.gamma(x)
    except (ValueError, OverflowError):
        return math.nan if x <= -1 else math.copysign(math.inf, x)


def remainder(x: float, y: float) -> float:
    return math.nan if math.isinf(x) or y == 0 else math.remainder(x, y)


def normal_quantile(p: float) -> float:
    if 0 < p < 1:
        return NormalDist().inv_cdf(p)
    return {0.0: -math.inf, 1.0: math.inf}.get(p, math.nan)


def inverse_erfc(y: float) -> float:
    return 0 - normal_quantile(y / 2 or y) / math.sqrt(2)


def inverse_erf(y: float) -> float:
    x = inverse_erfc(1 - abs(y))
    if abs(y) < 0.5:  # A step of Newton's method brings back the bits that the subtraction lost.
        x -= (math.erf(x) - abs(y)) * math.sqrt(math.pi) / 2 * math.exp(x * x)
    return math.copysign(x, y)


def scaled_erfc(x: float) -> float:
    if x < -26.62:
        return math.inf
    if x < 26:
        return math.exp(x * x) * math.erfc(x)
    series = 1.0
    for odd in range(15, 0, -2):
        series = 1 - series * odd / (2 * x * x)
    return series / x / math.sqrt(math.pi)


def _power_series(kind: str, order: int, x: float) -> float:
    """Its terms grow as e^x before they cancel, hence the digits."""
    with localcontext() as context:
        context.prec = 100
        half = Decimal(x) / 2
        term = half**order / math.factorial(order)
        harmonics = sum((Decimal(1) / k for k in range(1, order + 1)), Decimal(0))
        total = weighted = Decimal(0)
        for k in range(1, 20 + int(2 * x)):
            total, weighted = total + term, weighted + harmonics * term
            harmonics += Decimal(1) / k + Decimal(1) / (k + order)
            term *= (1 if kind == "i" else -1) * half * half / (k * (k + order))
        if kind != "y":
            return float(total)
        poles = sum(
            half ** (2 * k - order) * math.factorial(order - k - 1) / math.factorial(k)
            for k in range(order)
        )
        return float(2 * (half.ln() + _EULER) * total - weighted - poles) / math.pi


def _hankel_series(kind: str, order: int, x: float) -> float:
    total, term = 0j, 1 + 0j
    for k in range(1, 50):
        total += term
        term *= (-1 if kind == "i" else 1j) * (4 * order**2 - (2 * k - 1) ** 2) / (8 * k * x)
    if kind == "i":
        root = math.exp(min(x / 2, 700))
        return total.real * root / math.sqrt(2 * math.pi) / math.sqrt(x) * root
    phase = complex(math.cos(x), math.sin(x)) * (1 - 1j) * (-1j) ** order
    wave = total * phase / math.sqrt(math.pi) / math.sqrt(x)
    return wave.real if kind == "j" else wave.imag


def bessel(kind: str, order: float, x: float) -> float:
    """Of the first kind (`j`), of the second (`y`), or modified (`i`)."""
    if order > _HIGHEST_ORDER:
        raise unsupported(f"Bessel functions of an order over {_HIGHEST_ORDER}")
    if order < 0 or math.isnan(x) or (kind == "y" and x < 0):
        return math.nan
    if x == 0:
        return -math.inf if kind == "y" else float(order == 0)
    sign = -1 if x < 0 and order % 2 else 1
    if math.isinf(x):
        return sign * math.inf if kind == "i" else 0.0
    series = _power_series if abs(x) < 30 + 3 * order else _hankel_series
    return sign * series(kind, int(order), abs(x))
