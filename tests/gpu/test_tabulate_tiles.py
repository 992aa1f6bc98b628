"""Tiles whose places are looked up, against plain Triton and NumPy."""

import numpy as np
import pytest

import layoutc
from tests.cases.numbered_tiles import CASES, ON_ONE_MULTIPROCESSOR

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("name", CASES)
def test_a_program_with_many_tiles_gives_tritons_bits(launcher, name):
    launch = launcher(CASES[name], CASES[name].problem(programs=300, k=64))
    plain = launch(WS=False)
    with layoutc.jit_hook(ON_ONE_MULTIPROCESSOR, loops="forced", on_remark=id):
        ours = launch()
    assert "tt.gather" in launch.compiled.asm["ttgir"]
    launch.problem.check(ours)
    np.testing.assert_array_equal(ours["c"], plain["c"])
