"""What the Hopper stages make of whole kernels, judged by the simulator and by ptxas."""

import re
import subprocess
from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import pytest
from triton.backends.nvidia.compiler import get_ptxas

import layoutc
from layoutc.bridge.toolchain import installed_version
from tests.cases import CASES
from tests.cases.model import assemble, finish, simulate, ttgir


@cache
def compiled(name, options="", num_warps=None, num_stages=None, **constants):
    case, remarks = CASES[name], []
    case = replace(
        case,
        num_warps=num_warps or case.num_warps,
        num_stages=num_stages or case.num_stages,
        constants=case.constants | constants,
    )
    pipeline = f"warp-specialize{{num-stages={case.num_stages} {options}}}"
    version = str(installed_version())
    ours = layoutc.optimize(ttgir(case, 90), pipeline, version=version, on_remark=remarks.append)
    finished = finish(case, 90, ours)
    said = "\n".join(remark.message for remark in remarks)
    return SimpleNamespace(case=case, ours=ours, finished=finished, said=said)


def check(kernel, **overrides):
    for seed, text in enumerate([kernel.ours, kernel.finished]):
        simulate(text, kernel.case.problem(seed, **overrides), seed)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("matmul_f16", ""),
        ("gated", "multiprocessors=132"),
        ("dequantize", ""),
        ("attention", "multiprocessors=132"),
        ("attention_causal", ""),
        ("rmsnorm_gemm", ""),
        ("guarded_store_flat", ""),
        ("matmul_m64", ""),
    ],
)
def test_nothing_spills_and_dots_stay_asynchronous(name, options, tmp_path):
    kernel = compiled(name, options)
    (tmp_path / "k.ptx").write_text(assemble(kernel.case, 90, kernel.finished)["ptx"])
    command = [get_ptxas(90).path, "-v", "--gpu-name=sm_90a", "k.ptx"]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stderr
    assert set(re.findall(r"(\d+) bytes spill stores", log)) == {"0"}
    assert "serialized" not in log
    assert "ignored" not in log


def test_a_tile_too_large_for_four_warps_gets_eight():
    assert '"ttg.num-warps" = 8' in compiled("matmul_f16").finished
    assert '"ttg.num-warps" = 4' in compiled("matmul_f8").finished


@pytest.mark.parametrize("count", [1, 2, 4, 132])
@pytest.mark.parametrize("name", ["matmul_f16", "dequantize", "attention"])
def test_a_few_programs_do_every_tile_once(name, count):
    kernel = compiled(name, f"multiprocessors={count}")
    assert f"the first {count} programs" in kernel.said
    check(kernel)


def test_tiles_are_dealt_in_bands_and_the_last_band_may_be_short():
    check(compiled("matmul_8_warps", "multiprocessors=3"), m=19 * 128, n=512, k=16)


@pytest.mark.parametrize("length", [128, 384, 640])
def test_causal_tiles_are_dealt_in_pairs(length):
    kernel = compiled("attention_causal", "multiprocessors=2", num_warps=8)
    assert "the first 2 programs" in kernel.said
    check(kernel, length=length, heads=3)


def test_a_kernel_that_deals_its_own_work_is_not_dealt():
    assert "programs do" not in compiled("persistent_nested", "multiprocessors=2", num_warps=8).said


@pytest.mark.parametrize("name", ["matmul_8_warps", "persistent_nested", "gated", "rmsnorm_gemm"])
def test_rows_can_be_divided_on_request(name):
    kernel = compiled(name, "consumers=2")
    assert "compute (lower rows)" in kernel.said
    check(kernel)


def test_a_store_goes_in_slices_only_if_that_buys_a_deeper_ring():
    shallow, deep = (compiled("matmul_f16", "multiprocessors=2", num_stages=n) for n in (3, 4))
    assert "slices" not in shallow.said
    assert "4 slices" in deep.said
    assert "4 x 49152 bytes" in deep.said
    check(deep)


@pytest.mark.parametrize("name", ["attention", "attention_8_warps", "varlen_attention"])
def test_attention_has_two_consumers_that_take_turns_and_overlap_softmax(name):
    kernel = compiled(name)
    assert "channel 'turn' from compute (upper rows) to compute (lower rows)" in kernel.said
    assert len(re.findall(r"dot_wait .*pendings = 1", kernel.finished)) == 2


def steps_of_a_trip(kernel):
    """Those of the first loop that holds a dot and no other loop."""
    loops = (op for op in layoutc.parse(kernel.ours).walk() if op.name == "scf.for")
    trips = ([op.name.rpartition(".")[2] for op in loop.walk()[1:]] for loop in loops)
    return next(trip for trip in trips if "warp_group_dot" in trip and "for" not in trip)


def test_the_sum_is_rescaled_before_a_consumers_turn():
    trip = steps_of_a_trip(compiled("attention", BM=128, BN=128, D=128, num_stages=2))
    first, second = (index for index, name in enumerate(trip) if name == "warp_group_dot")
    assert "mulf" in trip[:first] and "mulf" not in trip[first:second]


@pytest.mark.parametrize(
    ("name", "order"),
    [
        ("rmsnorm_gemm", ["reduce", "warp_group_dot", "arrive_barrier"]),
        ("weight_bias_grad", ["warp_group_dot", "arrive_barrier", "reduce"]),
    ],
)
def test_no_side_sum_stands_between_a_dot_and_the_release_of_the_last_trips_slot(name, order):
    trip = steps_of_a_trip(compiled(name, "consumers=1", num_warps=8, BM=128, BN=256))
    assert sorted(order, key=trip.index) == order


@pytest.mark.parametrize("scale", [0.2, -0.2, 0.0, 1e-40])
@pytest.mark.parametrize("name", ["attention", "attention_causal"])
def test_softmax_is_right_for_a_scale_of_any_sign(name, scale):
    kernel = compiled(name)
    is_late = "the maxima are taken before the scale is applied" in kernel.said
    assert is_late == (name == "attention"), "a masked score is rounded before it is used"
    check(kernel, scale=scale, length=256)


def test_dequantized_weights_never_go_back_to_shared_memory():
    kernel = compiled("dequantize", BM=256)
    loops = [loop for loop in layoutc.parse(kernel.finished).walk() if loop.name == "scf.for"]
    names = {op.name for loop in loops for op in loop.walk()}
    assert names.isdisjoint({"ttg.local_store", "ttg.local_alloc", "ttg.convert_layout"})
    check(kernel)


def test_a_flattened_loop_with_a_bias_keeps_a_deep_ring_and_its_twin_for_no_trips():
    kernel = compiled("persistent_flat", num_warps=8, num_stages=4, BN=256)
    assert "4 x 49152 bytes" in kernel.said
    check(kernel)
    check(kernel, k=0)


def test_softmax_that_takes_as_long_as_its_dots_is_overlapped_without_turns():
    kernel = compiled("attention", D=64)
    assert "pendings = 1" in kernel.finished
    assert "lower rows" in kernel.said and "channel 'turn'" not in kernel.said


def test_row_statistics_come_through_the_ring():
    kernel = compiled("attention_dk_dv", num_warps=8)
    assert "tt.load" not in kernel.ours and "ttg.async_copy_global_to_local" in kernel.ours
    check(kernel)


def test_small_loads_start_before_the_dots():
    kernel = compiled("guarded_store_nested", num_warps=8)
    assert kernel.ours.index("tt.load") < kernel.ours.index("ttng.warp_group_dot")
