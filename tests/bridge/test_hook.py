"""The hook, through Triton's own JIT and caches, with a driver that only names a chip."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest
import triton
import triton.language as tl
from triton import knobs
from triton.compiler import ASTSource

import layoutc
from layoutc.passmanager import Pass
from tests.bridge.kernels import HOPPER, depth, jit
from tests.cases import CASES

pytestmark = pytest.mark.usefixtures("named_chip")


@dataclass(frozen=True)
class Crashes(Pass, name="test-crashes"):
    def run(self, module, remarks):
        raise ZeroDivisionError("by design")


def test_no_cache_serves_a_kernel_of_another_pipeline():
    def compile_ahead():
        return triton.compile(CASES["matmul_m64"].source(), HOPPER, {"num_stages": 2})

    with layoutc.jit_hook("optimize-scales"):
        assert (depth(jit()), compile_ahead().metadata.num_warps) == (0, 12)
    with layoutc.jit_hook():
        assert (depth(jit()), compile_ahead().metadata.num_warps) == (3, 8)
        with layoutc.jit_hook("warp-specialize{num-stages=5}"):
            assert depth(jit()) == 5
        assert jit() is jit()
        assert depth(jit()) == 3
    assert compile_ahead().metadata.num_warps == 12, "Triton's own specializer makes two consumers"


def test_a_plain_call_stays_on_until_it_is_removed():
    before = triton.runtime.jit.compute_cache_key
    hook = layoutc.jit_hook()
    assert depth(jit()) == 3
    hook.remove()
    hook.remove()
    assert knobs.runtime.add_stages_inspection_hook is None
    assert triton.runtime.jit.compute_cache_key is before


def test_an_unmarked_kernel_compiles_as_without_the_hook():
    plain = jit(marked=False)
    with layoutc.jit_hook():
        hooked = jit(marked=False)
    assert hooked is not plain
    assert hooked.asm["ptx"] == plain.asm["ptx"]


@pytest.mark.parametrize(("loops", "warps"), [("marked", 8), ("auto", 12)])
def test_auto_takes_an_unmarked_loop(loops, warps):
    source = CASES["matmul_f16"].source()
    source.constants[source.fn.arg_names.index("WS"),] = False
    with layoutc.jit_hook(loops=loops):
        assert triton.compile(source, HOPPER, {"num_warps": 8}).metadata.num_warps == warps


def test_forced_overrules_the_cost_model():
    source = CASES["group_quantize"].source()
    with layoutc.jit_hook(), pytest.warns(layoutc.DeclinedWarning, match="the tensor core"):
        assert triton.compile(source, HOPPER).metadata.num_warps == 4
    with layoutc.jit_hook(loops="forced"):
        assert triton.compile(source, HOPPER).metadata.num_warps > 4


@pytest.mark.parametrize(
    ("pipeline", "store_back", "reason"),
    [
        (
            "warp-specialize",
            True,
            r"kernels.py:\d+:\d+: remark: did not specialize .* may change",
        ),
        ("test-crashes", False, "ZeroDivisionError: by design"),
    ],
)
def test_a_kernel_that_is_not_specialized_still_compiles_with_one_warning(
    pipeline, store_back, reason
):
    with layoutc.jit_hook(pipeline), pytest.warns(layoutc.DeclinedWarning, match=reason) as caught:
        kernel = jit(store_back)
    assert [w.category for w in caught].count(layoutc.DeclinedWarning) == 1
    assert kernel.metadata.num_warps == 4
    assert kernel.asm["cubin"].startswith(b"\x7fELF")


def test_an_earlier_hook_is_still_called(monkeypatch):
    calls = []

    def earlier(*arguments):
        calls.append(len(arguments))
        return "theirs", "theirs"

    monkeypatch.setattr(knobs.runtime, "add_stages_inspection_hook", earlier)
    with layoutc.jit_hook("warp-specialize{num-stages=2}"):
        assert depth(jit()) == 2
    assert 5 in calls
    assert knobs.runtime.add_stages_inspection_hook is earlier


def test_an_earlier_hook_that_replaces_the_stage_keeps_it(monkeypatch):
    def earlier(backend=None, stages=None, *rest):
        if stages:
            stages["ttgir"] = partial(stages["ttgir"])
        return "replaces", "replaces"

    monkeypatch.setattr(knobs.runtime, "add_stages_inspection_hook", earlier)
    with layoutc.jit_hook("warp-specialize{num-stages=6}"), pytest.warns(match="an earlier hook"):
        assert jit(marked=False).metadata.num_warps == 4


def test_a_displaced_hook_leaves_nothing_in_the_cache_under_its_name(monkeypatch):
    pipeline = "warp-specialize{num-stages=7}"

    def shared_bytes():
        return triton.compile(CASES["matmul_m64"].source(), HOPPER).metadata.shared

    with layoutc.jit_hook(pipeline):
        knobs.runtime.add_stages_inspection_hook = None
        stock = shared_bytes()
        with layoutc.jit_hook(pipeline):
            assert shared_bytes() // 12288 == 7 != stock // 12288


def test_maxnreg_is_lowered_to_what_the_added_warps_leave():
    with layoutc.jit_hook():
        kernel = triton.compile(
            CASES["matmul_8_warps"].source(), HOPPER, {"num_warps": 8, "maxnreg": 255}
        )
    assert kernel.metadata.num_warps == 12
    assert ".maxnreg 168" in kernel.asm["ptx"]


@pytest.mark.parametrize(("loops", "is_marked"), [("forced", True), ("marked", False)])
def test_a_loop_that_triton_would_miscompile_is_mended_whether_or_not_it_is_taken(loops, is_marked):
    tiles = {"a": "tensordesc<fp16[128, 64]>", "out": "tensordesc<fp16[128, 128]>"}
    signature = tiles | {"first": "i32", "last": "i32", "WS": "constexpr"}
    with layoutc.jit_hook(loops=loops):
        kernel = triton.compile(ASTSource(window, signature, {"WS": is_marked}), HOPPER)
    offline = layoutc.compile(kernel.asm["ttir"], "ttgir", target="sm_90")
    for text in kernel.asm["ttgir"], offline:
        assert ("ttg.warp_specialize(" in text) == is_marked
        a, out = np.ones((256, 384), np.float16), np.ones((256, 128), np.float16)
        layoutc.simulate(text, 1, a, out, 4, 2, version=triton.__version__)
        assert not out.any()


@triton.jit
def window(a, out, first, last, WS: tl.constexpr):
    for t in tl.range(0, 2, flatten=True, warp_specialize=WS):
        acc = tl.zeros((128, 128), tl.float32)
        for k in range(first, last):
            acc = tl.dot(a.load([t * 128, k * 64]), a.load([0, k * 64]).T, acc)
        out.store([t * 128, 0], acc.to(tl.float16))
