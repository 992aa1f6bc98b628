"""How the libraries' benchmark compares results, and routes rows to experts."""

import pytest
import torch

from benchmarks.libraries.contest import TOLERANCE, difference
from benchmarks.libraries.works import inputs

RIGHT = torch.randn(1024, 1024, generator=torch.Generator().manual_seed(0))


def test_rounding_to_bfloat16_is_tolerated():
    assert 0 == difference([RIGHT], [RIGHT]) < difference([RIGHT.bfloat16()], [RIGHT]) < TOLERANCE


@pytest.mark.parametrize("value", [9.0, torch.nan, torch.inf])
def test_one_wrong_element_in_any_result_is_found(value):
    wrong = RIGHT.clone()
    wrong[5, 7] = value
    assert difference([RIGHT, wrong], [RIGHT, RIGHT]) > TOLERANCE


def test_a_small_error_everywhere_is_found():
    assert difference([RIGHT + 0.03], [RIGHT]) > TOLERANCE


def test_a_result_of_zeros_proves_nothing():
    assert difference([RIGHT * 0], [RIGHT * 0]) > TOLERANCE


def test_a_drawn_routing_has_each_row_once_in_the_blocks_of_an_expert(monkeypatch):
    monkeypatch.setattr(inputs, "DEVICE", "cpu")
    routing = inputs.Routing.drawn(rows=1000, experts=7, block=16)
    blocks = routing.rows.view(len(routing.experts), 16)
    assert sorted(blocks[blocks < 1000].tolist()) == list(range(1000))
    assert torch.equal((blocks < 1000).any(1), routing.experts >= 0)
    assert routing.padded_count.item() == 16 * (routing.experts >= 0).sum()
