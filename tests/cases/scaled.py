"""Block-scaled products. The scales are stored in blocks of 128x4, as the tensor core wants them."""

import numpy as np

from examples.kernels import scaled as kernels
from tests.cases.model import FP8, Case, Problem, Tiled, blank, normal, wide

E2M1 = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6])
FORMATS = {
    "mxfp8": ("e4m3", "e4m3", 32),
    "mxfp4": ("e2m1", "e2m1", 32),
    "nvfp4": ("e2m1", "e2m1", 16),
    "mixed": ("e4m3", "e2m1", 32),
}


def _operand(rng, rows, k, block_rows, BK, element, GROUP, SPELLING):
    """The descriptors of a matrix and of its scales, and the numbers that they stand for."""
    if element == "e2m1":
        stored = rng.integers(0, 256, (rows, k // 2), np.uint8)
        numbers = np.stack([E2M1[stored & 15], E2M1[stored >> 4]], -1).reshape(rows, k)
    else:
        stored = normal(rng, (rows, k), FP8)
        numbers = wide(stored)
    shape = (rows // 128, k // GROUP // 4, 32, 4, 4)
    if GROUP == 16:
        packed = rng.uniform(0.1, 1.5, shape).astype(FP8)
        factors = wide(packed)
    else:
        packed = rng.integers(124, 129, shape, np.uint8)
        factors = 2.0 ** (packed - 127.0)
    order = (0, 4, 2, 1, 3) if SPELLING == "scrambled" else (0, 3, 2, 1, 4)
    factors = factors.transpose(order).reshape(rows, k // GROUP)
    matrix = Tiled(stored, (block_rows, BK * stored.shape[1] // k))
    scales = Tiled(
        packed.reshape(1, *shape[:2], 2, 256), (1, block_rows // 128, BK // GROUP // 4, 2, 256)
    )
    return matrix, scales, numbers * factors.repeat(GROUP, 1)


def scaled(rng, BM, BN, BK, A_FORMAT, B_FORMAT, GROUP, SPELLING, m=256, n=256):
    k = 7 * BK
    a, a_scale, left = _operand(rng, m, k, BM, BK, A_FORMAT, GROUP, SPELLING)
    b, b_scale, right = _operand(rng, n, k, BN, BK, B_FORMAT, GROUP, SPELLING)
    c = Tiled(blank((m, n)), (BM, BN))
    arguments = {"a": a, "a_scale": a_scale, "b": b, "b_scale": b_scale, "c": c, "K": k}
    return Problem((m // BM, n // BN), arguments, {"c": left @ right.T})


def scaled_persistent(rng, **constants):
    problem = scaled(rng, m=640, **constants)
    k = problem.arguments.pop("K")
    arguments = problem.arguments | {"M": 640, "N": 256, "K": k}
    return Problem((2,), arguments, {"c": np.maximum(problem.expected["c"], 0)})


def case(kind, bn, bk, spelling="usual", persistent=False):
    constants = dict(zip(("A_FORMAT", "B_FORMAT", "GROUP"), FORMATS[kind], strict=True))
    constants |= {"BM": 128, "BN": bn, "BK": bk, "SPELLING": spelling}
    if persistent:
        return Case(kernels.scaled_persistent, scaled_persistent, constants, capabilities=(100,))
    return Case(kernels.scaled, scaled, constants, capabilities=(100,))


CASES = {
    "scaled_mxfp8": case("mxfp8", 256, 128),
    "scaled_mxfp4": case("mxfp4", 256, 256),
    "scaled_nvfp4": case("nvfp4", 128, 256),
    "scaled_mixed": case("mixed", 128, 256),
    "scaled_persistent": case("mixed", 128, 128, persistent=True),
    "scaled_two_steps": case("mxfp4", 256, 256, "two_steps"),
    "scaled_rank4": case("mxfp4", 128, 256, "rank4"),
    "scaled_split_rows": case("nvfp4", 128, 256, "split_rows"),
    "scaled_scrambled": case("mxfp8", 128, 128, "scrambled"),
}
