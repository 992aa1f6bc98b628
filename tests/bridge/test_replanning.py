"""Near the limit of shared memory, odd epilogues leave a kernel specialized and able to launch."""

import pytest
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

import layoutc


@triton.jit
def product(a, b, c, turned, out, counts, tiles, steps, N, HOW: tl.constexpr):
    for t in tl.range(tl.program_id(0), tiles, tl.num_programs(0), warp_specialize=True):
        acc = tl.zeros((128, 128), tl.float32)
        for k in range(steps):
            acc = tl.dot(a.load([t * 128, k * 64]), b.load([k * 64, 0]), acc)
        at = out + (t * 128 + tl.arange(0, 128))[:, None] * N + tl.arange(0, 128)
        if HOW == "three_stores":
            c.store([t * 128, 0], acc.to(tl.float16))
            turned.store([0, t * 128], acc.T.to(tl.float16))
            tl.store(at, acc)
        elif HOW == "positives":
            tl.store(at, tl.load(at) * 2, mask=acc > 0)
        else:
            tl.store(counts + tl.arange(0, 4096), tl.histogram(tl.max(acc, 1).to(tl.int32), 4096))


@pytest.mark.parametrize(
    ("how", "chip", "warps", "stages", "is_foreseen"),
    [("three_stores", 100, 4, 6, False), ("positives", 90, 8, 6, True), ("bins", 100, 4, 7, True)],
)
def test_the_kernel_is_specialized_and_fits(how, chip, warps, stages, is_foreseen):
    blocks = {"a": [128, 64], "b": [64, 128], "c": [128, 128], "turned": [128, 128]}
    signature = {name: f"tensordesc<fp16{block}>" for name, block in blocks.items()}
    signature |= {"out": "*fp32", "counts": "*i32", "tiles": "i32", "steps": "i32", "N": "i32"}
    aligned = {(index,): [["tt.divisibility", 16]] for index in (4, 5, 8)}
    source = ASTSource(product, signature | {"HOW": "constexpr"}, {"HOW": how}, aligned)
    remarks = []
    with layoutc.jit_hook(loops="forced", on_remark=remarks.append):
        options = {"num_warps": warps, "num_stages": stages}
        kernel = triton.compile(source, GPUTarget("cuda", chip, 32), options)
    assert "ttg.warp_specialize(" in kernel.asm["ttgir"]
    assert kernel.metadata.shared <= 232_448
    assert any("it first needed" in remark.message for remark in remarks) != is_foreseen
