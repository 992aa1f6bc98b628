"""The way round CUDA 12.8's ptxas, judged by the machine code of whichever ptxas Triton has."""

import subprocess

import pytest
import triton
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia.compiler import get_ptxas

import layoutc
from layoutc.bridge import ptxas
from tests.bridge.sass import unmade_descriptors
from tests.cases.hazards import attention_case

IS_FAULTY = get_ptxas(90).version == "12.8"
DOTS = """
setp.lt.s32 %p{n}, %r{n}, 1;
@%p{n} bra SKIP{n};
cvt.u64.u32 %rd{n}0, %r4;
or.b64 %rd{n}1, %rd{n}0, 4611686293305294848;
add.s64 %rd{n}2, %rd{n}0, 4611686293305294850;
add.s64 %rd{n}3, %rd{n}0, 4611686293305294852;
AGAIN{n}:
.pragma "nounroll";
wgmma.fence.sync.aligned;
wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {sums}, %rd{n}1, %rd{n}1, 1, 1, 1, 0, 0;
wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {sums}, %rd{n}2, %rd{n}1, 1, 1, 1, 0, 0;
wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {sums}, %rd{n}3, %rd{n}1, 1, 1, 1, 0, 0;
wgmma.commit_group.sync.aligned;
wgmma.wait_group.sync.aligned 0;
sub.s32 %r{n}, %r{n}, 1;
setp.gt.s32 %p{n}, %r{n}, 0;
{again}
SKIP{n}:"""
KERNEL = """.version 8.7
.target sm_90a
.address_size 64
.visible .entry k(.param .u64 out, .param .u32 first, .param .u32 second, .param .u32 at)
.reqntid 128 {{
.reg .pred %p<3>; .reg .b32 %r<5>; .reg .b64 %rd<30>; .reg .f32 %f<4>;
ld.param.u64 %rd0, [out]; ld.global.v4.f32 {sums}, [%rd0];
ld.param.u32 %r1, [first]; ld.param.u32 %r2, [second]; ld.param.u32 %r3, [at];
bfe.u32 %r4, %r3, 4, 14;
{dots}
st.global.v4.f32 [%rd0], {sums};
}}"""


def assembled(ptx, folder):
    (folder / "k.ptx").write_text(ptx)
    command = [get_ptxas(90).path, "--gpu-name=sm_90a", "k.ptx", "-o", "k.cubin"]
    subprocess.run(command, check=True, cwd=folder)
    return (folder / "k.cubin").read_bytes()


@pytest.mark.parametrize("again", ["@%p{n} bra AGAIN{n};", ""], ids=["loops", "branches"])
def test_two_dots_on_one_address_each_make_their_own_descriptors(again, tmp_path):
    sums = "{%f0, %f1, %f2, %f3}"
    dots = "".join(DOTS.format(n=n, sums=sums, again=again.format(n=n)) for n in (1, 2))
    ptx = KERNEL.format(sums=sums, dots=dots)
    assert bool(unmade_descriptors(assembled(ptx, tmp_path))) == IS_FAULTY
    assert unmade_descriptors(assembled(ptxas.avoid_ptxas_faults(ptx), tmp_path)) == []


def test_attention_in_two_loops_leaves_ptxas_nothing_to_get_wrong():
    case = attention_case("two_loops")
    with layoutc.jit_hook("warp-specialize{multiprocessors=1}"):
        kernel = triton.compile(case.source(), GPUTarget("cuda", 90, 32), {"num_warps": 8})
    assert "ttg.warp_specialize(" in kernel.asm["ttgir"]
    assert unmade_descriptors(kernel.asm["cubin"]) == []
    assert ("cvt.u32.u64 low" in kernel.asm["ptx"]) == IS_FAULTY


def test_a_sum_that_is_no_descriptor_keeps_its_carry():
    ptx = ".version 8.7\ncvt.u64.u32 %rd1, %r1;\nadd.s64 %rd2, %rd1, 4294967295;\n"
    ptx += "add.s64 %rd4, %rd3, 2;\nwgmma.mma_async {%f0}, %rd4, %rd4;"
    assert ptxas.avoid_ptxas_faults(ptx) == ptx
