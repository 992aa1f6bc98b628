"""Chains of factors: within rounding of plain Triton, and with exact floats its very bits."""

import numpy as np
import pytest

import layoutc
from tests.cases import factors, packed, quantized

pytestmark = pytest.mark.gpu
CASES = factors.CASES | quantized.CASES | {"crumbs": packed.CASES["crumbs"]}


def plain_and_ours(launcher, case, problem, exact_floats):
    plain = launcher(case, problem)(WS=False)["c"].copy()
    launch = launcher(case, problem)
    with layoutc.jit_hook(loops="forced", on_remark=id, exact_floats=exact_floats):
        results = launch()
    assert "ttg.warp_specialize(" in launch.compiled.asm["ttgir"]
    problem.check(results)
    return plain, results["c"]


@pytest.mark.parametrize("group", [128, 192])
@pytest.mark.parametrize("name", factors.CASES)
def test_folded_factors_change_only_the_rounding(launcher, name, group):
    case = factors.CASES[name]
    plain, ours = plain_and_ours(launcher, case, case.problem(group=group), exact_floats=False)
    np.testing.assert_allclose(ours, plain, 0, 2**-20 * np.abs(plain).max())


@pytest.mark.parametrize("name", CASES)
def test_exact_floats_keep_every_bit(launcher, name):
    case = CASES[name]
    np.testing.assert_array_equal(*plain_and_ours(launcher, case, case.problem(), True))
