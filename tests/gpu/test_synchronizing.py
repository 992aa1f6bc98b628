"""Kernels whose programs wait for each other give the simulator's results on the chip."""

import numpy as np
import pytest
import triton.language as tl

from examples.kernels import synchronizing
from tests.cases.polls import newer_atomics
from tests.sim.programs import fault_in

pytestmark = pytest.mark.gpu


def compare(kernel, programs, arrays, output, **constants):
    import torch

    tensors = [torch.tensor(array, device="cuda") for array in arrays]
    text = kernel[(programs,)](*tensors, **constants).asm["ttgir"]
    assert fault_in(text, programs, *arrays) is None
    assert arrays[output].any()
    np.testing.assert_array_equal(tensors[output].cpu().numpy(), arrays[output])


@pytest.mark.parametrize("kernel", synchronizing.KERNELS, ids=lambda kernel: kernel.__name__)
def test_locks_counters_and_hand_overs(kernel):
    x = np.random.default_rng(0).integers(1, 9, (100, 1024)).astype(np.float32)
    arrays = [x, np.zeros(1024, np.float32), np.zeros(101, np.int32), np.zeros_like(x)]
    compare(kernel, 100, arrays, 1, BLOCK=1024)


if hasattr(tl, "atomic_poll"):

    @pytest.mark.parametrize(("programs", "patience"), [(3, None), (3, 10**9), (2, 10**7)])
    def test_atomic_loads_stores_and_polls(programs, patience):
        arrays = list(np.zeros((3, 384), np.int32))
        compare(newer_atomics, programs, arrays, 2, SEM="acquire", PATIENCE=patience)
