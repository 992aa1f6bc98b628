"""Right kernels whose programs wait for each other. Each has rows of `BLOCK` numbers in `x`.

Before Triton 3.9 a release covers only the stores of the warp that makes it, so each has a
barrier in front.
"""

import triton
import triton.language as tl


@triton.jit
def locked_sum(x, out, flags, partial, BLOCK: tl.constexpr):
    """out = the sum of the rows. Each program adds its row while it holds a lock."""
    i = tl.arange(0, BLOCK)
    row = tl.load(x + tl.program_id(0) * BLOCK + i)
    while tl.atomic_cas(flags, 0, 1, sem="acquire") == 1:
        pass
    tl.store(out + i, tl.load(out + i) + row)
    tl.debug_barrier()
    tl.atomic_xchg(flags, 0, sem="release")


@triton.jit
def ticket_sum(x, out, flags, partial, BLOCK: tl.constexpr):
    """The same, with a lock that programs get in the order in which they have asked for it."""
    i = tl.arange(0, BLOCK)
    row = tl.load(x + tl.program_id(0) * BLOCK + i)
    ticket = tl.atomic_add(flags, 1, sem="relaxed")
    while tl.atomic_add(flags + 1, 0, sem="acquire") != ticket:
        pass
    tl.store(out + i, tl.load(out + i) + row)
    tl.debug_barrier()
    tl.atomic_add(flags + 1, 1, sem="release")


@triton.jit
def last_one_sums(x, out, flags, partial, BLOCK: tl.constexpr):
    """The same. The programs count themselves, and the last one sums up what all have left."""
    i, count = tl.arange(0, BLOCK), tl.num_programs(0)
    mine = tl.program_id(0) * BLOCK + i
    tl.store(partial + mine, tl.load(x + mine))
    tl.debug_barrier()
    if tl.atomic_add(flags, 1, sem="acq_rel") == count - 1:
        total = tl.zeros((BLOCK,), tl.float32)
        for other in range(count):
            total += tl.load(partial + other * BLOCK + i)
        tl.store(out + i, total)


@triton.jit
def owner_sums(x, out, flags, partial, BLOCK: tl.constexpr):
    """The same, as in stream-K: the first program waits for the part of each later one."""
    i, me = tl.arange(0, BLOCK), tl.program_id(0)
    total = tl.load(x + me * BLOCK + i)
    if me == 0:
        for other in range(1, tl.num_programs(0)):
            while tl.atomic_cas(flags + other, 1, 1, sem="acquire") != 1:
                pass
            total += tl.load(partial + other * BLOCK + i)
        tl.store(out + i, total)
    else:
        tl.store(partial + me * BLOCK + i, total)
        tl.debug_barrier()
        tl.atomic_xchg(flags + me, 1, sem="release")


@triton.jit
def chained_sum(x, out, flags, partial, BLOCK: tl.constexpr):
    """The same, as in a scan: each program adds its row to the sum that the one before has left."""
    i, me = tl.arange(0, BLOCK), tl.program_id(0)
    total = tl.load(x + me * BLOCK + i)
    if me > 0:
        while tl.atomic_add(flags + me - 1, 0, sem="acquire") == 0:
            pass
        total += tl.load(partial + (me - 1) * BLOCK + i)
    tl.store(partial + me * BLOCK + i, total)
    tl.debug_barrier()
    tl.atomic_xchg(flags + me, 1, sem="release")
    if me == tl.num_programs(0) - 1:
        tl.store(out + i, total)


@triton.jit
def sum_after_meeting(x, out, flags, partial, BLOCK: tl.constexpr):
    """The same. All programs add to `partial` and meet, so they must all be resident at once."""
    i = tl.arange(0, BLOCK)
    tl.atomic_add(partial + i, tl.load(x + tl.program_id(0) * BLOCK + i), sem="relaxed")
    tl.debug_barrier()
    tl.atomic_add(flags, 1, sem="release")
    while tl.atomic_add(flags, 0, sem="acquire") < tl.num_programs(0):
        pass
    if tl.program_id(0) == 0:
        tl.store(out + i, tl.load(partial + i))


KERNELS = locked_sum, ticket_sum, last_one_sums, owner_sums, chained_sum, sum_after_meeting
