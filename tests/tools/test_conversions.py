"""The cost of a conversion, against what the installed Triton emits."""

from dataclasses import replace

import pytest

from layoutc.bridge.compat import installed_version
from layoutc.layouts.conversions import conversion
from tools.conversions import verdicts
from tools.conversions.pairs import drawn_pair


def judged(target, count):
    pairs = (drawn_pair(seed, target, installed_version()) for seed in range(count))
    return [(pair, *verdicts.judged(pair, target)) for pair in pairs]


@pytest.mark.parametrize(
    ("target", "count"), [("sm_90", 45), ("sm_80", 10), ("gfx942", 12), ("gfx950", 20)]
)
def test_random_conversions_cost_what_triton_emits(target, count):
    results = judged(target, count)
    assert [(str(pair), c) for pair, _, found in results for c in found if c.is_fault] == []
    assert {"shuffles", "shared"} < {kind for _, kind, _ in results}


def test_a_wrong_prediction_is_found(monkeypatch):
    def mistaken(*arguments, **named):
        right = conversion(*arguments, **named)
        store = right.store and replace(right.store, ways=2 * right.store.ways, instructions=0)
        wrong = {"scratch_bytes": right.scratch_bytes // 2, "shuffles": 2 * right.shuffles}
        return replace(right, store=store, **wrong)

    monkeypatch.setattr(verdicts, "conversion", mistaken)
    faults = {c.quantity for _, _, found in judged("sm_90", 5) for c in found if c.is_fault}
    assert faults == {"shuffles", "bytes of scratch", "stores", "conflicts of the store"}
