"""Plain matrix products. The sizes are ragged, and K is long enough for every ring to wrap."""

import numpy as np

from examples.kernels import matmuls as kernels
from tests.cases.model import BF16, FP8, Case, Problem, Tiled, blank, cdiv, normal, wide

M, N, K = 208, 336, 464


def operands(rng, BM, BN, BK, dtype=np.float16, m=M, n=N, k=K):
    """Descriptors of a[m, k], b[n, k] and c[m, n], and a @ b.T. A descriptor cannot be empty."""
    a, b = (normal(rng, (rows, k or BK), dtype) for rows in (m, n))
    arguments = {
        "a": Tiled(a, (BM, BK)),
        "b": Tiled(b, (BN, BK)),
        "c": Tiled(blank((m, n)), (BM, BN)),
    }
    return arguments, wide(a)[:, :k] @ wide(b)[:, :k].T


def tiles(BM, BN, m=M, n=N):
    return cdiv(m, BM), cdiv(n, BN)


def matmul(rng, BM, BN, BK, dtype=np.float16, m=M, n=N, k=None):
    k = 7 * BK + 16 if k is None else k
    arguments, product = operands(rng, BM, BN, BK, dtype, m, n, k)
    return Problem(tiles(BM, BN, m, n), arguments | {"K": k}, {"c": product})


def persistent(rng, BM, BN, BK, FLATTEN, k=272, m=3 * M, n=256):
    arguments, product = operands(rng, BM, BN, BK, m=m, n=n, k=k)
    bias = normal(rng, n, np.float32)
    arguments |= {"bias": bias, "M": m, "N": n, "K": k}
    return Problem((2,), arguments, {"c": np.maximum(product + bias, 0)})


def by_pointer(names):
    def build(rng, BM, BN, BK, k=K):
        a, b = normal(rng, (M, k)), normal(rng, (k, N))
        arguments = dict(zip(names, (a, b, blank((M, N))), strict=True)) | {"M": M, "N": N, "K": k}
        return Problem(tiles(BM, BN), arguments, {names[2]: wide(a) @ wide(b)})

    return build


def gated(rng, BM, BN, BK, k=K):
    x, gate, up = (normal(rng, (rows, k), scale=0.3) for rows in (M, N, N))
    arguments = {
        "x": Tiled(x, (BM, BK)),
        "w_gate": Tiled(gate, (BN, BK)),
        "w_up": Tiled(up, (BN, BK)),
        "out": Tiled(blank((M, N)), (BM, BN)),
        "K": k,
    }
    gates = wide(x) @ wide(gate).T
    expected = gates / (1 + np.exp(-gates)) * (wide(x) @ wide(up).T)
    return Problem(tiles(BM, BN), arguments, {"out": expected})


def dequantize(rng, BM, BN, BK):
    arguments, _ = operands(rng, BM, BN, BK)
    weights = rng.integers(-128, 128, (N, K), np.int8)
    arguments |= {"b": Tiled(weights, (BN, BK)), "scale": 0.03, "K": K}
    return Problem(tiles(BM, BN), arguments, {"c": wide(arguments["a"].array) @ (weights * 0.03).T})


def gathered(rng, BM, BN, BK):
    arguments, product = operands(rng, BM, BN, BK, m=2 * BM)
    token = rng.integers(0, 2 * BM, 2 * BM, np.int32)
    arguments |= {"a": Tiled(arguments["a"].array, (1, BK)), "token": token, "K": K}
    return Problem(tiles(BM, BN, 2 * BM), arguments, {"c": product[token]})


def tile(bm=128, bn=128, bk=64, **more):
    return {"BM": bm, "BN": bn, "BK": bk, **more}


CASES = {
    "matmul_f16": Case(kernels.matmul, matmul, tile(bn=256)),
    "matmul_8_warps": Case(kernels.matmul, matmul, tile(bn=256), num_warps=8),
    "matmul_f8": Case(kernels.matmul, matmul, tile(bk=128), extra={"dtype": FP8}),
    "matmul_m64": Case(kernels.matmul, matmul, tile(64, 128, 32), extra={"dtype": BF16}),
    "persistent_flat": Case(kernels.persistent, persistent, tile(FLATTEN=True)),
    "persistent_nested": Case(kernels.persistent, persistent, tile(FLATTEN=False)),
    "device_descriptors": Case(
        kernels.device_descriptors, by_pointer(["a_ptr", "b_ptr", "c_ptr"]), tile()
    ),
    "gated": Case(kernels.gated, gated, tile()),
    "dequantize": Case(kernels.dequantize, dequantize, tile()),
    "gathered": Case(kernels.gathered, gathered, tile(), capabilities=(100,)),
    "pointer_matmul": Case(kernels.pointer_matmul, by_pointer(["a", "b", "c"]), tile()),
}
