"""Shared rings and halving shares, where slots are truly reused and programs truly race."""

import pytest

import layoutc
from tests.cases.sequences import CASES

pytestmark = pytest.mark.gpu
RUNS = 10
SIZES = {
    "two_loops": {"lengths": (1024,) * 40},
    "two_small_loops": {"lengths": (1024,) * 40},
    "gathered_then_plain": {"lengths": (1024,) * 40},
    "ragged": {"lengths": (1500, 0, 1, 130, 700, 128) * 10},
    "either_side": {"m": 2048, "n": 1024},
    "by_expert": {"grid": (70, 3, 2), "used": 61},
}


@pytest.mark.parametrize("options", ["", "multiprocessors=0", "multiprocessors=3 consumers=2"])
@pytest.mark.parametrize("name", SIZES)
def test_loops_in_sequence_give_what_numpy_gives(launcher, name, options):
    problem = CASES[name].problem(**SIZES[name])
    launch = launcher(CASES[name], problem)
    with layoutc.jit_hook(f"warp-specialize{{{options}}}", loops="forced", on_remark=id):
        for _ in range(RUNS):
            problem.check(launch())
    assert launch.compiled.asm["ttgir"].count("ttg.warp_specialize(") == 1
