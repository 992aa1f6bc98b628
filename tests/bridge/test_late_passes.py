"""The hook swizzles the buffers of Triton's own pipeliner, unless `ptxas` speaks against it."""

from dataclasses import replace

import pytest
import triton
import triton.language as tl
from triton.compiler import ASTSource

import layoutc
from layoutc.bridge.provenance import explanation_of
from layoutc.bridge.usage import Usage
from layoutc_passes.optimize_swizzles import OptimizeSwizzles
from tests.bridge.kernels import HOPPER

pytestmark = pytest.mark.usefixtures("empty_caches")


@triton.jit
def exact_product(a, b, out, K):
    """Each lane reads a row of `b`, which Triton leaves unswizzled."""
    rows, ks = tl.arange(0, 32)[:, None], tl.arange(0, 16)
    total = tl.zeros((32, 32), tl.float32)
    for k in range(0, K, 16):
        x, y = tl.load(a + rows * 64 + k + ks), tl.load(b + rows * 64 + k + ks)
        total = tl.dot(x, y.T, total, input_precision="ieee")
    tl.store(out + rows * 32 + tl.arange(0, 32), total)


def _compile():
    signature = {"a": "*fp32", "b": "*fp32", "out": "*fp32", "K": "i32"}
    aligned = {(index,): [["tt.divisibility", 16]] for index in range(3)}
    return triton.compile(ASTSource(exact_product, signature, {}, aligned), HOPPER)


def _hooked(**options):
    remarks = []
    with layoutc.jit_hook(**options, on_remark=remarks.append):
        return _compile().asm["ttgir"], "\n".join(remark.message for remark in remarks)


def _has_conflicts(text):
    findings = layoutc.check(text, version=triton.__version__)
    return any(finding.kind == "bank-conflict" for finding in findings)


def test_unmarked_kernels_are_swizzled_only_where_asked():
    assert _has_conflicts(_hooked()[0])
    text, said = _hooked(loops="auto")
    assert not _has_conflicts(text)
    assert "swizzled a buffer" in said


def test_compile_runs_it_after_the_pipeliner():
    text = layoutc.compile(
        _compile().asm["ttir"], "ttgir", pipeline="optimize-swizzles", target="sm_90"
    )
    assert "async_copy" in text
    assert not _has_conflicts(text)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"spill_bytes": 8}, "would spill 8 bytes more"),
        ({"reloaded_bytes": 16}, "would read 16 more bytes"),
        ({"registers": 255}, "would hold 2 programs"),
    ],
)
def test_it_is_dropped_if_it_costs_registers(change, reason, monkeypatch):
    read, changes = Usage.read, [change, {}]
    monkeypatch.setattr(Usage, "read", lambda log: replace(read(log), **changes.pop(0)))
    text, said = _hooked(pipeline="optimize-swizzles")
    assert text == _compile().asm["ttgir"]
    assert reason in said
    assert "swizzled a buffer" not in said


def test_conflicts_that_stay_are_not_why_a_loop_is_left(monkeypatch):
    def complain(self, module, remarks):
        remarks.missed(module.walk()[0], "a buffer still has bank conflicts")

    monkeypatch.setattr(OptimizeSwizzles, "run", complain)
    with layoutc.jit_hook("warp-specialize,optimize-swizzles"):
        assert explanation_of(_compile(), None).reason == "no loop is marked"


def test_a_crash_leaves_tritons_kernel_and_says_so(monkeypatch):
    monkeypatch.setattr(OptimizeSwizzles, "run", lambda *_: 1 // 0)
    text, said = _hooked(loops="auto")
    assert text == _compile().asm["ttgir"]
    assert "left out 'optimize-swizzles'" in said
    assert "ZeroDivisionError" in said
