"""Pairs of blocks that multiply together, multicast commits, and cluster launch control."""

import re

import numpy as np
import pytest
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia import blackwell as chip

import layoutc
from tests.cases import blackwell, clusters
from tests.cases.blackwell import ON_BLACKWELL
from tests.cases.launches import Described, Launch, fault_of

CASES = {**ON_BLACKWELL, "plain_matmul": lambda: clusters.plain_matmul(100)}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", CASES)
def test_results_are_numpys(name, seed):
    launch, expected = CASES[name]()
    launch.simulate(seed=seed)
    np.testing.assert_array_equal(launch.arrays()[-1], expected)


@pytest.mark.parametrize(
    ("name", "right", "wrong", "kind", "phrase"),
    [
        ("square", "is_async, multicast", "is_async", "deadlock", "lacks 2 of 3 arrival"),
        ("two_pairs", "is_async, multicast", "is_async", "deadlock", "lacks 1 of 2 arrival"),
        ("two_pairs", r"(init_barrier \S+) 2", r"\1 1", "phase", "gets 2 arrival"),
        ("pair", r"(barrier_expect \S+) 16384", r"\1 32768", "deadlock", "lacks 32768 bytes"),
        ("pair", "ttng.wait_barrier(?=.*\\n.*tmem_load)", "//", "race", "tc_gen5_mma"),
        ("scaled_pair", "ttng.wait_barrier", "//", "race", "tmem_copy"),
        ("stealing", "ttng.wait_barrier", "//", "race", "clc_try_cancel"),
        ("stealing", r"(barrier_expect \S+) 16", r"\1 32", "deadlock", "lacks 16 bytes"),
    ],
)
def test_a_broken_kernel_is_caught(name, right, wrong, kind, phrase):
    launch, _ = CASES[name]()
    text, count = re.subn(right, wrong, launch.ttgir())
    assert count
    error = fault_of(launch, text)
    assert (error.kind, phrase in str(error)) == (kind, True), error


def test_a_program_that_is_taken_over_never_starts():
    launch, _ = blackwell.stealing()
    launch.simulate()
    assert 0 < launch.arrays()[0][0] < 15


def test_launch_control_in_a_kernel_that_layoutc_has_specialized():
    launch, expected = blackwell.stealing_matmul()
    with layoutc.jit_hook(loops="forced"):
        text = launch.compile().asm["ttgir"]
    assert "clc_try_cancel" in text
    assert "ttg.warp_specialize" in text
    launch.simulate(text)
    np.testing.assert_array_equal(launch.arrays()[-1], expected)


def test_launch_control_before_it_has_a_barrier():
    text = """
#lanes = #ttg.blocked<{sizePerThread = [2], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
#flat = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [0]}>
!answer = !ttg.memdesc<2xi64, #flat, #ttg.shared_memory>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:100"} {
tt.func public @kernel(%out: !tt.ptr<i32>) {
  %0 = ttng.clc_try_cancel_sync : tensor<2xi64, #lanes>
  %1 = ttg.local_alloc %0 : (tensor<2xi64, #lanes>) -> !answer
  %2 = ttng.clc_load_result %1 : !answer -> i128
  %taken = ttng.clc_get_program_id %2, x : i128 -> i32
  %own = tt.get_program_id x : i32
  %at = tt.addptr %out, %own : !tt.ptr<i32>, i32
  tt.store %at, %taken : !tt.ptr<i32>
  tt.return
}}"""
    out = np.full(20, -2, np.int32)
    layoutc.simulate(text, 20, out)
    assert sorted(out[out >= 0]) == np.flatnonzero(out == -2).tolist() != []


@gluon.jit
def scatter_row_maxima(x, target, rows):
    ring = chip.allocate_tensor_memory(
        gl.float32, [3, 256, 32], chip.TensorMemoryLayout([128, 32], 1)
    )
    layout: gl.constexpr = ring.index(2).get_reg_layout()
    ring.index(2).store(gl.load(x + clusters.places(256, 32, layout)))
    values, largest = ring.slice(1, 2, dim=0).index(1).slice(128, 128, dim=0).load_max(abs=True)
    tile = gl.allocate_shared_memory(
        gl.float32, [128, 32], target.layout, values + largest[:, None]
    )
    chip.fence_async_shared()
    by_fours: gl.constexpr = gl.SliceLayout(0, gl.BlockedLayout([1, 4], [32, 1], [1, 4], [1, 0]))
    chip.tma.async_scatter(target, gl.load(rows + gl.arange(0, 128, by_fours)), 0, tile)
    chip.tma.store_wait(0)


def test_slices_of_tensor_memory_a_reducing_load_and_a_scatter():
    x, rows = -clusters.numbered(256, 32), np.arange(128, dtype=np.int32)[::-1].copy()
    target = Described(np.zeros((128, 32), np.float32), [1, 32], gl.NVMMASharedLayout(128, 32, 2))
    launch = Launch(scatter_row_maxima, [x, target, rows], chip=103)
    launch.simulate()
    assert (target.base[::-1] == x[128:] - x[128:, -1:]).all()
    rows[5] = -1
    assert "no negative index" in str(fault_of(launch))


@gluon.jit
def see_scales(x, out):
    scales = chip.allocate_tensor_memory(gl.int8, [128, 4], chip.TensorMemoryScalesLayout())
    scales.store(gl.load(x + clusters.places(128, 4, scales.get_reg_layout())))
    blackwell.write_out(
        out, scales.reinterpret(gl.int8, [128, 16], chip.TensorMemoryLayout([128, 16], 1))
    )


def test_each_warps_rows_hold_all_the_scales():
    x, out = clusters.integers((128, 4), np.int8), np.zeros((4, 32, 16), np.int8)
    Launch(see_scales, [x, out], chip=100).simulate()
    assert (out == np.hstack(x.reshape(4, 32, 4))).all()
