"""Reductions give the same in the simulator before and after a pass, or are left as they were.

The inputs are small whole numbers, so that no order of summation rounds.
"""

from functools import cache

import numpy as np
import pytest
from triton.compiler import ASTSource

import layoutc
from layoutc.bridge.toolchain import Toolchain, installed_version
from tests.schedule import reducers

VERSION = str(installed_version())
PERSISTENT, SPLIT = "persistent-reduction{threshold=1024}", "split-reduction{splits=3}"
BOTH = [
    "subtracts_from_three",
    "starts_from_arguments",
    "half_maximum",
    "nan_ignoring_maximum",
    "any_all_product",
    "square_tiles_with_no_axis",
    "square_tiles_reduced_across",
    "each_trip_sums_a_tile",
    "fuses_its_products",
    "reorders_its_lanes",
    "keeps_dims",
    "wide_counter_from_seven",
    "block_counter_with_hints",
    "strides_past_32_bits",
    "divides_by_what_is_left",
    "asserts_and_gathers",
    "returns_early",
    "stores_and_returns",
    "sums_into_one_lane",
    "sums_a_whole_tile",
]
ONLY_PERSISTENT = ["reads_back", "in_place_over_rows", "stores_booleans"]
ONLY_SPLIT = ["scales_each_sum", "unrolled", "weighs_by_trip", "backwards"]
NEITHER = ["online_softmax", "welford", "argmax", "alternates"]


@cache
def ttir(name):
    signature = {"x": "*fp32", "out": "*fp32", "N": "i32", "B": "constexpr"}
    toolchain = Toolchain.create(90, debug=name.startswith("asserts"), sanitize_overflow=False)
    return toolchain.ttir_of(ASTSource(getattr(reducers, name), signature, {"B": 16}))


def optimize(text, pipeline):
    remarks = []
    return layoutc.optimize(text, pipeline, version=VERSION, on_remark=remarks.append), remarks


def bound(name, n):
    return optimize(ttir(name), f"bind-args{{N={n}}}")[0]


def rewritten(text, pipeline):
    text, remarks = optimize(text, pipeline)
    assert [remark.kind for remark in remarks] == ["applied"], list(map(str, remarks))
    return text


def memory_before(n):
    x = np.random.default_rng(0).integers(-9, 10, 5 * n + 32).astype(np.float32)
    return x, np.full_like(x, -77)


def memory_after(text, n):
    x, out = memory_before(n)
    assert layoutc.simulate(text, (3,), x, out, n, version=VERSION).warnings == []
    return np.stack([x, out])


@pytest.mark.parametrize("name", BOTH + ONLY_PERSISTENT)
def test_a_persistent_kernel_gives_the_same(name):
    for n in 16, 64, 83:
        text = rewritten(bound(name, n), PERSISTENT)
        assert text.count("scf.for") == (name == "in_place_over_rows")
        np.testing.assert_array_equal(memory_after(text, n), memory_after(ttir(name), n))


@pytest.mark.parametrize("name", ["half_maximum", "wide_counter_from_seven"])
def test_lanes_that_are_used_before_they_are_reduced_keep_their_loop_by_default(name):
    before = bound(name, 64)
    after, (remark,) = optimize(before, "persistent-reduction")
    assert after == before and "lane by lane is slower" in remark.message
    assert "scf.for" not in rewritten(bound(name, 16), "persistent-reduction")


@pytest.mark.parametrize("name", BOTH + ONLY_SPLIT)
def test_a_split_kernel_gives_the_same_also_with_no_trip(name):
    text = rewritten(ttir(name), SPLIT)
    for n in 0, 16, 115:
        np.testing.assert_array_equal(memory_after(text, n), memory_after(ttir(name), n))


@pytest.mark.parametrize(
    ("name", "pipeline"),
    [(name, PERSISTENT) for name in NEITHER + ONLY_SPLIT]
    + [(name, SPLIT) for name in NEITHER + ONLY_PERSISTENT],
)
def test_a_declined_kernel_is_untouched_and_gets_one_remark(name, pipeline):
    before = bound(name, 83)
    after, remarks = optimize(before, pipeline)
    assert after == before
    assert [remark.kind for remark in remarks] == ["declined"]


@pytest.mark.parametrize(
    ("name", "barriers"), [("reads_back", 1), ("in_place_over_rows", 1), ("stores_booleans", 0)]
)
def test_threads_meet_only_before_reading_what_was_stored(name, barriers):
    assert rewritten(bound(name, 83), PERSISTENT).count("gpu.barrier") == barriers


@pytest.mark.parametrize("name", ["any_all_product", "square_tiles_with_no_axis", "reads_back"])
def test_a_persistent_kernel_compiles(name):
    text = rewritten(bound(name, 83), PERSISTENT)
    assert layoutc.compile(text, target="sm_90", pipeline="").startswith(b"\x7fELF")


@pytest.mark.parametrize("pipeline", [PERSISTENT, SPLIT])
@pytest.mark.parametrize("n", [64, 83])
def test_binding_takes_the_side_of_a_branch(pipeline, n):
    name = "chooses_by_length"
    assert "scf.if" in ttir(name) and "scf.if" not in bound(name, n)
    text = rewritten(bound(name, n), pipeline)
    np.testing.assert_array_equal(memory_after(text, n), memory_after(ttir(name), n))


@pytest.mark.parametrize(
    ("name", "n", "pipeline", "said"),
    [
        ("lags_by_an_argument", None, PERSISTENT, "may read or overwrite what another stores"),
        ("reads_its_length", None, PERSISTENT, "length depends on what is in memory"),
        ("reads_its_length", None, "split-reduction", "what is in memory (give splits)"),
        ("scales_each_sum", 1 << 20, "split-reduction{programs=1}", "128 ways: length 1048576"),
        ("sums_a_whole_tile", 83, "persistent-reduction", "made 1 loop persistent"),
    ],
)
def test_a_remark_gives_the_true_reason(name, n, pipeline, said):
    _, (remark,) = optimize(bound(name, n) if n else ttir(name), pipeline)
    assert said in remark.message
