from importlib.util import find_spec

import pytest
import triton

from tests.bridge.kernels import DRIVER, square

# A release of torch pins its own Triton, so the `dev` extra has none. CI installs it afterwards.
NEED_TORCH = ["test_inductor.py", "test_small_grids.py", "test_tuning.py"]
collect_ignore = [] if find_spec("torch") else NEED_TORCH


@pytest.fixture
def named_chip(monkeypatch):
    """A driver that only names a chip, which is enough to compile."""
    monkeypatch.setattr(triton.runtime.driver, "_active", DRIVER)


@pytest.fixture
def empty_caches(monkeypatch, tmp_path):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "triton"))
    square.device_caches.clear()
    yield
    square.device_caches.clear()
