"""No dot is folded away, judged by the machine code of whichever ptxas Triton has."""

import re

import pytest
import triton
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia.compiler import get_ptxas

import layoutc
from layoutc.bridge.ptxas_folding import folds_dots, hide_sums
from layoutc.bridge.toolchain import Toolchain
from tests.bridge.sass import disassemble
from tests.cases.hazards import chained_dots_case

PTXAS = get_ptxas(90).version
KERNEL = """.version 8.7
.target sm_90a
.address_size 64
.visible .entry k(.param .u64 out, .param .u32 n, .param .u64 tile) .reqntid 128 {
  .reg .b32 %a<4>, %b<4>, %n; .reg .b16 %h<2>; .reg .b64 %out, %tile; .reg .pred %p;
  ld.param.u64 %out, [out]; ld.param.u32 %n, [n]; ld.param.u64 %tile, [tile];
  setp.lt.s32 %p, %n, 7;
  mov.b32 %a0, 0f00000000; mov.b32 %a1, %a0; mov.b32 %a2, %a0; mov.b32 %a3, %a0;
  wgmma.fence.sync.aligned;
  wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%a0,%a1,%a2,%a3}, %tile, %tile, 1, 1, 1, 0, 0;
  wgmma.commit_group.sync.aligned;
  wgmma.wait_group.sync.aligned 0;
  USES
  st.global.v4.b32 [%out], {%b0, %b1, %b2, %b3};
  ret;
}"""
ON_INTEGERS = [
    "xor.b32 %b#, %a#, -2147483648;",
    "and.b32 %a#, %a#, -65536; mov.b32 %b#, %a#;",
    "mov.b32 %b#, %a#; add.s32 %b#, %b#, 4096;",
    "selp.b32 %b#, %a#, 0, %p;",
    "mul.lo.s32 %b#, %n, %a#;",
    "mov.b32 %b#, 0; @!%p shr.u32 %b#, %a#, 16;",
    "{ .reg .b32 low; shl.b32 low, %a#, 16; mov.b32 %b#, low; }",
    "mov.b32 {%h0, %h1}, %a#; cvt.u32.u16 %b#, %h1;",
]
ON_FLOATS = [
    "neg.f32 %b#, %a#;",
    "selp.f32 %b#, %a#, 0f00000000, %p;",
    "cvt.rn.f16x2.f32 %b#, %a#, %a#;",
    "shfl.sync.bfly.b32 %b#, %a#, 1, 31, -1;",
    "mov.b32 %b#, %a#;",
]


def kernel_with(use):
    return KERNEL.replace("USES", "\n  ".join(use.replace("#", n) for n in "0123"))


def dots_in(cubin):
    return len(re.findall(r"GMMA\S* R\d", disassemble(cubin)))


def dots_left_of(ptx):
    toolchain = Toolchain.create(90)
    return dots_in(toolchain.backend.make_cubin(ptx, {}, toolchain.options, 90))


def test_the_fault_is_where_it_is_said_to_be():
    is_folded = dots_left_of(kernel_with(ON_INTEGERS[0])) == 0
    assert is_folded if PTXAS.startswith("12.") else folds_dots(PTXAS) or not is_folded


@pytest.mark.parametrize("use", ON_INTEGERS)
def test_a_dot_outlasts_an_integer_instruction_on_its_sums(use):
    assert dots_left_of(hide_sums(kernel_with(use))) == 1


@pytest.mark.parametrize("use", ON_FLOATS)
def test_other_instructions_need_no_care(use):
    ptx = kernel_with(use)
    assert hide_sums(ptx) == ptx and dots_left_of(ptx) == 1


def test_the_hook_keeps_every_dot_of_a_product_that_is_cut_by_its_bits():
    with layoutc.jit_hook():
        kernel = triton.compile(
            chained_dots_case("cut_to_bf16").source(), GPUTarget("cuda", 90, 32)
        )
    assert "ttg.warp_specialize(" in kernel.asm["ttgir"]
    assert dots_in(kernel.asm["cubin"]) >= kernel.asm["ptx"].count("wgmma.mma_async") > 0
