"""Consumers that take turns over tiles, and slots that threads and TMA fill together."""

from functools import cache
from types import SimpleNamespace

import pytest

import layoutc
from layoutc.bridge.toolchain import installed_version
from layoutc.dialects import ttg, ttng
from tests import cases
from tests.cases import alternating, sequences
from tests.cases.model import assemble, finish, simulate, ttgir

CASES = cases.CASES | sequences.CASES | alternating.CASES
VERSION = str(installed_version())
WINDOWS = "pointers-to-descriptors{stores=false}"


@cache
def compiled(name, options):
    case, remarks = CASES[name], []
    pipeline = f"{WINDOWS},warp-specialize{{{options}}}"
    ours = layoutc.optimize(ttgir(case, 90), pipeline, version=VERSION, on_remark=remarks.append)
    said = "\n".join(remark.message for remark in remarks)
    return SimpleNamespace(case=case, ours=ours, finished=finish(case, 90, ours), said=said)


@pytest.mark.parametrize(
    ("name", "consumers", "options"),
    [
        ("scattered", 2, "deal=strided num-stages=3"),
        ("scattered", 3, "deal=strided num-stages=1"),
        ("descriptors", 3, "deal=strided num-stages=2"),
        ("in_place", 2, "deal=halving num-stages=4"),
        ("eight_warps", 2, "deal=strided"),
    ],
)
def test_tiles_of_any_number_of_trips_are_each_done_once(name, consumers, options):
    kernel = compiled(name, f"split=tiles consumers={consumers} multiprocessors=1 {options}")
    assert f"{consumers} consumers take turns" in kernel.said
    for seed in range(4):
        problem = kernel.case.problem(seed, blocks=1 + 2 * seed, columns=1 + seed % 2)
        simulate(kernel.finished if seed % 2 else kernel.ours, problem, seed)


@pytest.mark.parametrize("name", ["two_small_loops", "device_descriptors"])
def test_several_rings_and_descriptors_go_round_with_the_turn(name):
    kernel = compiled(name, "split=tiles multiprocessors=2")
    assert "2 consumers take turns" in kernel.said
    simulate(kernel.finished, kernel.case.problem())


def test_three_consumers_and_a_loader_fit_a_multiprocessor():
    kernel = compiled("descriptors", "split=tiles consumers=3 multiprocessors=1")
    metadata = assemble(kernel.case, 90, kernel.finished)
    assert metadata["num_warps"] == 16
    assert kernel.case.toolchain(90).excess(metadata) is None


@pytest.mark.parametrize(
    ("name", "options", "reason"),
    [
        ("scattered", "split=tiles multiprocessors=0", "the kernel is not persistent"),
        ("eight_warps", "consumers=3 multiprocessors=1", "a whole tile needs 160 registers"),
    ],
)
def test_a_kernel_that_cannot_take_turns_gets_its_usual_plan(name, options, reason):
    kernel = compiled(name, options)
    assert f"do not take turns over tiles: {reason}" in kernel.said
    assert kernel.ours == compiled(name, options.split()[-1]).ours


@pytest.mark.parametrize("name", ["scattered", "descriptors"])
def test_a_gathered_tile_shares_the_slot_of_one_that_tma_moves(name):
    kernel = compiled(name, "")
    module = layoutc.parse(kernel.ours, version=VERSION)
    (landed,) = {op.barrier for op in module.find(ttng.AsyncCopyArrive | ttng.TmaLoad)}
    assert len(landed.uses) > 2
    simulate(kernel.finished, kernel.case.problem())


def test_a_persistent_kernels_sums_are_rounded_before_they_change_layout():
    kernel = compiled("pointer_matmul", "multiprocessors=1")
    conversions = layoutc.parse(kernel.finished, version=VERSION).find(ttg.ConvertLayout)
    assert [op.source.type.element.bits for op in conversions] == [16]
    simulate(kernel.finished, kernel.case.problem())
