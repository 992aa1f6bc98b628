"""Each spelling of a pointer kernel, compiled under the hook and simulated in all its launches."""

import pytest

from tests.cases.spellings import SPELLINGS, trial_of
from tools.gpu_judge.verdicts import Feature, Outcome
from tools.sim_judge.pointers import ops_run, run_simulated

MOVERS = {
    Feature.TMA_LOADS: "ttng.async_tma_copy_global_to_local",
    Feature.ASYNC_COPIES: "ttg.async_copy_global_to_local",
}
"""With whole tiles and usual strides, only the expected one may run."""
ON_BLACKWELL = [
    "moving_pointers",
    "contiguous_rows",
    "pointers_into_the_next_loop",
    "wrapped_and_hidden",
    "clamped_and_summed",
    "gathered",
    "ones_behind_the_mask",
    "store_within_two_bounds",
]
"""Addresses are read alike on both chips. These take the paths that differ."""


@pytest.mark.parametrize(
    ("name", "chip"), [(name, 90) for name in SPELLINGS] + [(name, 100) for name in ON_BLACKWELL]
)
def test_a_spelling_gives_what_numpy_does(name, chip):
    trial = trial_of(name, chip, run_simulated)
    assert len(trial.launches) >= 3
    verdict = trial.judge(always_runs_plain=False, turns=1)
    assert verdict.outcome is Outcome.IDENTICAL, verdict.detail
    expected = SPELLINGS[name][1]
    assert {Feature.SPECIALIZED, expected} <= {*verdict.features}
    if expected in MOVERS:
        ops = ops_run(trial.ours[0], trial.launches[0])
        assert [feature for feature, op in MOVERS.items() if ops[op]] == [expected]
