"""Loops in sequence, in branches and behind early returns, judged by the simulator and by ptxas."""

import re
from functools import cache
from types import SimpleNamespace

import pytest

import layoutc
from layoutc.bridge.toolchain import installed_version
from layoutc.dialects import tt
from layoutc_passes.warp_specialize.plan_specialization.uneven_tiles import Deal, deal_for
from tests.cases.model import assemble, finish, simulate, ttgir
from tests.cases.sequences import CASES


def run(text, pipeline):
    remarks = []
    text = layoutc.optimize(
        text, pipeline, version=str(installed_version()), on_remark=remarks.append
    )
    return text, "\n".join(remark.message for remark in remarks)


@cache
def compiled(name, options="", chip=90):
    case = CASES[name]
    pipeline = f"warp-specialize{{num-stages={case.num_stages} {options}}}"
    ours, said = run(ttgir(case, chip), pipeline)
    rings = re.findall(r"from load to .*: (\d+) x (\d+) bytes", said)
    return SimpleNamespace(
        case=case,
        finished=finish(case, chip, ours),
        said=said,
        rings=[(int(depth), int(size) >> 10) for depth, size in rings],
    )


def check(kernel, **overrides):
    simulate(kernel.finished, kernel.case.problem(**overrides))


@pytest.mark.parametrize(
    ("name", "rings"),
    [
        ("two_loops", [(1, 32), (2, 32), (2, 32)]),
        ("gathered_then_plain", [(1, 32), (3, 16), (3, 16)]),
    ],
)
def test_two_loops_have_one_ring_for_keys_and_one_for_values(name, rings):
    """The first block's first loop has no trip."""
    kernel = compiled(name)
    assert kernel.rings == rings
    assert kernel.said.count("the register work overlaps") == 2
    check(kernel)


def test_triton_takes_a_slot_that_is_seen_in_two_ways():
    kernel = compiled("gathered_then_plain")
    assert "memdesc_reinterpret" in kernel.finished
    assert "cp.async.cg" in assemble(kernel.case, 90, kernel.finished)["ptx"]


def test_a_plan_with_depths_for_unshared_rings_is_made_anew():
    planned, _ = run(ttgir(CASES["two_loops"], 90), "plan-specialization{num-stages=2}")
    stale = planned.replace("depths = [1, 2, 2]", "depths = [1, 1, 1, 2, 2]")
    text, said = run(stale, "warp-specialize")
    assert "did not follow the plan from 'depths' on" in said
    assert text == run(planned, "warp-specialize")[0]


def test_loops_with_one_consumer_become_one_scope_and_keep_their_resident_programs():
    kernel = compiled("two_small_loops")
    assert kernel.finished.count("ttg.warp_specialize(") == 1
    assert kernel.rings == [(2, 8), (2, 8)]
    assert "3 programs fit on a multiprocessor" in kernel.said
    check(kernel)


@pytest.mark.parametrize("options", ["", "multiprocessors=2"])
def test_two_arms_share_the_held_tile_and_the_streamed_ones(options):
    kernel = compiled("either_side", options)
    assert kernel.rings == [(2 if options else 1, 32), (3, 16)]
    assert "compute (lower rows)" in kernel.said
    check(kernel, groups=2 if options else 0)


def test_sequences_of_any_length_are_dealt_to_two_consumers_and_a_loader_of_queries():
    kernel = compiled("ragged", "multiprocessors=2")
    assert "the first 2 programs do half" in kernel.said and "compute (lower rows)" in kernel.said
    assert kernel.rings == [(2, 32)] * 3
    check(kernel)
    check(kernel, lengths=(0, 0, 0, 5))


@pytest.mark.parametrize("options", ["consumers=2", "consumers=2 multiprocessors=2"])
def test_a_return_after_a_store_leaves_room_for_two_consumers(options):
    kernel = compiled("by_expert", options)
    assert "compute (lower rows)" in kernel.said
    assert ("programs do" in kernel.said) == ("multiprocessors" in options)
    check(kernel)


@pytest.mark.parametrize("count", [1, 3])
def test_halving_shares_cover_every_tile_once(count):
    case = CASES["by_small_expert"]
    marked = ttgir(case, 90).replace(
        "{tt.warp_specialize", "{lc.plan = {persistent = true}, tt.warp_specialize"
    )
    text, said = run(marked, f"warp-specialize{{multiprocessors={count}}}")
    assert "the next half of the rest" in said
    for grid in [*((n, 1, 1) for n in range(1, 11)), (2, 3, 2), (67, 1, 1)]:
        simulate(text, case.problem(grid=grid, used=grid[0]))


@pytest.mark.parametrize(
    ("name", "deal"),
    [
        ("two_loops", Deal("paired", ("x", "y", "z"))),
        ("ragged", Deal("halving", ("x", "y", "z"), backward="x")),
        ("by_expert", Deal("halving")),
    ],
)
def test_long_tiles_are_dealt_first_or_beside_short_ones(name, deal):
    opened, _ = run(ttgir(CASES[name], 90), "open-scopes")
    assert deal_for(*layoutc.parse(opened).find(tt.Func), None) == deal


def test_a_sequences_tiles_stay_together_whichever_axis_counts_the_sequences():
    swapped = re.sub(
        r"program_id ([xy])",
        lambda axis: "program_id " + {"x": "z", "y": "x"}[axis[1]],
        ttgir(CASES["ragged"], 90),
    )
    opened, _ = run(swapped, "open-scopes")
    assert deal_for(*layoutc.parse(opened).find(tt.Func), None) == Deal(
        "halving", ("y", "z", "x"), "z"
    )
    problem = CASES["ragged"].problem()
    problem.grid = (problem.grid[1], 1, problem.grid[0])
    simulate(run(swapped, "warp-specialize{num-stages=2 multiprocessors=3}")[0], problem)
