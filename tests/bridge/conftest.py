from types import SimpleNamespace

import pytest
import triton
from triton.backends.compiler import GPUTarget


@pytest.fixture
def named_chip(monkeypatch):
    """A driver that only names a chip, which is enough to compile."""
    driver = SimpleNamespace(
        get_current_device=lambda: 0,
        get_current_stream=lambda _: 0,
        get_current_target=lambda: GPUTarget("cuda", 90, 32),
    )
    monkeypatch.setattr(triton.runtime.driver, "_active", driver)
