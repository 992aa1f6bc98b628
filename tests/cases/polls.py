"""A kernel with the atomics that Triton 3.9 has added."""

import triton
import triton.language as tl


@triton.jit
def newer_atomics(data, flags, out, SEM: tl.constexpr, PATIENCE: tl.constexpr):
    i, me = tl.arange(0, 128), tl.program_id(0)
    if me > 0:
        tl.store(data + me * 128 + i, me)
        tl.atomic_store(flags + me, 1)
    else:
        arrived = tl.atomic_poll(flags + 1 + tl.arange(0, 2), 1, sem=SEM, timeout_ns=PATIENCE)
        if tl.min(arrived.to(tl.int32)) == 1:
            tl.store(out + i, tl.load(data + 128 + i) + tl.load(data + 256 + i))
        tl.store(out + 128, tl.atomic_load(flags + 1))
