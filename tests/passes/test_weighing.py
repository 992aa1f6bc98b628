"""Unmarked pointer kernels under the hook: which are taken, and what the others are told."""

import re
from dataclasses import replace
from functools import cache

import pytest
import triton
from triton.compiler import ASTSource

import layoutc
from examples.kernels.everyday import backward_kv, expert_gemm, gemm, prefill
from layoutc.analysis.resources.occupancy import resident_programs
from layoutc.bridge.toolchain import Toolchain
from layoutc.target import TARGETS
from tests.bridge.kernels import HOPPER

ARRAYS = dict.fromkeys("a b c q k v x w out do dk_out dv_out".split(), "*fp16")
TYPES = ARRAYS | dict.fromkeys(["lse", "delta"], "*fp32") | {"scale": "fp32"}
TYPES |= dict.fromkeys(["token", "expert"], "*i32")


def attention(rows, keys, head):
    return prefill, (("BM", rows), ("BN", keys), ("D", head))


def product(rows, columns):
    return gemm, (("BM", rows), ("BN", columns), ("BK", 64), ("a_k", 1), ("b_k", 1), ("c_n", 1))


def compile_plainly(kernel, constants, warps, stages, target=HOPPER):
    constants, names = dict(constants), kernel.arg_names
    signature = {n: "constexpr" if n in constants else TYPES.get(n, "i32") for n in names}
    hinted = (i for i, name in enumerate(names) if signature[name] not in ("constexpr", "fp32"))
    source = ASTSource(
        kernel, signature, constants, {(i,): [["tt.divisibility", 16]] for i in hinted}
    )
    return triton.compile(source, target, {"num_warps": warps, "num_stages": stages})


@cache
def compile_hooked(work, warps, stages):
    remarks = []
    with layoutc.jit_hook(loops="auto", on_remark=remarks.append):
        kernel = compile_plainly(*work, warps, stages)
    return kernel, "\n".join(remark.message for remark in remarks)


@pytest.mark.parametrize(
    ("work", "warps", "stages"),
    [
        (product(128, 256), 8, 3),
        (product(128, 128), 4, 1),
        (attention(128, 64, 128), 8, 1),
        (attention(64, 64, 64), 4, 3),
    ],
)
def test_a_kernel_that_gains_loads_by_tma(work, warps, stages):
    kernel, said = compile_hooked(work, warps, stages)
    assert "specialized the loop" in said
    assert "cp.async.bulk.tensor" in kernel.asm["ptx"]
    assert layoutc.check(kernel.asm["ttgir"], version=triton.__version__) == []


def test_check_finds_nothing_in_attention_for_blackwell():
    with layoutc.jit_hook(loops="auto"):
        kernel = compile_plainly(*attention(128, 64, 64), 4, 3, replace(HOPPER, arch=100))
    assert layoutc.check(kernel.asm["ttgir"], version=triton.__version__) == []


def test_a_loop_with_one_stage_gets_a_ring():
    assert re.search(r"from load to compute: 3 x", compile_hooked(product(128, 128), 4, 1)[1])


def test_one_program_on_a_multiprocessor_gets_four_slots():
    _, said = compile_hooked(attention(128, 64, 128), 8, 1)
    assert re.findall(r"channel '[kv]'.*: (\d+) x", said) == ["4", "4"]


def test_the_next_tiles_query_gets_a_slot_before_only_one_of_keys_and_values_gets_a_third():
    remarks = []
    with layoutc.jit_hook(
        "warp-specialize{multiprocessors=132}", loops="auto", on_remark=remarks.append
    ):
        compile_plainly(*attention(128, 128, 128), 8, 3)
    said = "\n".join(remark.message for remark in remarks)
    assert re.findall(r"channel .*: (\d+) x 32768", said) == ["2", "2", "2"]


def test_gathered_rows_are_divided_between_two_consumers():
    experts = expert_gemm, (("BM", 128), ("BN", 256), ("BK", 64))
    assert "compute (lower rows)" in compile_hooked(experts, 8, 3)[1]
    assert "compute on 8 warps" in compile_hooked(product(128, 256), 8, 3)[1]


def test_one_warp_loads_small_operands_that_take_one_instruction_each():
    gradients = backward_kv, (("BM", 32), ("BN", 128), ("D", 64))
    assert "load on 1 warp" in compile_hooked(gradients, 8, 3)[1]


@pytest.mark.parametrize(("stages", "is_specialized"), [(1, True), (3, False)])
def test_a_kernel_that_spills_only_when_persistent(stages, is_specialized, monkeypatch):
    assemble, remarks = Toolchain.cubin_and_usage, []

    def spilling(toolchain, ptx, *rest):
        cubin, usage = assemble(toolchain, ptx, *rest)
        return cubin, replace(usage, spill_bytes=400 * ("%nctaid" in ptx and ", 132" in ptx))

    monkeypatch.setattr(Toolchain, "cubin_and_usage", spilling)
    monkeypatch.setattr(triton.knobs.compilation, "always_compile", True)
    pipeline = "warp-specialize{multiprocessors=132 num-stages=4}"
    with layoutc.jit_hook(pipeline, loops="auto", on_remark=remarks.append):
        kernel = compile_plainly(*product(128, 256), 8, stages)
    assert ("ttg.warp_specialize(" in kernel.asm["ttgir"]) == is_specialized
    assert "would spill 400 bytes" in remarks[-1].message
    assert "arith.constant 132 " not in kernel.asm["ttgir"]


def test_a_frugal_plan_keeps_tritons_programs():
    kernel, _ = compile_hooked(attention(64, 64, 64), 4, 3)
    cap = int(re.search(r"\.maxnreg (\d+)", kernel.asm["ptx"])[1])
    assert (
        resident_programs(TARGETS[90], kernel.metadata.shared, kernel.metadata.num_warps, cap) == 4
    )


@pytest.mark.parametrize(
    ("work", "reason"),
    [
        (product(128, 128), "2 programs on a multiprocessor fill each other's gaps"),
        (product(32, 64), "its dots have 32 rows, and wgmma needs 64"),
    ],
)
def test_a_kernel_that_would_not_gain_is_tritons(work, reason):
    kernel, said = compile_hooked(work, 4, 3)
    assert said == f"left the loop to Triton: {said.partition(': ')[2]}" and reason in said
    assert kernel.asm["cubin"] == compile_plainly(*work, 4, 3).asm["cubin"]
