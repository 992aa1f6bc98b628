"""`store-directly`, against NumPy."""

import pytest

import layoutc
from layoutc.bridge.toolchain import installed_version
from tests.cases.model import assemble, finish, simulate, ttgir
from tests.cases.wide_results import CASES

VERSION = str(installed_version())


def specialize(case, options):
    remarks, pipeline = [], f"warp-specialize{{{options}}}"
    text = layoutc.optimize(ttgir(case, 90), pipeline, version=VERSION, on_remark=remarks.append)
    return finish(case, 90, text), "\n".join(remark.message for remark in remarks)


@pytest.mark.parametrize(
    ("how", "options"),
    [("plain", ""), ("plain", "consumers=2"), ("transposed", "shared-bytes=200000")],
)
def test_a_wide_tile_skips_shared_memory_and_the_ring_keeps_its_slots(how, options):
    finished, said = specialize(CASES[how], f"num-stages=4 {options}")
    assert "stored from its registers" in said and "slot(s), not" not in said
    assert "convert_layout" not in finished
    assert assemble(CASES[how], 90, finished)["shared"] < 200_000
    simulate(finished, CASES[how].problem())


@pytest.mark.parametrize(
    ("how", "stages"),
    [("plain", 1), ("transposed", 5), ("scattered", 4), ("in_place", 4), ("half", 4)],
)
def test_a_store_is_left_alone_if_no_slot_is_gained_or_it_is_of_another_kind(how, stages):
    finished, said = specialize(CASES[how], f"num-stages={stages}")
    assert "stored from its registers" not in said and "convert_layout" in finished
    simulate(finished, CASES[how].problem())
