"""Running reductions against NumPy, and the weights of softmax against plain Triton's bits."""

import numpy as np
import pytest

import layoutc
from tests.cases.totals import TOTALS, WEIGHTS

pytestmark = pytest.mark.gpu


def specialized(launch, **options):
    with layoutc.jit_hook(loops="forced", on_remark=id, **options):
        results = launch()
    assert "ttg.warp_specialize(" in launch.compiled.asm["ttgir"]
    return results["out"]


@pytest.mark.parametrize("name", TOTALS)
def test_a_total_is_right_after_any_number_of_trips(launcher, name):
    for trips in 0, 1, 5:
        problem = TOTALS[name].problem(trips=trips)
        ours = specialized(launcher(TOTALS[name], problem))
        np.testing.assert_array_equal(ours, problem.expected["out"])


@pytest.mark.parametrize("name", ["guarded", "scaled", "shifted"])
@pytest.mark.parametrize("exact_floats", [False, True])
def test_only_subnormal_weights_of_softmax_change(launcher, name, exact_floats):
    launch = launcher(WEIGHTS[name], WEIGHTS[name].problem())
    plain = launch(WS=False)["out"].copy()
    is_subnormal = (plain > 0) & (plain < 2.0**-126)
    assert is_subnormal.any()
    expected = plain if exact_floats or name == "shifted" else np.where(is_subnormal, 0, plain)
    np.testing.assert_array_equal(specialized(launch, exact_floats=exact_floats), expected)
