"""Each spelling of a pointer kernel against plain Triton, on arrays between unmapped pages."""

import pytest

from tests.cases.spellings import SPELLINGS, trial_of
from tools.gpu_judge.fences import run_fenced
from tools.gpu_judge.verdicts import Feature, Outcome

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_spelling_gives_plain_tritons_results(name):
    verdict = trial_of(name, 90, run_fenced).judge(turns=4)
    assert verdict.outcome is Outcome.IDENTICAL, verdict.detail
    assert {Feature.SPECIALIZED, SPELLINGS[name][1]} <= {*verdict.features}
