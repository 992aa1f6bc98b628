"""The simulator's time and memory as K grows tenfold: `python -m benchmarks.simulator`."""

from __future__ import annotations

import tracemalloc
from pathlib import Path
from time import perf_counter

import numpy as np

import layoutc

SIZE = 512


def measure(text: str, k: int) -> tuple[float, int, int]:
    """The best seconds of three runs, the most memory beyond the arrays, and the arrays' bytes."""
    random = np.random.default_rng(0)
    a, b = (random.standard_normal((SIZE, k)).astype(np.float16) for _ in range(2))
    c = np.zeros((SIZE, SIZE), np.float16)

    def seconds() -> float:
        start = perf_counter()
        layoutc.simulate(text, (SIZE // 128, SIZE // 256), a, b, c, k)
        return perf_counter() - start

    seconds()
    np.testing.assert_allclose(c, a.astype(np.float32) @ b.astype(np.float32).T, 2e-3, 1e-2)
    best = min(seconds() for _ in range(3))
    tracemalloc.start()
    seconds()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return best, peak, a.nbytes + b.nbytes + c.nbytes


def main() -> None:
    text = layoutc.optimize(
        (Path(__file__).parents[1] / "examples/matmul_hopper.ttgir").read_text()
    )
    results = {k: measure(text, k) for k in (SIZE, 10 * SIZE)}
    for k, (seconds, peak, arrays) in results.items():
        memory = f"{peak / 1e6:.1f} MB beyond the arrays' {arrays / 1e6:.1f} MB"
        print(
            f"{SIZE} x {SIZE} x {k}: {seconds:.2f} s ({seconds / results[SIZE][0]:.1f}x), {memory}"
        )


if __name__ == "__main__":
    main()
