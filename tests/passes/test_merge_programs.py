"""Merged programs in the simulator, against NumPy."""

import numpy as np
import pytest

import layoutc
from layoutc.bridge.compat import installed_version
from layoutc.bridge.routes import with_preparation
from layoutc.dialects.ttng import TmaLoad
from layoutc.passmanager import PassManager, parse_pipeline
from tests.cases.neighbours import ATTENTION, BY_EXPERT, PRODUCTS, UNMERGED
from tools.case import finish, simulate, ttgir

EVERY_LOOP = "choose-loops{unmarked=true cost-model=false}"


def compiled(case, pipeline="warp-specialize", loops="auto", multiprocessors=3):
    module = layoutc.parse(ttgir(case, 90), version=str(installed_version()))
    module.multiprocessors = multiprocessors
    remarks = PassManager(with_preparation(parse_pipeline(pipeline), loops)).run(module)
    return str(module), "\n".join(remark.message for remark in remarks)


def only_merged(case, options=""):
    return compiled(case, f"{EVERY_LOOP},merge-programs{{when=marked {options}}}")


@pytest.mark.parametrize("name", PRODUCTS)
def test_a_scaled_product_gets_a_consumer_for_each_of_two_programs(name):
    case = PRODUCTS[name]
    text, said = compiled(case)
    assert "compute (lower rows)" in said and "the whole grid's work" in said
    assert said.count("TMA cannot") == (name == "row_sums")  # Its store stands before an atomic.
    simulate(text, case.problem(batches=2))
    simulate(finish(case, 90, text), case.problem(m=130, n=128))


def test_a_scaled_products_tma_store_ends_during_the_next_tile_beside_copies_of_scales():
    text, _ = compiled(PRODUCTS["bands"])
    assert "ttg.async_commit_group" in text and "ttng.async_tma_copy_local_to_global" in text
    assert "tt.descriptor_store" not in text


@pytest.mark.parametrize("name", PRODUCTS)
def test_every_tile_is_done_once_at_any_size(name):
    case, rng = PRODUCTS[name], np.random.default_rng(list(PRODUCTS).index(name))
    for multiprocessors in 0, 4:
        text, said = only_merged(case, f"multiprocessors={multiprocessors}")
        assert "two neighbours" in said
        for m in 1, 64, *rng.integers(65, 640, 3).tolist():
            n, batches = rng.integers(1, (400, 4)).tolist()
            simulate(text, case.problem(m=m, n=n, k=64, batches=batches))


@pytest.mark.parametrize(
    ("name", "tile_rows", "multiprocessors", "runs"),
    [
        ("bands", 8, 0, 8),
        ("bands", 5, 0, 6),  # The last band is one tile high.
        ("columns_first", 4, 0, 4),
        ("columns_first", 5, 0, 6),
        ("along_y", 4, 7, 4),
        ("along_y", 4, 8, 8),  # Each program has a multiprocessor.
        ("row_sums", 3, 0, 4),  # The middle pair lies in two columns.
    ],
)
def test_a_pair_loads_the_right_operand_once(name, tile_rows, multiprocessors, runs):
    case = PRODUCTS[name]
    text, _ = only_merged(case, f"multiprocessors={multiprocessors}")
    report = simulate(text, case.problem(m=64 * tile_rows, n=256, k=64))
    assert report.shared_bytes_through_registers == runs * (128 + 128) * 64 * 2


@pytest.mark.parametrize("name", ["bands", "along_x"])
def test_a_tile_that_runs_alone_still_comes_by_tma(name):
    """Three tiles high and two wide: two pairs, and two tiles alone, of which one is cut short."""
    problem = PRODUCTS[name].problem(m=150, n=256, k=64)
    problem.grid = (6,) if name == "bands" else (3, 2, 1)
    text, version = compiled(PRODUCTS[name])[0], str(installed_version())
    events = layoutc.simulate(
        text, problem.grid, *problem.values(), version=version, trace=True
    ).events
    problem.check()
    # The trace shows a copy where it is issued, and where it is in flight.
    copies = sum(event["name"] == TmaLoad.name for event in events) // 2
    assert copies == 2 * 4


def test_experts_are_merged_only_on_a_promise():
    assert "see 'tables'" in compiled(BY_EXPERT)[1]
    text, said = compiled(BY_EXPERT, "merge-programs{tables=true},warp-specialize")
    assert "compute (lower rows)" in said
    simulate(text, BY_EXPERT.problem())
    simulate(finish(BY_EXPERT, 90, text), BY_EXPERT.problem(experts=(1, 2, 2, 2)))


def test_attention_is_merged_only_when_asked():
    assert "two neighbours" not in compiled(ATTENTION)[1]
    pipeline = f"{EVERY_LOOP},merge-programs{{when=marked}},warp-specialize{{consumers=2}}"
    text, said = compiled(ATTENTION, pipeline, "forced")
    assert "compute (lower rows)" in said
    simulate(text, ATTENTION.problem())


@pytest.mark.parametrize("reason", UNMERGED)
def test_a_kernel_that_cannot_be_merged_is_told_why_and_stays_as_it_is(reason):
    text, said = only_merged(UNMERGED[reason])
    assert reason in said
    assert text == compiled(UNMERGED[reason], EVERY_LOOP)[0]


def test_without_merging_the_loop_is_left_to_triton():
    text, said = compiled(PRODUCTS["bands"], "merge-programs{when=never},warp-specialize")
    assert "left the loop to Triton" in said and "warp_specialize" not in text
