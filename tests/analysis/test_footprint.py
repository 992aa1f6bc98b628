import pytest
import triton
import triton.language as tl
from triton.compiler import ASTSource

import layoutc
from layoutc.analysis.footprint import footprint_of
from layoutc.bridge.toolchain import Toolchain


@triton.jit(noinline=True)
def put(pointer):
    tl.store(pointer, 1)


@triton.jit
def kernel(x, y, table, N, seed, HOW: tl.constexpr):
    total = seed
    for i in range(tl.load(table + seed), N):
        total += tl.load(x + i)
    tl.debug_barrier()
    tl.store(y, total)
    if HOW == "atomic":
        tl.atomic_add(tl.where(N > 0, x, y), 1)
    elif HOW == "search":
        while tl.load(x + total) > 0:
            total += 1
        tl.store(y + 1, total)
    elif HOW == "table":
        tl.store(tl.load(table).to(tl.int64).to(x.dtype), 1)
    elif HOW == "call":
        put(x)
    elif HOW == "print":
        tl.device_print("total", total)
    elif HOW == "lock":
        while tl.atomic_cas(x, 0, 1) == 1:
            pass
    elif HOW == "poll":
        while tl.load(x, cache_modifier=".cv") == 0:
            tl.store(y, 0)
    elif HOW == "system":
        tl.atomic_add(x, 1, scope="sys")
    elif HOW == "assembly":
        tl.inline_asm_elementwise("ld.acquire.sys.u32 $0, [$1];", "=r,l", [x], tl.int32, False, 1)


def footprint(how):
    signature = dict.fromkeys(["x", "y", "table"], "*i32") | {"N": "i32", "seed": "i32"}
    source = ASTSource(kernel, signature | {"HOW": "constexpr"}, {"HOW": how})
    return footprint_of(layoutc.parse(Toolchain.create(90).ttir_of(source)))


def test_what_is_read_and_written_and_which_integers_are_sizes():
    found = footprint("plain")
    assert (found.read, found.written, found.sizes) == ({0, 2}, {1}, (3,))
    assert footprint("atomic").written == {0, 1}


@pytest.mark.parametrize(
    ("how", "is_repeatable", "may_wait"),
    [
        *((how, True, False) for how in ("plain", "atomic", "search")),
        *((how, False, False) for how in ("table", "call", "print")),
        *((how, False, True) for how in ("lock", "poll", "system", "assembly")),
    ],
)
def test_what_cannot_be_undone_or_may_wait_is_found(how, is_repeatable, may_wait):
    found = footprint(how)
    assert (found.obstacle is None, found.may_wait) == (is_repeatable, may_wait)
