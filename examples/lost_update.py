"""A sum whose programs forget the atomic. Run it under `layoutc sanitize`."""

import torch
import triton
import triton.language as tl


@triton.jit
def total(x, out, BLOCK: tl.constexpr):
    part = tl.sum(tl.load(x + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)))
    so_far = tl.load(out)
    tl.store(out, so_far + part)


x, out = torch.rand(1024, device="cuda"), torch.zeros(1, device="cuda")
total[(8,)](x, out, BLOCK=128)
