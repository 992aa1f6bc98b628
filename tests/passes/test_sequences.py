"""Loops in sequence, in branches and behind early returns, judged by the simulator and by ptxas."""

import re
from functools import cache
from types import SimpleNamespace

import pytest

import layoutc
from layoutc.bridge.toolchain import installed_version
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
