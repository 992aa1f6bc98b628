"""Each instruction, op and function of libdevice: the simulator's results against the chip's."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import triton

from tests.sim.probes.instructions import INSTRUCTIONS
from tests.sim.probes.model import SIZE, differences, digest, inputs_of, kernel_of, simulated
from tests.sim.probes.ops import LIBDEVICE, OPS

pytestmark = pytest.mark.gpu


def on_chip(probes, folder):
    import torch

    batches = [probes[first : first + 16] for first in range(0, len(probes), 16)]
    paths = [folder / f"{number}.ttir" for number in range(len(batches))]
    for path, batch in zip(paths, batches, strict=True):
        path.write_text(kernel_of(batch))
    target = triton.runtime.driver.active.get_current_target()
    with ThreadPoolExecutor() as pool:
        kernels = list(pool.map(lambda path: triton.compile(str(path), target), paths))
    results = []
    for kernel, batch in zip(kernels, batches, strict=True):
        outputs = torch.zeros((len(batch), SIZE), dtype=torch.int64, device="cuda")
        kernel[SIZE // 128, 1, 1](torch.from_numpy(inputs_of(batch)).cuda(), outputs)
        results.append(outputs.cpu().numpy())
    return np.concatenate(results)


@pytest.mark.parametrize("probes", [INSTRUCTIONS, OPS, LIBDEVICE], ids=["ptx", "ops", "libdevice"])
def test_the_simulator_computes_what_the_chip_does(probes, tmp_path):
    """With `-s`, it prints the lines of tests/data/numbers_on_hopper.txt."""
    wrong = {}
    for probe, chips in zip(probes, on_chip(probes, tmp_path), strict=True):
        if probe.is_exact:
            print(digest(probe, chips), probe.name)
        if len(places := differences(probe, simulated([probe])[0], chips)):
            wrong[probe.name] = places[:4].tolist()
    assert wrong == {}
