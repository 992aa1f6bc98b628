"""What the simulator cannot judge: TMA's cache of descriptors, when a slot is written again."""

import pytest

import layoutc
from tests.cases.remade import CASES

pytestmark = pytest.mark.gpu
RUNS = 20
SIZES = {"paged": {"pages": 301}, "grouped": {"groups": 200}, "heads": {"heads": 24, "n": 512}}


@pytest.mark.parametrize("options", ["", "num-stages=1", "multiprocessors=3 consumers=2"])
@pytest.mark.parametrize("name", CASES)
def test_every_descriptor_is_the_one_last_made(launcher, name, options):
    problem = CASES[name].problem(**SIZES[name.partition("_")[0]])
    launch = launcher(CASES[name], problem)
    with layoutc.jit_hook(f"warp-specialize{{{options}}}", loops="forced", on_remark=id):
        for _ in range(RUNS):
            problem.check(launch())
    assert "ttg.warp_specialize(" in launch.compiled.asm["ttgir"]
