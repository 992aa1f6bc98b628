import os
import re

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
os.environ["LAYOUTC_TRACEBACK"] = "1"  # Else a bug in a stage would pass for a declined loop.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # The tests already run a process per core.


@pytest.fixture(scope="session", autouse=True)
def _private_triton_cache(tmp_path_factory):
    os.environ["TRITON_CACHE_DIR"] = str(tmp_path_factory.mktemp("triton"))


_WITH_WARPS = re.compile(
    r"tests/(bridge|cli|gpu|sim|test_docs|passes/test_(hopper_corners|kernels))"
)


def pytest_addoption(parser):
    parser.addoption(
        "--all-warps", action="store_true", help="tell warps apart in every simulation"
    )


@pytest.fixture(autouse=True)
def _warps_as_one(request, monkeypatch):
    """To ask Triton for a kernel's barriers takes longer than most simulations."""
    if not request.config.getoption("--all-warps") and not _WITH_WARPS.match(request.node.nodeid):
        monkeypatch.setattr("layoutc.bridge.lowering.lowering_of", lambda module: None)


def _has_hopper():
    try:
        import torch
    except ImportError:
        return False
    return torch.cuda.is_available() and torch.cuda.get_device_capability() == (9, 0)


def pytest_collection_modifyitems(items):
    wanting = [item for item in items if item.get_closest_marker("gpu")]
    if wanting and not _has_hopper():
        for item in wanting:
            item.add_marker(pytest.mark.skip(reason="needs a Hopper GPU and torch"))
