"""Each spelling of a pointer kernel, compiled under the hook and simulated in all its launches."""

import pytest

from tests.cases.spellings import SPELLINGS, trial_of
from tools.gpu_judge.verdicts import Feature, Outcome
from tools.sim_judge.pointers import run_simulated


@pytest.mark.parametrize("chip", [90, 100])
@pytest.mark.parametrize("name", SPELLINGS)
def test_a_spelling_gives_what_numpy_does(name, chip):
    trial = trial_of(name, chip, run_simulated)
    assert len(trial.launches) >= 3
    verdict = trial.judge(always_runs_plain=False, turns=1)
    assert verdict.outcome is Outcome.IDENTICAL, verdict.detail
    assert Feature.SPECIALIZED in verdict.features
