"""A fence that Triton adds, and a wait that the chip does without."""

from functools import partial

import numpy as np
import pytest
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia.hopper import fence_async_shared, tma

import layoutc
from layoutc.bridge.lowering import lowering_of
from layoutc.sim.launch import Simulation
from tests.cases.clusters import spread
from tests.cases.launches import Described, Launch, fault_of


@gluon.jit
def fill(target, FENCES: gl.constexpr, WAITS: gl.constexpr):
    tile = gl.allocate_shared_memory(gl.float32, [8, 32], target.layout)
    tile.store(gl.full([8, 32], 7, gl.float32, spread(())))
    if FENCES:
        fence_async_shared()
    tma.async_store(target, [0, 0], tile)
    if WAITS:
        tma.store_wait(0)


def launch_of(fences, waits):
    target = Described(np.zeros((8, 32), np.float32), [8, 32], gl.NVMMASharedLayout(128, 32, 2))
    return Launch(fill, [target, fences, waits])


def test_a_fence_that_triton_adds_counts_only_in_its_own_kernels():
    launch = launch_of(fences=False, waits=True)
    assert "fence.proxy.async" in launch.compile().asm["ptx"]
    assert fault_of(launch).kind == "missing-fence"
    module = layoutc.parse(launch.ttgir())
    Simulation(module, lower=partial(lowering_of, is_trusted=True)).run(1, launch.arguments[:1])
    assert (launch.arrays()[0] == 7).all()


@pytest.mark.parametrize("waits", [False, True])
def test_to_end_before_a_tma_store_does_is_only_a_warning(waits):
    warnings = launch_of(fences=True, waits=waits).simulate().warnings
    assert ["the kernel ends" in str(warning) for warning in warnings] == [True] * (not waits)
