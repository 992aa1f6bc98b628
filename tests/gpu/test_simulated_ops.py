"""Clusters, im2col and the rules of TMA: the chip against NumPy and the simulator."""

import subprocess
import sys

import numpy as np
import pytest

from layoutc.bridge.compat import installed_version
from layoutc.target import TRITON_3_9
from tests.cases.clusters import ON_HOPPER
from tests.cases.tma import ALLOWED, TRAPS, WRONG_RESULTS, as_meant

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize(
    "name", ON_HOPPER if installed_version() >= TRITON_3_9 else ["plain_matmul"]
)
def test_clusters_and_im2col(name):
    launch, expected = ON_HOPPER[name]()
    on_gpu = launch.on_gpu()
    launch.simulate()
    np.testing.assert_array_equal(on_gpu[-1], expected)
    np.testing.assert_equal(launch.arrays(), on_gpu)


@pytest.mark.parametrize("name", ALLOWED)
def test_what_the_simulator_allows_gives_its_bits(name):
    launch = ALLOWED[name]()
    on_gpu = launch.on_gpu()
    launch.simulate()
    assert [a.tobytes() for a in launch.arrays()] == [a.tobytes() for a in on_gpu]


@pytest.mark.parametrize("name", WRONG_RESULTS)
def test_what_it_refuses_goes_wrong(name):
    launch = WRONG_RESULTS[name][0]()
    assert (launch.on_gpu()[0] != as_meant(launch)[0]).any()


@pytest.mark.parametrize("name", TRAPS)
def test_what_it_refuses_traps(name):
    """A trap spoils its process."""
    code = f"from tests.cases.tma import TRAPS; TRAPS['{name}'][0]().on_gpu()"
    result = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, timeout=120, check=False
    )
    assert any(word in result.stderr for word in ("an illegal", "misaligned address"))
