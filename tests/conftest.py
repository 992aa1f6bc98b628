import os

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
