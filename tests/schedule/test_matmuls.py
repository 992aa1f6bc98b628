"""Matmuls in many styles through stream-K and the shared-memory epilogue, against NumPy."""

import pytest

import layoutc
from layoutc.bridge.toolchain import installed_version
from tests.cases.model import simulate, ttir
from tests.cases.tiled import CASES

VERSION = str(installed_version())
STREAM, STAGE = "stream-k{sms=5 dynamic=bounded}", "smem-epilogue{force}"
UNSTREAMED = {"persistent": "not at the kernel's top level", "calling_for_its_id": "'tt.call'"}
STAGED = ["assuming", "checked_both_ways", "integers", "two_outputs", "remainders", "persistent"]


def rewrite(name, pipeline):
    remarks = []
    text = layoutc.optimize(
        ttir(CASES[name], 90), pipeline, version=VERSION, on_remark=remarks.append
    )
    return text, remarks


def applied(name, pipeline):
    text, remarks = rewrite(name, pipeline)
    assert {remark.kind for remark in remarks} == {"applied"}, remarks
    return text


@pytest.mark.parametrize("name", [name for name in CASES if name not in UNSTREAMED])
def test_a_streamed_matmul_is_numpys(name):
    simulate(applied(name, STREAM), CASES[name].problem())


@pytest.mark.parametrize("name", STAGED)
def test_a_staged_result_is_numpys(name):
    text = applied(name, STAGE)
    assert "tt.store" not in text
    simulate(text, CASES[name].problem(k=80))


@pytest.mark.parametrize(("name", "reason"), UNSTREAMED.items())
def test_a_declined_kernel_is_untouched_and_gets_one_remark(name, reason):
    text, (remark,) = rewrite(name, STREAM)
    assert remark.kind == "declined" and reason in remark.message
    assert text == rewrite(name, "")[0]


@pytest.mark.parametrize("sizes", [{"k": 0}, {"m": 0}, {"n": 0}, {"m": 16, "n": 16}], ids=str)
def test_degenerate_shapes(sizes):
    simulate(applied("two_outputs", f"{STREAM},{STAGE}"), CASES["two_outputs"].problem(**sizes))


@pytest.mark.parametrize(
    ("pipeline", "target"), [(f"{STREAM},{STAGE}", "sm_90"), (f"{STAGE},{STREAM}", "sm_100")]
)
def test_both_orders_compile_and_are_right(pipeline, target):
    text = applied("assuming", pipeline)
    simulate(layoutc.compile(text, "ttgir", target=target), CASES["assuming"].problem())
    for function in "assuming", "assuming_combine":
        assert layoutc.compile(text, target=target, function=function).startswith(b"\x7fELF")
