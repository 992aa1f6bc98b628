"""The way round CUDA 12.8's ptxas, judged by the machine code of whichever ptxas Triton has."""

import pytest
import triton
from triton._C.libtriton import llvm
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia.compiler import get_ptxas

import layoutc
from layoutc.bridge.ptxas import avoid_ptxas_fault, is_faulty
from layoutc.bridge.toolchain import Toolchain
from tests.bridge.sass import unmade_descriptors
from tests.cases import CASES
from tests.cases.hazards import attention_case

HOPPER, IS_FAULTY = GPUTarget("cuda", 90, 32), is_faulty(get_ptxas(90).version)
SUMS = "{ float, float, float, float }"
DOT = (
    f'  call {SUMS} asm sideeffect "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 '
    '{$0,$1,$2,$3}, $4, $5, 0, 1, 1, 0, 0;", "=f,=f,=f,=f,l,l"(i64 %d#, i64 %other)'
)
DOTS = f"""
  %runs@ = icmp sgt i32 %trips@, 0
  br i1 %runs@, label %before@, label %after@
before@:
  %wide@ = zext nneg i32 %address to i64
  %d@.0 = or disjoint i64 %wide@, 4611686293305294848
  %d@.1 = add nuw nsw i64 %wide@, 4611686293305294850
  %d@.2 = add nuw nsw i64 %wide@, 4611686293305294852
  %d@.3 = add nuw nsw i64 %wide@, 4611686293305294854
  br label %dots@
dots@:
  %trip@ = phi i32 [ 1, %before@ ], [ %next@, %dots@ ]
  call void asm sideeffect "wgmma.fence.sync.aligned;", ""()
{chr(10).join(f"  %sums@.{n} =" + DOT.replace("#", f"@.{n}") for n in range(4))}
  call void asm sideeffect "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;", ""()
  %sum@ = extractvalue {SUMS} %sums@.3, 0
  store volatile float %sum@, ptr addrspace(1) %out
  %next@ = add i32 %trip@, 1
  %again@ = icmp slt i32 %trip@, LIMIT
  br i1 %again@, label %dots@, label %after@
after@:"""
KERNEL = """target triple = "nvptx64-nvidia-cuda"
define ptx_kernel void @k(ptr addrspace(1) %out, i32 %trips1, i32 %trips2, i32 %byte) {
  %shifted = lshr i32 %byte, 4
  %address = and i32 %shifted, 16383
  %other = add i64 0, 4611686293305294848
DOTS
  ret void
}"""


def assembled(llir):
    llvm.init_targets()
    toolchain, metadata = Toolchain.create(90), {}
    ptx = toolchain.backend.make_ptx(llir, metadata, toolchain.options, 90)
    return toolchain.backend.make_cubin(ptx, metadata, toolchain.options, 90)


@pytest.mark.parametrize("limit", ["%trips@", "0"], ids=["loops", "branches"])
def test_two_dots_on_one_address_each_make_their_own_descriptors(limit):
    dots = "".join(DOTS.replace("LIMIT", limit).replace("@", n) for n in "12")
    llir = KERNEL.replace("DOTS", dots)
    assert bool(unmade_descriptors(assembled(llir))) == IS_FAULTY
    assert unmade_descriptors(assembled(avoid_ptxas_fault(llir))) == []


def test_attention_in_two_loops_leaves_ptxas_nothing_to_get_wrong():
    with layoutc.jit_hook("warp-specialize{multiprocessors=1}"):
        kernel = triton.compile(attention_case("two_loops").source(), HOPPER, {"num_warps": 8})
    assert "ttg.warp_specialize(" in kernel.asm["ttgir"]
    assert unmade_descriptors(kernel.asm["cubin"]) == []
    assert (".reg .b32 low" in kernel.asm["ptx"]) == IS_FAULTY


def test_a_ring_that_one_dot_reads_keeps_the_shorter_code():
    with layoutc.jit_hook():
        kernel = triton.compile(CASES["matmul_m64"].source(), HOPPER)
    assert "ttg.warp_specialize(" in kernel.asm["ttgir"]
    assert avoid_ptxas_fault(kernel.asm["llir"]) == kernel.asm["llir"]
    assert ".reg .b32 low" not in kernel.asm["ptx"]
