"""Which launches get a merged kernel, on a simulated GPU. Without torch, pytest leaves this out."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Barrier, BrokenBarrierError

import pytest
import torch
import triton

import layoutc
from layoutc.bridge import device
from tests.bridge.simulated_gpu import SimulatedGpu
from tests.cases.neighbours import PRODUCTS

CASE = PRODUCTS["bands"]


@pytest.fixture
def gpu(monkeypatch):
    monkeypatch.setattr(device, "_found", lambda: device.Gpu("small", 2))
    CASE.kernel.device_caches.clear()
    yield SimulatedGpu(monkeypatch)
    CASE.kernel.device_caches.clear()


def run(tile_rows, kernel=CASE.kernel):
    problem = CASE.problem(m=64 * tile_rows, n=128, k=64)
    given = problem.arguments.items()
    values = {name: torch.tensor(v) if hasattr(v, "shape") else v for name, v in given}
    kernel[problem.grid](**values, **CASE.kernel_constants)
    problem.check({name: values[name].clone().numpy() for name in problem.expected})


@pytest.mark.parametrize(
    ("merger", "expected"),
    [("", [False, True, False]), ("merge-programs{small-grids=true},", [True, True, True])],
)
def test_up_to_four_programs_a_multiprocessor_get_tritons_kernel(gpu, merger, expected):
    with layoutc.jit_hook(f"{merger}warp-specialize", loops="auto", on_remark=id) as hook:
        for tile_rows in 8, 9, 2:
            run(tile_rows)
    assert [launch.is_specialized for launch in gpu.launches] == expected
    outcomes = {
        k.outcome: k.reason.startswith("on grids of up to 8") for k in hook.report().kernels
    }
    assert outcomes == {"specialized": False} | ({} if merger else {"left": True})


def test_the_unmerged_kernel_is_compiled_once_when_it_is_first_needed(gpu, monkeypatch):
    compiled = []
    monkeypatch.setattr(
        triton.knobs.compilation, "listener", lambda **facts: compiled.append(facts)
    )
    with layoutc.jit_hook(loops="auto", on_remark=id):
        run(9)
        assert len(compiled) == 1
        run(2)
        run(3)
    assert len(compiled) == 2


def test_two_threads_that_need_the_unmerged_kernel_at_once_share_one(gpu, monkeypatch):
    compiled, meeting = [], Barrier(2, timeout=1)

    def wait_for_a_second(**facts):
        compiled.append(facts)
        with suppress(BrokenBarrierError):
            meeting.wait()

    with layoutc.jit_hook(loops="auto", on_remark=id), ThreadPoolExecutor(2) as pool:
        run(9)
        monkeypatch.setattr(triton.knobs.compilation, "listener", wait_for_a_second)
        list(pool.map(run, [2, 3]))
    assert len(compiled) == 1


def test_the_hook_under_which_the_unmerged_kernel_first_runs_reports_it(gpu):
    outcomes = []
    for tile_rows in 9, 2:
        with layoutc.jit_hook(loops="auto", on_remark=id) as hook:
            run(tile_rows)
        outcomes.append({kernel.outcome for kernel in hook.report().kernels})
    assert outcomes == [{"specialized"}, {"specialized", "left"}]


def test_a_scheduled_kernel_is_not_merged_on_small_grids_under_a_tuner_either(gpu, tmp_path):
    scheduled = layoutc.schedule(CASE.kernel, "bind-args{N=128}")
    with layoutc.tune(tmp_path / "decisions.json"):
        run(9, scheduled)
        run(2, scheduled)
    assert [launch.is_specialized for launch in gpu.launches] == [True, False]


@pytest.mark.parametrize("loops", ["auto", "marked"])
@pytest.mark.parametrize(
    ("plans", "expected"),
    [
        ({12: "planner"}, {2: False, 8: False, 9: True}),
        ({4: "planner"}, {3: False, 4: True, 8: True}),
        ({9: "planner", 40: "triton"}, {8: False, 9: True, 40: False}),
    ],
)
def test_a_decision_merges_no_small_grid_below_those_measured(
    gpu, tmp_path, loops, plans, expected
):
    file = tmp_path / "decisions.json"
    with layoutc.tune(file):
        run(2)
    stored = json.loads(file.read_text())
    (measured,) = stored["decisions"]
    stored["decisions"] = [
        measured | {"grid": [rows, 1, 1], "plan": plan, "microseconds": {plan: float(rows)}}
        for rows, plan in plans.items()
    ]
    file.write_text(json.dumps(stored))
    gpu.launches.clear()
    with layoutc.jit_hook(loops=loops, decisions=file, on_remark=id):
        for tile_rows in expected:
            run(tile_rows)
    assert {launch.grid: launch.is_specialized for launch in gpu.launches} == expected
