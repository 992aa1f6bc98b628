"""Weights that threads unpack, judged by the simulator and by Triton's own verifier and lowering."""

from functools import cache

import pytest

import layoutc
from layoutc.bridge.toolchain import installed_version
from layoutc.dialects import scf, ttng
from tests.cases import packed, quantized
from tests.cases.model import assemble, finish, simulate, ttgir

CASES = packed.CASES | quantized.CASES
ROUND_TRIP = {"ttg.local_store", "ttg.local_alloc", "ttg.convert_layout"}


@cache
def compiled(name):
    case, remarks, version = CASES[name], [], str(installed_version())
    ours = layoutc.optimize(
        ttgir(case, 90), "warp-specialize", version=version, on_remark=remarks.append
    )
    return finish(case, 90, ours), "\n".join(remark.message for remark in remarks)


def names_in_loops(text):
    loops = [loop for loop in layoutc.parse(text).find(scf.For) if loop.find(ttng.WarpGroupDot)]
    return {op.name for loop in loops for op in loop.walk()}


@pytest.mark.parametrize("name", sorted(set(CASES) - {"crumbs_along_n"}))
def test_words_are_unpacked_in_the_registers_that_wgmma_reads(name):
    finished, _ = compiled(name)
    assert names_in_loops(finished).isdisjoint(ROUND_TRIP | {"arith.sitofp", "arith.uitofp"})
    simulate(finished, CASES[name].problem())
    assemble(CASES[name], 90, finished)


@pytest.mark.parametrize("name", ["joined", "shifted", "split"])
def test_two_consumers_unpack_during_each_others_dots(name):
    _, said = compiled(name)
    assert "compute (lower rows)" in said and "overlaps the last trip's dots" not in said
    assert "channel 'turn'" in said


def test_fours_that_lie_across_threads_stay_on_the_right():
    finished, said = compiled("crumbs_along_n")
    assert "not transposed: one 'tt.join' after another" in said
    assert "ttg.local_alloc" in names_in_loops(finished)
    simulate(finished, CASES["crumbs_along_n"].problem())
