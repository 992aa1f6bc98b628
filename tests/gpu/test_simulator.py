"""The simulator against the chip, on the very TTGIR that ran there."""

import numpy as np
import pytest

import layoutc
from tests.cases import CASES, HOPPER
from tests.cases.model import simulate, wide

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("name", HOPPER)
def test_simulated_results_are_the_gpus_within_rounding(launcher, name):
    problem = CASES[name].problem()
    launch = launcher(CASES[name], problem)
    with layoutc.jit_hook(loops="forced"):
        on_gpu = launch()
    simulate(launch.compiled.asm["ttgir"], problem)
    simulated = dict(zip(problem.arguments, problem.values(), strict=True))
    for key, result in on_gpu.items():
        # One step of the result's type; Hopper's fp8 products are summed with fewer bits than f32.
        step = {"float8_e4m3fn": 2**-3, "float32": 2**-16, "int32": 0}.get(
            result.dtype.name, 2**-10
        )
        step *= 4 if name == "matmul_f8" else 1
        error = np.abs(wide(result) - wide(simulated[key])).max() / np.abs(wide(result)).max()
        print(f"{name}.{key}: {np.mean(result == simulated[key]):.1%} identical, error {error:.1e}")
        assert error <= step
