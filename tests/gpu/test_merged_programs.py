"""Merged programs on grids that fill the GPU, against plain Triton and NumPy."""

import numpy as np
import pytest

import layoutc
from tests.cases.neighbours import BY_EXPERT, PRODUCTS

pytestmark = pytest.mark.gpu
ANY_GRID = "merge-programs{small-grids=true}"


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
    check_against_triton(launcher(PRODUCTS[name], problem), f"{ANY_GRID},warp-specialize")


@pytest.mark.parametrize("rows", [192, 20000])
def test_small_and_large_grids_are_right_under_the_hooks_own_pipeline(launcher, rows):
    problem = PRODUCTS["bands"].problem(m=rows, n=512, k=256)
    check_against_triton(launcher(PRODUCTS["bands"], problem), "warp-specialize")


def test_a_first_small_grid_may_come_while_a_graph_is_captured(launcher):
    import torch

    case = PRODUCTS["bands"]
    large, small = (launcher(case, case.problem(m=rows, n=512, k=256)) for rows in (20000, 192))
    graph, arguments = torch.cuda.CUDAGraph(), small.arguments()
    with layoutc.jit_hook("cse,warp-specialize", loops="auto", on_remark=id) as hook:
        large()
        with torch.cuda.graph(graph):
            case.kernel[small.problem.grid](*arguments, **case.kernel_constants)
    graph.replay()
    small.problem.check(small.results())
    assert any(kernel.reason.startswith("on grids of") for kernel in hook.report().kernels)


def test_merged_experts_give_tritons_bits(launcher):
    experts = tuple(np.repeat([0, 1, -1, 2] * 4, [5, 8, 3, 1] * 4).tolist())
    launch = launcher(BY_EXPERT, BY_EXPERT.problem(experts=experts))
    check_against_triton(launch, "merge-programs{tables=true small-grids=true},warp-specialize")
