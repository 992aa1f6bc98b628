"""Merged programs on grids that fill the GPU, against plain Triton and NumPy."""

import numpy as np
import pytest

import layoutc
from tests.cases.neighbours import BY_EXPERT, PRODUCTS

pytestmark = pytest.mark.gpu


def check_against_triton(launch, pipeline):
    plain = launch()
    with layoutc.jit_hook(pipeline, loops="auto", on_remark=id):
        for _ in range(3):
            ours = launch()
            launch.problem.check(ours)
            np.testing.assert_array_equal(ours["c"], plain["c"])
    assert "ttg.warp_specialize(" in launch.compiled.asm["ttgir"]


@pytest.mark.parametrize("rows", [44, 3004])
@pytest.mark.parametrize("name", PRODUCTS)
def test_a_merged_product_gives_tritons_bits(launcher, name, rows):
    problem = PRODUCTS[name].problem(m=rows, n=840, k=512)
    check_against_triton(launcher(PRODUCTS[name], problem), "warp-specialize")


def test_merged_experts_give_tritons_bits(launcher):
    experts = tuple(np.repeat([0, 1, -1, 2] * 4, [5, 8, 3, 1] * 4).tolist())
    launch = launcher(BY_EXPERT, BY_EXPERT.problem(experts=experts))
    check_against_triton(launch, "merge-programs{tables=true},warp-specialize")
