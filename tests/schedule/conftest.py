import numpy as np
import pytest

from layoutc.sim.arithmetic import RULES


@pytest.fixture(autouse=True)
def _reshapes_reorder_when_they_may(monkeypatch):
    """A GPU takes `allow_reorder` at its word, so no rewrite may count on the lanes' order."""
    in_order = RULES["tt.reshape"]

    def reshape(op, value):
        result = in_order(op, value)
        return np.roll(result, result.size // 3) if op.may_reorder else result

    monkeypatch.setitem(RULES, "tt.reshape", reshape)
