"""A hook leaves kernels out by name, and says what it has done with each."""

import re
import runpy
from concurrent.futures import ThreadPoolExecutor

import pytest
import triton
from hypothesis import given, settings
from hypothesis import strategies as st
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

import layoutc
from layoutc.bridge import device
from layoutc.bridge.kernel_compat import source_digest
from layoutc.bridge.tuning.trial import winners
from tests.bridge.kernels import ahead_of_time, depth, jit, new_sum, square

pytestmark = pytest.mark.usefixtures("named_chip", "empty_caches")


def fates(hook):
    return [(k.name, k.outcome, k.compiled, k.cached) for k in hook.report().kernels]


@pytest.mark.parametrize("compile", [jit, ahead_of_time])
def test_a_kernel_that_is_left_out_is_plain_tritons_very_own(compile):
    plain = compile()
    for options in (
        {"skip": "qua"},
        {"only": "other"},
        {"only": "sq", "skip": re.compile("SQ", re.I)},
    ):
        with layoutc.jit_hook(**options) as hook:
            assert compile().hash == plain.hash
        assert fates(hook) == [("square", "skipped", 0, 0)]
    with layoutc.jit_hook(only=["other", "^square$"], skip="other"):
        assert depth(compile()) == 3


def test_a_kernel_that_is_left_out_asks_for_no_gpu_and_an_idle_pattern_is_noted(monkeypatch):
    monkeypatch.setattr(device, "_found", None)
    with layoutc.jit_hook(skip=["square", "typo"]) as hook:
        ahead_of_time()
    assert hook.report().notes == ["no kernel's name matches 'typo'"]


def test_a_kernel_is_reported_alike_when_compiled_from_the_disk_and_from_memory():
    hooks = []
    for is_memory_cleared in True, True, False:
        if is_memory_cleared:
            square.device_caches.clear()
        with layoutc.jit_hook() as hook:
            assert jit() is jit()
        hooks.append(hook)
    assert list(map(fates, hooks)) == [
        [("square", "specialized", *n)] for n in ((1, 0), (0, 1), (0, 1))
    ]
    assert len({(k.reason, *k.remarks) for hook in hooks for k in hook.report().kernels}) == 1
    with layoutc.jit_hook() as idle:
        assert fates(idle) == []


def test_a_new_hook_needs_no_driver_for_kernels_that_have_been_cleared(monkeypatch):
    with layoutc.jit_hook():
        jit()
    square.device_caches.clear()
    monkeypatch.setattr(triton.runtime.driver, "_active", None)
    layoutc.jit_hook().remove()
    assert not square.device_caches


def test_an_asynchronous_compilation_is_reported_once():
    with layoutc.jit_hook() as hook, ThreadPoolExecutor(1) as pool, triton.AsyncCompileMode(pool):
        jit()
    assert fates(hook) == [("square", "specialized", 1, 0)]


@pytest.mark.parametrize(
    ("loops", "options", "reason", "advice"),
    [
        ("marked", {"marked": False}, "no loop is marked", "warp_specialize=True"),
        ("auto", {"marked": False, "num_warps": 2}, "2 warp(s)", "num_warps=4"),
        ("auto", {"store_back": True}, "may change what it reads", "store after the loop"),
    ],
)
@pytest.mark.filterwarnings("ignore::layoutc.DeclinedWarning")
def test_a_kernel_that_is_left_gets_its_reason_and_advice(loops, options, reason, advice):
    with layoutc.jit_hook(loops=loops) as hook:
        jit(**options)
    (kernel,) = hook.report().kernels
    assert kernel.outcome != "specialized" and reason in kernel.reason and advice in kernel.advice


def test_a_kernel_for_another_vendor_is_reported():
    source = ASTSource(new_sum(), {"x": "*fp32", "out": "*fp32", "N": "i32"})
    with layoutc.jit_hook() as hook:
        triton.compile(source, GPUTarget("hip", "gfx942", 64))
    assert "NVIDIA" in hook.report().kernels[0].reason


KERNEL = """
import triton, triton.language as tl
SCALE = tl.constexpr(2)
@triton.jit
def helper(x):
    return x * SCALE + 1
@triton.jit
def kernel(p):
    tl.store(p, helper(tl.sum(tl.arange(0, 4))))
"""


def test_a_kernels_source_is_its_text_and_its_callees_wherever_they_stand(tmp_path):
    def digest(name, text):
        (tmp_path / name).write_text(text)
        return source_digest(runpy.run_path(tmp_path / name)["kernel"])

    edits = [("", ""), ("+ 1", "+ 2"), ("constexpr(2)", "constexpr(3)"), ("0, 4", "0, 8")]
    digests = [digest(f"{index}.py", KERNEL.replace(*edit)) for index, edit in enumerate(edits)]
    assert len(set(digests)) == len(edits)
    assert digest("moved.py", KERNEL.replace("@", "\n\n@")) == digests[0]


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.randoms(), st.floats(0.001, 0.03))
def test_a_win_within_the_noise_goes_to_triton_and_a_clear_one_does_not(random, noise):
    drift = [random.uniform(100, 130) for _ in range(11)]
    speeds = {"triton": 1, "near": 1.01, "good": 1.2, "best": 1.4}
    samples = {plan: [time / speed for time in drift] for plan, speed in speeds.items()}
    samples["erratic"] = [t * (1 + noise if i % 3 == 0 else 1 - noise) for i, t in enumerate(drift)]
    assert winners(samples) == ["best", "good"]
