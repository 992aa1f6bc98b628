"""Pairs of blocks that multiply together, multicast commits, and cluster launch control."""

import re

import numpy as np
import pytest

import layoutc
from tests.cases import blackwell, clusters
from tests.cases.blackwell import ON_BLACKWELL
from tests.cases.launches import fault_of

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
