"""Which launches get a merged kernel, on a simulated GPU. Without torch, pytest leaves this out."""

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


def run(tile_rows):
    problem = CASE.problem(m=64 * tile_rows, n=128, k=64)
    values = [torch.from_numpy(v) if hasattr(v, "shape") else v for v in problem.values()]
    CASE.kernel[problem.grid](*values, **CASE.kernel_constants)
    problem.check()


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
