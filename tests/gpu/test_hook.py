"""`jit_hook()` on a real Hopper GPU."""

import pytest

import layoutc
from tests.cases import CASES, HOPPER

pytestmark = pytest.mark.gpu


def is_specialized(launch):
    return "ttg.warp_specialize(" in launch.compiled.asm["ttgir"]


@pytest.mark.parametrize("name", ["matmul_f16", "matmul_8_warps", "matmul_f8", "matmul_m64"])
@pytest.mark.parametrize(
    ("m", "n", "k"),
    [(1024, 1024, 1024), (200, 328, 208), (1, 8, 16), (300, 264, 0), (128, 256, 64)],
)
def test_matmul_is_right_on_any_shape(launcher, name, m, n, k):
    problem = CASES[name].problem(m=m, n=n, k=k)
    launch = launcher(CASES[name], problem)
    with layoutc.jit_hook():
        problem.check(launch())
    assert is_specialized(launch)


@pytest.mark.parametrize("name", HOPPER)
def test_every_kernel_is_right(launcher, name):
    problem = CASES[name].problem()
    launch = launcher(CASES[name], problem)
    with layoutc.jit_hook(on_remark=print):
        for _ in range(10):
            problem.check(launch())


def test_a_launched_kernel_follows_the_hook_on_and_off(launcher):
    case = CASES["matmul_8_warps"]
    launch = launcher(case, case.problem())

    def ring_depths():
        launch.problem.check(launch())
        return is_specialized(launch) and launch.compiled.metadata.shared // 49152

    assert not ring_depths()
    with layoutc.jit_hook():
        assert ring_depths() == 3
        with layoutc.jit_hook("warp-specialize{num-stages=4}"):
            assert ring_depths() == 4
        assert ring_depths() == 3
    assert not ring_depths()
