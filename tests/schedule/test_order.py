"""A program's own accesses keep their order, and what has effects runs as often as before.

The simulator knows no warps, so the barriers are read off the IR.
"""

from functools import cache

import numpy as np
import pytest
from triton.compiler import ASTSource

import layoutc
from layoutc.bridge.toolchain import Toolchain
from layoutc.dialects import builtin, tt
from tests.cases import ordered
from tests.schedule.test_reductions import VERSION, optimize

N = 1024
STREAM, STAGE = "stream-k{sms=8 dynamic=bounded}", "smem-epilogue{force}"
SPLIT, PERSISTENT = "split-reduction{splits=3}", f"bind-args{{N={N}}},persistent-reduction"
ACCESSES = {tt.Load: "load", tt.Store: "store", tt.AtomicRmw: "atomic", builtin.Barrier: "|"}
ENDINGS = [
    ("tile_stored_once", STREAM, "load load store"),
    ("tile_overwritten", STREAM, "store | store"),
    ("tile_read_back", STREAM, "store | load store"),
    ("row_read_back", STREAM, "store | load store"),
    ("row_updated", STREAM, "load | store store"),
    ("tile_added_to", STREAM, "store | atomic"),
    ("sums_read_back", SPLIT, "store | load store"),
    ("blocks_read_back", PERSISTENT, "load store | load store"),
    ("blocks_added_to", PERSISTENT, "load store | atomic"),
]


@cache
def ttir(name, **constants):
    kernel = getattr(ordered, name)
    signature = dict.fromkeys(kernel.arg_names, "i32") | dict.fromkeys(constants, "constexpr")
    signature |= dict.fromkeys(("x", "out", "again"), "*fp32")
    aligned = {(index,): [["tt.divisibility", 16]] for index in range(4)}
    toolchain = Toolchain.create(90, debug="asserted" in name, sanitize_overflow=False)
    return toolchain.ttir_of(ASTSource(kernel, signature, constants, aligned))


def applied(text, pipeline):
    text, remarks = optimize(text, pipeline)
    assert {remark.kind for remark in remarks} == {"applied"}, list(map(str, remarks))
    return text


def declined(text, pipeline):
    *earlier, last = pipeline.split(",")
    before = optimize(text, ",".join(earlier))[0]
    after, remarks = optimize(before, last)
    assert after == before and {remark.kind for remark in remarks} == {"declined"}
    return remarks[0].message


def functions(text):
    return layoutc.parse(text, version=VERSION).find(tt.Func)


def memory():
    x = np.random.default_rng(0).integers(-2, 3, 64 * N).astype(np.float32)
    return x, np.ones(1 << 17, np.float32)


def in_place(text, programs=2):
    x, out = memory()
    layoutc.simulate(text, programs, x, out, out, N, version=VERSION)
    return out


@pytest.mark.parametrize(("name", "pipeline", "ending"), ENDINGS)
def test_a_barrier_stands_between_accesses_that_may_share_elements(name, pipeline, ending):
    text = applied(ttir(name), pipeline)
    accesses = [ACCESSES[type(op)] for op in functions(text)[-1].walk() if type(op) in ACCESSES]
    assert " ".join(accesses).endswith(ending)
    np.testing.assert_array_equal(in_place(text), in_place(ttir(name)))


@pytest.mark.parametrize("name", ["tile_overwritten", "tile_read_back"])
def test_a_tile_that_another_argument_may_reach_is_not_stored_by_tma(name):
    assert "if it is given the same array" in declined(ttir(name), STAGE)


def test_a_residual_from_the_same_array_is_still_stored_by_tma():
    assert "tt.store" not in applied(ttir("tile_stored_once"), STAGE)


def test_an_array_with_two_names_and_two_strides_keeps_its_loop():
    assert "may read or overwrite what another stores" in declined(
        ttir("lags_by_a_block"), PERSISTENT
    )


@pytest.mark.parametrize(
    ("name", "pipeline"), [("tile_asks", STREAM), ("sums_ask", SPLIT), ("sums_ask", PERSISTENT)]
)
@pytest.mark.parametrize(
    ("source", "is_pure", "reason"),
    [
        ("1", False, "tt.elementwise_inline_asm"),
        ("%smid", True, "'%smid' depends on where and when it runs"),
        ("%clock", True, "'%clock' depends on where and when it runs"),
    ],
)
def test_assembly_that_would_answer_otherwise_is_not_moved(name, pipeline, source, is_pure, reason):
    assert reason in declined(ttir(name, CODE=f"mov.u32 $0, {source};", PURE=is_pure), pipeline)


def test_a_kernel_that_prints_is_not_streamed():
    assert "a print would name other programs" in declined(ttir("tile_printed"), STREAM)


def test_the_second_kernel_asserts_only_what_follows_the_loop():
    first, second = functions(applied(ttir("tile_asserted"), STREAM))
    assert [op.message for op in first.find(tt.Assert)] == ["whole steps", "a number"]
    assert [op.message for op in second.find(tt.Assert)] == ["a number"]


@pytest.mark.parametrize(("value", "barriers"), [(8, 1), (7, 0)])
def test_binding_an_aligned_offset_keeps_two_stores_in_order(value, barriers):
    text = ttir("stored_twice").replace("i32 {tt.divisibility = 16 : i32}", "i32")
    assert applied(text, f"bind-args{{N={value}}}").count("gpu.barrier") == barriers
