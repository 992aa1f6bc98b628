"""The random pointer kernels, the arrays that are cut for them, and that their judge can fail."""

import re
from types import SimpleNamespace

import numpy as np
import pytest
import triton
import triton.language as tl

from layoutc.bridge.toolchain import Toolchain
from layoutc.errors import SimulationError
from tools.generator import draw_pointers
from tools.generator.pointers.program import Endless
from tools.gpu_judge.launches import Launch, UnfitError
from tools.gpu_judge.pointer_trial import PointerTrial, source_of
from tools.gpu_judge.verdicts import Feature, Outcome, compare
from tools.sim_judge.pointers import run_simulated

NUMBERS = Endless(np.arange(1, 100, dtype=np.float16))


@triton.jit
def copy(x, y, shift, stride, rows, WS: tl.constexpr):
    lanes = tl.arange(0, 8)
    at = lanes[:, None] * stride + lanes[None, :]
    tile = tl.load(x + shift + at, lanes[:, None] < rows, 0.0)
    tl.store(y + at, tile, (lanes[:, None] <= rows) & (lanes[None, :] < 5))


def launch_of_copy(shift=0, stride=16):
    numbers = {"shift": np.int64(shift), "stride": np.int32(stride), "rows": np.int32(2)}
    return Launch.fit("test", copy, (1,), {"x": NUMBERS, "y": NUMBERS} | numbers)


def outcome_of_ttir(kernel, launches, edit=str):
    text = edit(Toolchain.create(90).ttir_of(source_of(kernel, launches, is_marked=False)))
    compiled = SimpleNamespace(asm={"ttgir": text})
    verdicts = [compare(run_simulated(compiled, x, 0), x.exact, x.exact.copy) for x in launches]
    return max((verdict.outcome for verdict in verdicts), key=lambda outcome: outcome.rank)


def test_an_array_is_cut_to_what_is_read_and_has_nan_between():
    x = launch_of_copy(shift=1 << 35, stride=-16).arguments["x"]
    assert x.first == (1 << 35) - 16
    assert np.isnan(x.array).tolist() == [False] * 8 + [True] * 8 + [False] * 8


def test_a_launch_whose_stores_race_is_refused():
    with pytest.raises(UnfitError, match="written twice"):
        launch_of_copy(stride=4)


def test_a_pointer_may_lie_far_from_its_array():
    launches = [launch_of_copy(shift=1 << 35, stride=-16), launch_of_copy(shift=-(1 << 31) + 3)]
    assert outcome_of_ttir(copy, launches) is Outcome.IDENTICAL


def test_a_load_that_ignores_its_mask_faults():
    with pytest.raises(SimulationError, match="out of bounds"):
        outcome_of_ttir(
            copy, [launch_of_copy()], lambda t: re.sub(r"(tt.load %\w+),[^:]*", r"\1 ", t)
        )


def test_a_store_beside_its_mask_is_wrong():
    def widen(text):
        return text.replace("dense<5>", "dense<6>")

    assert outcome_of_ttir(copy, [launch_of_copy()], widen) is Outcome.WRONG


@pytest.mark.parametrize("seed", range(2))
def test_tritons_own_ir_gives_what_numpy_does(seed, tmp_path):
    trial = PointerTrial.drawn(seed, tmp_path, 90, run_simulated)
    assert len(trial.launches) == 6
    assert outcome_of_ttir(trial.kernel, trial.launches) in (Outcome.IDENTICAL, Outcome.CLOSE)


def test_a_specialized_kernel_gives_what_numpy_does(tmp_path):
    trial = PointerTrial.drawn(1, tmp_path, 90, run_simulated)
    verdict = trial.judge(always_runs_plain=False, turns=1)
    assert verdict.outcome in (Outcome.IDENTICAL, Outcome.CLOSE)
    assert Feature.SPECIALIZED in verdict.features


def test_a_seed_always_gives_the_same_kernel():
    first, again, other = (draw_pointers(seed, True).program.text() for seed in (7, 7, 8))
    assert first == again != other
