"""An fp16 matmul under cuBLAS, plain Triton and layoutc: `python -m benchmarks.matmul`."""

from __future__ import annotations

import argparse
from functools import partial

import torch
import triton
from triton.tools.tensor_descriptor import TensorDescriptor

import layoutc
from benchmarks.timing import Timer, race
from examples.kernels.matmuls import matmul

BM, BN, BK = 128, 256, 64


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=4096)
    parser.add_argument("--rounds", type=int, default=21)
    arguments = parser.parse_args()
    size = arguments.size
    a, b, c = (torch.randn(size, size, device="cuda", dtype=torch.float16) for _ in range(3))
    expected = a.float() @ b.float().T
    blocks = (a, [BM, BK]), (b, [BN, BK]), (c, [BM, BN])
    descriptors = [TensorDescriptor.from_tensor(tensor, block) for tensor, block in blocks]
    grid = triton.cdiv(size, BM), triton.cdiv(size, BN)

    def checked(launch: partial[object]) -> Timer:
        c.fill_(float("nan"))
        launch()
        torch.testing.assert_close(c.float(), expected, rtol=2e-3, atol=size**0.5 * 2e-3)
        return Timer(launch)

    def kernel(stages: int, marked: bool) -> partial[object]:
        constants = size, BM, BN, BK, marked
        return partial(matmul[grid], *descriptors, *constants, num_warps=8, num_stages=stages)

    timers = {"cuBLAS": checked(partial(torch.matmul, a, b.T, out=c))}
    for stages in 2, 3, 4:
        timers[f"plain Triton, {stages} stages"] = checked(kernel(stages, False))
        with layoutc.jit_hook():
            timers[f"layoutc, {stages} stages"] = checked(kernel(stages, True))
    times = race(timers, arguments.rounds)
    plain = min(time for name, time in times.items() if name.startswith("plain"))
    print(f"{size}^3 on {torch.cuda.get_device_name()}, Triton {triton.__version__}")
    for name, time in sorted(times.items()):
        rate = 2 * size**3 / time / 1e6
        print(f"{name:24}{time:8.1f} us{rate:7.0f} TFLOP/s{plain / time:6.2f}x the best plain")


if __name__ == "__main__":
    main()
