"""`schedule()` on a real Hopper GPU."""

import numpy as np
import pytest
import triton

import layoutc
from examples.kernels import reductions
from tests.cases import tiled
from tests.cases.scheduled import SCHEDULINGS, SPECIALIZED
from tests.schedule import reducers
from tests.schedule import test_matmuls as tiles
from tests.schedule import test_reductions as rows

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("scheduling", SCHEDULINGS + SPECIALIZED, ids=str)
def test_the_result_is_numpys_and_repeats_bit_for_bit(launcher, scheduling):
    case, problem, remarks = scheduling.case, scheduling.problem(), []
    dynamic = [parameter.name for parameter in case.kernel.params if not parameter.is_constexpr]
    bound = "".join(f"bind-args{{{n}={v}}}," for n, v in case.constants.items() if n in dynamic)
    kernel = layoutc.schedule(case.kernel, bound + scheduling.pipeline, on_remark=remarks.append)
    launch = launcher(case, problem, kernel)
    first = launch()
    problem.check(first)
    assert any(scheduling.said in remark.message for remark in remarks)
    for _ in range(20):
        assert all(result.tobytes() == first[name].tobytes() for name, result in launch().items())
    assert "ttg.warp_specialize(" in launch.compiled[0].asm["ttgir"] or scheduling in SCHEDULINGS


@pytest.mark.parametrize(
    ("name", "pipeline"),
    [(name, rows.PERSISTENT) for name in rows.BOTH + rows.ONLY_PERSISTENT]
    + [(name, rows.SPLIT) for name in rows.BOTH + rows.ONLY_SPLIT],
)
def test_unusual_reductions_give_what_the_original_simulates_to(name, pipeline):
    import torch

    expected, start = rows.memory_after(rows.ttir(name), 83), rows.memory_before(83)
    x, out = (torch.from_numpy(array).cuda() for array in start)
    layoutc.schedule(getattr(reducers, name), f"bind-args{{N=83}},{pipeline}")[3,](x, out, 83, B=16)
    np.testing.assert_allclose(torch.stack([x, out]).cpu(), expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "pipeline"),
    [(name, tiles.STREAM) for name in tiled.CASES if name not in tiles.UNSTREAMED]
    + [(name, tiles.STAGE) for name in tiles.STAGED],
)
def test_unusual_matmuls_are_numpys(launcher, name, pipeline):
    case = tiled.CASES[name]
    problem = case.problem()
    problem.check(launcher(case, problem, layoutc.schedule(case.kernel, pipeline))())


def test_an_autotuner_chooses_among_scheduled_kernels():
    import torch

    configs = [triton.Config({"BLOCK": block}) for block in (256, 1024)]
    tuned = triton.autotune(configs, key=["N"])(reductions.row_sum)
    x, out = torch.randn(3, 100_003, device="cuda"), torch.empty(3, device="cuda")
    compiled = layoutc.schedule(tuned, "split-reduction{splits=16}")[lambda _: (3,)](
        x, out, 100_003
    )
    assert [kernel.name for kernel in compiled] == ["row_sum", "row_sum_combine"]
    torch.testing.assert_close(out.double(), x.double().sum(1), rtol=0, atol=1e-2)
