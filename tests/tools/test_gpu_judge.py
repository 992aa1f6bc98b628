"""All of the GPU judge that needs no GPU: its kernels, its float64 referee, and its workers."""

import os
import time
from itertools import pairwise

import numpy as np
import pytest

from tools.generator import draw
from tools.generator.program import array_of
from tools.gpu_judge.verdicts import Outcome, Verdict, compare
from tools.gpu_judge.workers import judge_all
from tools.sim_judge.trial import simulate_drawn


@pytest.mark.parametrize("seed", [3, 4, 5, 6, 7, 8, 9, 10, 20, 21, 24, 1203])
def test_a_specialized_kernel_simulates_to_what_float64_gives(seed, tmp_path):
    assert simulate_drawn(seed, tmp_path).outcome in (Outcome.IDENTICAL, Outcome.CLOSE)


def test_a_seed_always_gives_the_same_kernel():
    assert draw(7).program.text() == draw(7).program.text() != draw(8).program.text()


def test_the_ordered_kernel_has_a_barrier_after_each_store(tmp_path):
    lines = draw(201).program.load(tmp_path / "k.py", with_barriers=True).src.splitlines()
    after = [second.strip() for first, second in pairwise(lines) if "tl.store(" in first]
    assert after == ["tl.debug_barrier()"] * 5


def test_an_alias_is_the_last_rows_of_an_earlier_argument():
    """The launcher counts on that."""
    drawn = (draw(seed).program.arguments(np.random.default_rng(0)) for seed in range(3, 11))
    pairs = [
        (array_of(value), array_of(value).base)
        for arguments in drawn
        for name, value in arguments.items()
        if name.startswith("same")
    ]
    assert pairs
    assert all(view.ctypes.data + view.nbytes == w.ctypes.data + w.nbytes for view, w in pairs)


@pytest.mark.parametrize(
    ("ours", "plain", "outcome"),
    [
        (1.0, 1.0, Outcome.IDENTICAL),
        (np.nan, -np.nan, Outcome.IDENTICAL),
        (1.001, 1.0, Outcome.CLOSE),
        (1.1, 1.0, Outcome.WRONG),
        (np.nan, 1.0, Outcome.WRONG),
        (np.inf, 1.0, Outcome.WRONG),
        (1.0, np.nan, Outcome.PLAIN_WRONG),
        (1.2, 1.1, Outcome.BOTH_WRONG),
    ],
)
def test_float64_decides_who_is_wrong(ours, plain, outcome):
    def results(number):
        return {"out": np.array([[2.0, number, np.inf], [1e9, 0.0, 0.0]], np.float32)}

    assert compare(results(ours), results(plain), lambda: results(1.0)).outcome is outcome


def test_a_kernel_that_hangs_or_kills_its_process_costs_only_itself():
    def judge(seed, enter):
        enter("running plainly" if seed == 4 else "running")
        if seed in (1, 4):
            time.sleep(600)
        if seed == 2:
            os._exit(1)
        if seed == 3:
            raise RuntimeError("an illegal address")
        return Verdict(Outcome.IDENTICAL)

    seeds = iter(range(7))
    verdicts = dict(judge_all(judge, lambda _: next(seeds, None), jobs=2, patience=3))
    unusual = {s: v.outcome for s, v in verdicts.items() if v.outcome is not Outcome.IDENTICAL}
    assert sorted(verdicts) == list(range(7))
    assert unusual == {
        1: Outcome.HANGS,
        2: Outcome.CRASHES,
        3: Outcome.CRASHES,
        4: Outcome.PLAIN_FAILS,
    }
    assert "an illegal address" in verdicts[3].detail
