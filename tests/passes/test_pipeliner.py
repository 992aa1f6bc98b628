"""Our account of Triton's pipeliner, against the installed one."""

from pathlib import Path

import pytest
from triton._C.libtriton import ir, passes

import layoutc
from layoutc.analysis.triton_pipeliner import pipelined_loops, prefetched_loads
from layoutc.bridge.toolchain import installed_version
from layoutc.ir.attributes import integer_value
from tests.cases.model import ttgir
from tools.generator import draw
from tools.sim_judge.trial import case_of

WITH_A_BARRIER = 100
SEEDS = [*range(12), WITH_A_BARRIER]


def scheduled_by_triton(case, chip):
    module = case.toolchain(chip).parse(ttgir(case, chip))
    manager = ir.pass_manager(module.context)
    passes.ttgpuir.add_assign_latencies(manager, case.num_stages)
    passes.ttgpuir.add_schedule_loops(manager)
    manager.run(module, "schedule")
    return layoutc.parse(module.str(), version=str(installed_version()))


def stages_of_prefetched_loads(seed, chip, folder):
    """For each load that we say runs ahead: its stage, and the last stage of its loop."""
    case = case_of(draw(seed).program, chip, Path(folder, f"drawn_{seed}.py"))
    for function in scheduled_by_triton(case, chip).body:
        for loop in pipelined_loops(function, case.num_stages):
            last = integer_value(loop.attributes.get("tt.scheduled_max_stage"))
            for load in prefetched_loads(loop):
                yield integer_value(load.ancestor_in(loop.body).attributes.get("loop.stage")), last


@pytest.mark.parametrize("chip", [90, 100])
def test_triton_does_run_ahead_each_load_that_we_say_it_would(chip, tmp_path):
    found = [pair for seed in SEEDS for pair in stages_of_prefetched_loads(seed, chip, tmp_path)]
    assert len(found) > 12
    assert all(stage is not None and stage < last for stage, last in found)
