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
  .reg .b32 %f<4>, %r<4>, %n; .reg .b16 %h<2>; .reg .b64 %out, %tile; .reg .pred %p;
  ld.param.u64 %out, [out]; ld.param.u32 %n, [n]; ld.param.u64 %tile, [tile];
  setp.lt.s32 %p, %n, 7;
  mov.b32 %f0, 0f00000000; mov.b32 %f1, %f0; mov.b32 %f2, %f0; mov.b32 %f3, %f0;
  wgmma.fence.sync.aligned;
  wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%f0,%f1,%f2,%f3}, %tile, %tile, 1, 1, 1, 0, 0;
  wgmma.commit_group.sync.aligned;
  wgmma.wait_group.sync.aligned 0;
  USES
  st.global.v4.b32 [%out], {%r0, %r1, %r2, %r3};
  ret;
}"""
ON_INTEGERS = [
    "xor.b32 %r#, %f#, -2147483648;",
    "and.b32 %f#, %f#, -65536; mov.b32 %r#, %f#;",
    "mov.b32 %r#, %f#; add.s32 %r#, %r#, 4096;",
    "selp.b32 %r#, %f#, 0, %p;",
    "mul.lo.s32 %r#, %n, %f#;",
    "mov.b32 %r#, 0; @!%p shr.u32 %r#, %f#, 16;",
    "{ .reg .b32 low; shl.b32 low, %f#, 16; mov.b32 %r#, low; }",
    "mov.b32 {%h0, %h1}, %f#; cvt.u32.u16 %r#, %h1;",
    "{ .reg .pred q; setp.ne.s32 q, %n, 0; mov.b32 %r#, 0; @ ! q neg.s32 %r#, %f#; }",
    "// masks by and.b32\n and.b32 %r#,\n %f#, 255;",
    "{ .reg .b32 %t; mov.b32 %t, %f#; add.s32 %r#, %t, 1; } "
    "{ .reg .b16 %t; mov.b16 %t, 1; add.s16 %h0, %t, 1; }",
]
ON_FLOATS = [
    "neg.f32 %r#, %f#;",
    "selp.f32 %r#, %f#, 0f00000000, %p;",
    "cvt.rn.f16x2.f32 %r#, %f#, %f#;",
    "shfl.sync.bfly.b32 %r#, %f#, 1, 31, -1;",
    "mov.b32 %r#, %f#;",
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
