"""Consumers that take turns over tiles, where the turn and the slots are truly raced for."""

import numpy as np
import pytest

import layoutc
from tests.cases.alternating import CASES

pytestmark = pytest.mark.gpu
RUNS = 10


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("scattered", "consumers=1"),
        ("scattered", "split=tiles"),
        ("scattered", "consumers=3 num-stages=1"),
        ("descriptors", "consumers=1"),
        ("descriptors", "consumers=3"),
        ("in_place", "split=tiles deal=strided"),
        ("eight_warps", "split=tiles num-stages=5"),
    ],
)
def test_gathered_products_give_plain_tritons_bits(launcher, name, options):
    problem = CASES[name].problem(blocks=60, columns=3, most=12)
    launch = launcher(CASES[name], problem)
    plain, remarks = launch(WS=False), []
    problem.check(plain)
    pipeline = f"warp-specialize{{multiprocessors=4 {options}}}"
    with layoutc.jit_hook(pipeline, loops="forced", on_remark=remarks.append):
        for _ in range(RUNS):
            for key, result in launch().items():
                np.testing.assert_array_equal(result, plain[key], key)
    takes_turns = any("consumers take turns" in remark.message for remark in remarks)
    assert takes_turns == (options != "consumers=1")
