from contextlib import suppress
from importlib.util import find_spec

import pytest
import triton

from tests.bridge.kernels import DRIVER, square

# A release of torch pins its own Triton, so the `dev` extra has none. CI installs it afterwards.
NEED_TORCH = ["test_inductor.py", "test_small_grids.py", "test_tuning.py"]
NEED_TORCH += ["test_virtual_libraries.py", "test_virtual_torch.py"]
collect_ignore = [] if find_spec("torch") else NEED_TORCH


@pytest.fixture(autouse=True, scope="session")
def quiet_unloading():
    """A kernel may be collected after the stand-in that loaded it has gone, and then finds no driver.

    pytest would parse that traceback's source, which breaks any `ast.parse` that the collection
    has interrupted, in Python 3.11.7.
    """
    if unload := getattr(triton.compiler.CompiledKernel, "__del__", None):

        def unload_if_possible(kernel):
            with suppress(RuntimeError, AttributeError):
                unload(kernel)

        triton.compiler.CompiledKernel.__del__ = unload_if_possible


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
