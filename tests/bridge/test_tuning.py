"""A tuner and its decisions, on a simulated GPU. Without torch, pytest leaves this out."""

import ast
import json
import time
from threading import get_ident

import pytest
import torch
import triton
import triton.language as tl
from hypothesis import given, settings
from hypothesis import strategies as st

import layoutc
from layoutc.bridge.tuning import outputs, stopwatch, tuner
from layoutc.bridge.tuning.agreement import disagreement
from tests.bridge.kernels import new_sum
from tests.bridge.simulated_gpu import SimulatedGpu
from tests.bridge.tunable import accumulate, launch, operands

DEEP = "warp-specialize{num-stages=4}"


@pytest.fixture
def gpu(monkeypatch):
    accumulate.device_caches.clear()
    yield SimulatedGpu(monkeypatch)
    accumulate.device_caches.clear()


@pytest.fixture
def file(tmp_path):
    return tmp_path / "decisions.json"


def decided(file):
    return [
        (d["grid"][0], d["arguments"], d["plan"]) for d in json.loads(file.read_text())["decisions"]
    ]


def multiply(programs=1, K=256):
    a, b, product = operands("cpu", programs, K)
    out = torch.zeros_like(product)
    launch(a, b, None, out)
    assert torch.equal(out, product)


@pytest.mark.parametrize("shift", [0, 64 * 64])
def test_the_program_sees_each_launch_once_also_through_arguments_that_overlap(gpu, file, shift):
    a, b, product = operands("cpu")
    whole, count = torch.ones(3 * 64 * 64), torch.zeros(1, dtype=torch.int32)
    expected, version = whole.clone(), whole._version
    with layoutc.tune(file) as hook:
        for _ in range(2):
            launch(a, b, whole[: 64 * 64], whole[shift : shift + 64 * 64], count)
            expected[shift : shift + 64 * 64] = expected[: 64 * 64] + product.flatten()
    assert torch.equal(whole, expected) and (int(count), whole._version) == (2, version)
    assert len(gpu.launches) > 6 and gpu.launches[-1].is_specialized
    (timed,) = hook.report().timings
    assert (timed.launches, timed.times["triton"], timed.microseconds) == (2, 100, 50)
    assert [kernel.plan for kernel in hook.report().kernels] == [timed.plan]


@pytest.mark.parametrize("how", ["double", "drop"])
def test_a_wrong_plan_is_caught_reported_and_not_used(gpu, file, how, capsys):
    wrong = f"test-spoil{{how={how}}}"
    a, b, product = operands("cpu")
    out = product.clone()  # As in memory that an earlier launch has left.
    gpu.time_of = lambda launch: 200.0 if launch.is_specialized else 100.0
    with layoutc.tune(file, plans=[wrong]) as hook:
        launch(a, b, None, out)
    assert torch.equal(out, product) and decided(file) == [(1, {"K": 256}, "triton")]
    (note,) = hook.report().notes
    assert f"rejected the plan '{wrong}': in 'after'," in note and wrong in capsys.readouterr().err
    assert wrong not in hook.report().timings[0].times


def test_no_two_plans_parse_python_at_once(gpu, file, empty_caches, monkeypatch):
    parse, parsing, crowds = ast.parse, set(), []

    def slowly(*arguments, **named):
        parsing.add(get_ident())
        time.sleep(0.1)
        crowds.append(set(parsing))
        parsing.remove(get_ident())
        return parse(*arguments, **named)

    with monkeypatch.context() as patch, layoutc.tune(file, plans=[DEEP.replace("4", "3")]):
        patch.setattr(ast, "parse", slowly)
        multiply()
    assert len(set.union(*crowds)) > 2 and max(map(len, crowds)) == 1


def test_decisions_are_followed_by_size_and_nothing_is_measured(gpu, file):
    gpu.time_of = lambda launch: 100.0 / (launch.grid if launch.shared > 4 * 16384 else 1)
    with layoutc.tune(file):
        multiply(1)
        multiply(2)
    assert decided(file) == [(1, {"K": 256}, "triton"), (2, {"K": 256}, DEEP)]
    gpu.timings = 0
    for _ in "from the disk", "from memory":
        gpu.launches.clear()
        with layoutc.jit_hook(loops="auto", decisions=file) as hook:
            for sizes in (1, 256), (2, 256), (3, 256), (1, 512), (1, 256):
                multiply(*sizes)
        assert [each.is_specialized for each in gpu.launches] == [False, True, True, False, False]
        fates = {(kernel.plan, kernel.outcome) for kernel in hook.report().kernels}
        assert fates == {("triton", "left"), (DEEP, "specialized")}
    with layoutc.tune(file):
        multiply(2)
    assert gpu.timings == 0


@pytest.mark.parametrize(
    ("entry", "reason"),
    [("chip", "another chip"), ("triton", "another Triton version"), ("source", "another source")],
)
def test_a_stale_decision_is_passed_over_with_a_note(gpu, file, entry, reason):
    gpu.time_of = lambda launch: 100.0
    with layoutc.tune(file):
        multiply()
    whole = json.loads(file.read_text())
    for is_stale in False, True:
        with layoutc.jit_hook(loops="auto", decisions=file) as hook:
            multiply()
        assert gpu.launches[-1].is_specialized == is_stale
        assert [reason in note for note in hook.report().notes] == [True] * is_stale
        whole["decisions"][0][entry] = "other"
        file.write_text(json.dumps(whole))


def test_a_capture_is_not_measured_and_a_later_launch_is(gpu, file):
    gpu.is_capturing = True
    with layoutc.tune(file) as hook:
        multiply()
        assert (len(gpu.launches), gpu.timings, decided(file)) == (1, 0, [])
        assert "graph capture" in hook.report().timings[0].note
        gpu.is_capturing = False
        multiply()
    assert [(timed.launches, timed.note) for timed in hook.report().timings] == [(2, None)]


def test_without_room_for_copies_the_launch_runs_once(gpu, file, monkeypatch):
    def no_room(tensor):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(outputs, "_Storage", no_room)
    with layoutc.tune(file) as hook:
        multiply()
    assert len(gpu.launches) == 1 and "no room" in hook.report().timings[0].note


@pytest.mark.parametrize("good_launches", [0, 3])
def test_a_plan_that_hangs_ends_the_run_and_is_not_tried_again(gpu, file, good_launches):
    def time_of(launch):
        if sum(launch.is_specialized for launch in gpu.launches) > good_launches:
            raise stopwatch.Overdue
        return 100.0

    gpu.time_of = time_of
    with layoutc.tune(file), pytest.raises(layoutc.Error, match="has not ended"):
        multiply()
    with layoutc.tune(file) as hook:
        multiply()
    assert not gpu.launches[-1].is_specialized and "has not ended" in hook.report().notes[0]


@triton.jit
def wait_then_sum(flag, x, out, N):
    while tl.atomic_add(flag, 0) == 0:
        pass
    total = tl.zeros((64,), tl.float32)
    for k in range(0, N, 64):
        total += tl.load(x + k + tl.arange(0, 64))
    tl.store(out, tl.sum(total))


def test_a_kernel_that_may_wait_is_neither_repeated_nor_waited_for(gpu, file):
    with layoutc.tune(file, plans=["test-spoil"]) as hook:
        wait_then_sum[(1,)](torch.ones(1, dtype=torch.int32), torch.ones(128), torch.zeros(1), 128)
    assert (len(gpu.launches), gpu.timings) == (1, 0)
    assert "may wait for another GPU" in hook.report().timings[0].note


@pytest.mark.parametrize("reorder_sums", [False, True])
def test_sums_are_reordered_only_if_asked_for(gpu, file, reorder_sums, monkeypatch):
    monkeypatch.setattr("layoutc.bridge.launcher._empty", lambda count, *_: torch.empty(count))
    total, x, out = new_sum(), torch.ones(1 << 16), torch.zeros(1)
    gpu.time_of = lambda launch: 100.0 if launch.name == "total" else 10.0
    with layoutc.tune(file, reorder_sums=reorder_sums):
        total[(1,)](x, out, len(x))
    assert decided(file) == [(1, {"N": len(x)}, "split-reduction")] * reorder_sums
    with layoutc.jit_hook(decisions=file):
        for length, launches in (len(x), 1 + reorder_sums), (512, 1):
            gpu.launches.clear()
            total[(1,)](x, out, length)
            assert (float(out), len(gpu.launches)) == (length, launches)


def test_a_tile_that_the_planner_slows_down_still_wins_an_autotuners_race(gpu, file):
    def time_once(call, quantiles):
        call()
        return [gpu.time_of(gpu.launches[-1])] * 3

    gpu.time_of = lambda launch: 200.0 if launch.is_specialized else 400.0 / launch.warps / 2
    configs = [triton.Config({}, num_warps=2), triton.Config({}, num_stages=1)]
    a, b, product = operands("cpu")
    tuned = triton.autotune(configs, ["K"], do_bench=time_once)(accumulate)
    with layoutc.tune(file) as hook:
        tuned[(1,)](a, b, None, product, None, 256)
    assert gpu.time_of(gpu.launches[-1]) == 50 and decided(file) == [(1, {"K": 256}, "triton")]
    assert [timed.launches for timed in hook.report().timings] == [1]


def test_a_warm_up_on_zeros_decides_nothing(gpu, file):
    a, b, product = operands("cpu")
    with layoutc.tune(file, plans=["test-spoil"]) as hook:
        launch(torch.zeros_like(a), b, None, product)
        assert decided(file) == [] and "only zeros" in hook.report().timings[0].note
        multiply()
    assert list(hook.report().timings[0].rejected) == ["test-spoil"]


def test_a_plan_that_has_failed_once_is_used_at_no_sizes(gpu, file):
    pipeline = "warp-specialize,test-spoil"
    with layoutc.tune(file, pipeline=pipeline):
        multiply(1)
        gpu.is_capturing = True
        multiply(2)
    whole = json.loads(file.read_text())
    whole["decisions"].append(
        whole["decisions"][0] | {"grid": [2, 1, 1], "plan": "planner", "rejected": {}}
    )
    file.write_text(json.dumps(whole))
    with layoutc.jit_hook(pipeline, decisions=file):
        multiply(2)


def test_the_planners_plan_is_followed_whichever_loops_the_hook_takes(gpu, file):
    with layoutc.tune(file):
        multiply()
    with layoutc.jit_hook(decisions=file):
        multiply()
    assert decided(file)[0][2] == "planner" and gpu.launches[-1].is_specialized


def test_with_work_in_flight_that_does_not_end_nothing_is_repeated(gpu, file, monkeypatch):
    monkeypatch.setattr(stopwatch, "drains_within", lambda seconds: False)
    with layoutc.tune(file) as hook:
        multiply()
    assert len(gpu.launches) == 1 and "may wait for a peer" in hook.report().timings[0].note


def test_sizes_that_keep_changing_do_not_keep_it_measuring(gpu, file, monkeypatch):
    monkeypatch.setattr(tuner, "_EXACT_SIZES", 1)
    with layoutc.tune(file) as hook:
        for K in 256, 320, 512:
            multiply(K=K)
    assert [arguments["K"] for _, arguments, _ in decided(file)] == [256, 512]
    assert sorted(timed.launches for timed in hook.report().timings) == [1, 2]


def as_bytes(tensor):
    return tensor.view(torch.uint8)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.sampled_from([torch.bfloat16, torch.float16, torch.float32, torch.float8_e4m3fn]),
    st.integers(0, 999),
    st.sampled_from([float("nan"), 40.0, -40.0]),
)
def test_another_order_of_a_sum_agrees_and_one_wrong_element_does_not(dtype, place, wrong):
    terms = torch.randn(16, 1000, generator=torch.Generator().manual_seed(place))
    wanted, got = terms.sum(0), sum(terms.flip(0))
    junk = torch.full((1000,), 448.0)  # What the kernel did not write must not set the scale.

    def verdict():
        parts = [as_bytes(torch.cat([part, junk]).to(dtype)) for part in (got, wanted, junk)]
        return disagreement(*parts, dtype)

    assert verdict() is None
    got[place] = wrong
    assert verdict() == "1 element(s) differ by more than rounding"


def test_a_small_error_everywhere_and_any_in_an_integer_disagree():
    wanted = torch.randn(1000, generator=torch.Generator().manual_seed(0))
    pair = (as_bytes(numbers.bfloat16()) for numbers in (wanted * 1.008, wanted))
    assert "on average" in disagreement(*pair, None, torch.bfloat16)
    pair = (as_bytes(torch.tensor([1 << 30, last], dtype=torch.int32)) for last in (0, 1))
    assert disagreement(*pair, None, torch.int32)


def test_masked_elements_and_large_old_values_hide_no_error():
    a, b = torch.randn(2, 64, 64, generator=torch.Generator().manual_seed(0))
    is_masked = torch.ones(64, 64, dtype=torch.bool).triu(1)
    pair = (as_bytes(scores.masked_fill(is_masked, -1e9).flatten()) for scores in (a, b))
    assert disagreement(*pair, None, torch.float32)
    old, updated = as_bytes(a.flatten()), as_bytes((a + 1e-4 * b).flatten())
    assert disagreement(old, updated, old, torch.float32)
    assert not disagreement(as_bytes((a + 1.0001e-4 * b).flatten()), updated, old, torch.float32)
