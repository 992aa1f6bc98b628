"""A few random kernels. `python -m tools.sim_judge` tries many."""

import pytest

from tools.sim_judge.trial import generate, judge, options_for

FIRST = range(4)
TELLING = {
    8: "a gather of 64 rows",
    100: "a flattened loop that keeps a tile",
    126: "too large for one scope",
    134: "a store in an outer loop that stays outside the scope",
    291: "MMAs issued ahead in a loop that holds another",
    378: "two scopes with different workers",
}
TELLING_ON_HOPPER = {
    39: "an asynchronous dot on a buffer that threads fill",
    120: "a dot in a branch, whose sum is converted later",
    5026: "an operand held in registers, in a loop that stores",
    5049: "a loop of dots among the dots of another",
}


@pytest.mark.parametrize("seed", [*FIRST, *TELLING])
def test_blackwell(seed, tmp_path):
    assert judge(generate(seed, 100, tmp_path)) == []


@pytest.mark.parametrize("seed", [*FIRST, 7, 8, *TELLING_ON_HOPPER])
def test_hopper(seed, tmp_path):
    assert judge(generate(seed, 90, tmp_path), options_for(seed)) == []
