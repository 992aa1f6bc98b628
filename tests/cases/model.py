"""All that a test needs to write a case and to compile it."""

import numpy as np

from tools.case import Case, Problem, assemble, finish, simulate, ttgir, ttir, wide
from tools.generator.program import BF16, FP8, Tiled

__all__ = [
    "BF16",
    "FP8",
    "Case",
    "Problem",
    "Tiled",
    "assemble",
    "blank",
    "cdiv",
    "finish",
    "normal",
    "simulate",
    "ttgir",
    "ttir",
    "wide",
]


def normal(rng, shape, dtype=np.float16, scale=1.0):
    return (rng.standard_normal(shape) * scale).astype(dtype)


def blank(shape, dtype=np.float16):
    """An output that no right result would leave as it is."""
    return np.full(shape, -77 if np.issubdtype(dtype, np.integer) else np.nan, dtype)


def cdiv(a, b):
    return -(-a // b)
