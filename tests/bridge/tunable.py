"""A kernel whose launches can be counted, and a plan that is wrong on purpose."""

from dataclasses import dataclass

import triton
import triton.language as tl

from layoutc.dialects import arith, tt
from layoutc.ir import Builder
from layoutc.passmanager import Pass


@triton.jit
def accumulate(a, b, before, after, count, K):
    """after = before + a @ b.T, in tiles of 64 rows. Each program also adds 1 to the count."""
    rows, lanes = tl.program_id(0) * 64 + tl.arange(0, 64), tl.arange(0, 64)
    total = tl.zeros((64, 64), tl.float32)
    for k in range(0, K, 64):
        left = tl.load(a + rows[:, None] * K + k + lanes[None, :])
        total = tl.dot(left, tl.load(b + lanes[None, :] * K + k + lanes[:, None]), total)
    at = rows[:, None] * 64 + lanes[None, :]
    if before is not None:
        total += tl.load(before + at)
    tl.store(after + at, total)
    if count is not None:
        tl.atomic_add(count, 1, sem="relaxed")


@dataclass(frozen=True)
class Spoil(Pass, name="test-spoil"):
    """Doubles what is stored, or stores nothing."""

    how: str = "double"

    def run(self, module, remarks):
        for store in module.find(tt.Store):
            if self.how == "drop":
                store.erase()
            else:
                value = store.value
                twice = Builder.before(store).value(arith.AddF, value.type, lhs=value, rhs=value)
                value.replace_uses(twice, [store])


def operands(device, programs=1, K=256):
    """Small integers, so that every sum is exact."""
    import torch

    random = torch.Generator().manual_seed(K)
    a, b = (torch.randint(-2, 3, (rows, K), generator=random) for rows in (64 * programs, 64))
    return a.half().to(device), b.half().to(device), (a @ b.T).float().to(device)


def launch(a, b, before, after, count=None):
    return accumulate[(len(a) // 64,)](a, b, before, after, count, a.shape[1], num_stages=1)
