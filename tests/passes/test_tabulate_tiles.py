"""Tiles whose places are looked up, in the simulator against NumPy."""

from functools import cache

import pytest

import layoutc
from layoutc.bridge.compat import installed_version
from tests.cases.model import finish, simulate, ttgir
from tests.cases.numbered_tiles import CASES, ON_ONE_MULTIPROCESSOR


@cache
def specialized(name):
    version, case = str(installed_version()), CASES[name]
    text = layoutc.optimize(ttgir(case, 90), ON_ONE_MULTIPROCESSOR, version=version, on_remark=id)
    assert "tt.gather" in text
    return finish(case, 90, text)


@pytest.mark.parametrize("programs", [1, 32, 33, 70])
@pytest.mark.parametrize("name", CASES)
def test_every_tile_finds_its_place_before_and_after_the_table_is_filled_again(name, programs):
    simulate(specialized(name), CASES[name].problem(programs=programs))


def test_a_lookup_is_a_shuffle_and_takes_no_shared_memory():
    case, metadata = CASES["every_program"], {"num_warps": 4}
    ptx = case.toolchain(90).assemble(specialized("every_program"), metadata, "ptx")["ptx"]
    assert ptx.count("shfl.sync.idx") >= specialized("every_program").count("tt.gather")
    assert "ld.shared.b32" not in ptx
