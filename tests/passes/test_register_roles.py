"""Blackwell's worker for rescaling and epilogues: when there is one, and that results stay right."""

import re
from functools import cache
from types import SimpleNamespace

import pytest

import layoutc
from layoutc.bridge.toolchain import installed_version
from layoutc.dialects import ttg, ttng
from tests.cases import CASES, tile_loops
from tests.cases.model import finish, simulate, ttgir
from tests.cli.commands import ROOT

ALL = CASES | tile_loops.CASES
OLD_ROLES = '"compute", "mma", "load"'


@cache
def specialized(name, roles=None, options=""):
    case, remarks = ALL[name], []
    plan = f", lc.plan = {{roles = [{roles}]}}" if roles else ""
    text = ttgir(case, 100).replace("tt.warp_specialize", f"tt.warp_specialize{plan}")
    pipeline = f"warp-specialize{{num-stages={case.num_stages} {options}}}"
    version = str(installed_version())
    ours = layoutc.optimize(text, pipeline, version=version, on_remark=remarks.append)
    messages = "\n".join(remark.message for remark in remarks)
    workers = re.findall(r"load on \d warps?(?:, (\S+) on)?", messages)
    return SimpleNamespace(ours=ours, messages=messages, workers=workers)


def scheduled(kernel):
    return int(re.search(r"^a trip should take (\d+) cycles", kernel.messages, re.M)[1])


@pytest.mark.parametrize(
    ("name", "workers"),
    [
        ("attention", ["rescale"]),
        ("two_rescaling_loops", ["rescale", "rescale"]),
        ("persistent_attention", ["rescale+epilogue"]),
        ("dequantize_nested", ["epilogue"]),
        ("dequantize_flat", ["epilogue"]),
        ("dequantize_and_sum", ["epilogue"]),
        ("persistent_nested", [""]),
        ("persistent_flat", [""]),
        ("dequantize", [""]),
        ("attention_dk_dv", [""]),
    ],
)
def test_a_worker_takes_what_can_run_beside_other_register_work(name, workers):
    assert specialized(name).workers == workers


@pytest.mark.parametrize(
    ("name", "workers", "reason"),
    [
        ("dequantize_and_store_twice", [""], "'epilogue' worker: this 'tt.store' must stay in"),
        ("dequantize_by_thread", [""], "may depend on the threads that run it"),
        ("dequantize_wide", [""], "'epilogue' worker: a worker's thread would need"),
        ("persistent_attention_wide", ["rescale"], "no 'epilogue' worker: a trip and an epilogue"),
        ("one_rescaling_loop_of_two", ["", ""], "scopes has fewer groups of warps"),
    ],
)
def test_a_role_that_cannot_be_carried_out_is_given_up_alone(name, workers, reason):
    kernel = specialized(name)
    assert kernel.workers == workers
    assert reason in kernel.messages


@pytest.mark.parametrize(
    ("name", "roles", "worker"),
    [
        ("persistent_attention", OLD_ROLES, ""),
        ("persistent_attention", f'{OLD_ROLES}, "rescale"', "rescale"),
        ("persistent_attention", f'{OLD_ROLES}, "epilogue"', "epilogue"),
        ("persistent_nested", f'{OLD_ROLES}, "epilogue"', "epilogue"),
    ],
)
def test_a_plan_asks_for_or_refuses_each_role(name, roles, worker):
    kernel = specialized(name, roles)
    assert kernel.workers == [worker]
    simulate(kernel.ours, ALL[name].problem())


@pytest.mark.parametrize("name", ["attention", "attention_causal", "persistent_attention"])
def test_the_remark_on_a_role_foretells_both_schedules(name):
    chosen, refused = specialized(name), specialized(name, OLD_ROLES)
    figures = re.search(r"'rescale': .* (\d+) cycles with it, and (\d+) without", chosen.messages)
    assert scheduled(chosen) < scheduled(refused)
    assert list(map(int, figures.groups())) == pytest.approx(
        [scheduled(chosen), scheduled(refused)], rel=0.1
    )


@pytest.mark.parametrize("roles", [None, OLD_ROLES])
def test_the_next_scores_run_ahead_though_arguments_may_overlap(roles):
    kernel = specialized("attention", roles, "assume-disjoint=false")
    assert "the next trip's first MMA is issued before the wait" in kernel.messages
    simulate(kernel.ours, ALL["attention"].problem())


@pytest.mark.parametrize("name", ["persistent_attention", "dequantize_flat"])
def test_results_are_right_and_nothing_spills(name):
    case, ours = ALL[name], specialized(name).ours
    finished = finish(case, 100, ours)
    for seed, text in enumerate([ours, finished]):
        simulate(text, case.problem(seed), seed)
    toolchain, metadata = case.toolchain(100), {"num_warps": case.num_warps}
    ptx = toolchain.assemble(finished, metadata, "ptx")["ptx"]
    assert toolchain.cubin_and_usage(ptx, metadata)[1].spill_bytes == 0
    assert toolchain.excess(metadata) is None


@pytest.mark.parametrize("name", ["two_rescaling_loops", "dequantize_and_sum"])
def test_results_are_right_with_several_scopes_or_stores(name):
    simulate(finish(ALL[name], 100, specialized(name).ours), ALL[name].problem())


@pytest.mark.parametrize("name", ["dequantize_nested", "dequantize_flat"])
def test_an_epilogue_after_a_loop_of_no_trips_stores_zeros(name):
    simulate(specialized(name).ours, ALL[name].problem(k=0))


def test_the_compute_partition_never_touches_the_sum_of_attention():
    (op,) = layoutc.parse(specialized("persistent_attention").ours).find(ttg.WarpSpecialize)
    loads = [inner for inner in op.default.collect([]) if isinstance(inner, ttng.TmemLoad)]
    assert [load.result.type.shape for load in loads] == [(128, 64)]  # The scores.


def test_the_manuals_predictions_are_current():
    text = (ROOT / "docs" / "blackwell.md").read_text().split("### Predicted cycles")[1]
    rows = re.findall(r"^\| `(\w+)` \| (\d+) \| (\d+) \| (\d+) \|$", text, re.M)
    assert rows
    for name, *printed in rows:
        settings = (OLD_ROLES, "schedule-stages=1"), (OLD_ROLES,), ()
        predicted = [scheduled(specialized(name, *each)) for each in settings]
        assert predicted == pytest.approx(list(map(int, printed)), rel=0.05), name
