"""Descriptors that a loop makes, judged after Triton has lowered them."""

import re
from functools import cache

import pytest

import layoutc
from layoutc.analysis.resources.shared_memory import SharedMemory
from layoutc.bridge.toolchain import installed_version
from layoutc.dialects import tt, ttg, ttng
from layoutc.target import TARGETS
from tests.cases.model import assemble, finish, simulate, ttgir
from tests.cases.remade import CASES

PERSISTENT = "multiprocessors=2 consumers=2"
VARIANTS = [
    *((name, chip, "") for name in CASES for chip in (90, 100)),
    *(
        (name, 90, PERSISTENT)
        for name in ("heads_from_ids", "heads_from_memory", "paged_now_and_then")
    ),
]


@cache
def specialized(name, chip, options=""):
    pipeline, version = f"warp-specialize{{{options}}}", str(installed_version())
    return layoutc.optimize(ttgir(CASES[name], chip), pipeline, version=version, on_remark=id)


@cache
def finished(name, chip, options=""):
    return finish(CASES[name], chip, specialized(name, chip, options))


@pytest.mark.parametrize(("name", "chip", "options"), VARIANTS)
def test_the_loader_makes_its_descriptors_and_the_results_are_right(name, chip, options):
    text = finished(name, chip, options)
    (scope,) = layoutc.parse(text).find(ttg.WarpSpecialize)
    loader = set(map(type, scope.workers[-1].blocks[0].collect([])))
    assert {ttng.TensormapCreate, ttng.TmaLoad} <= loader
    simulate(text, CASES[name].problem())


@pytest.mark.parametrize(("name", "chip"), [("paged_every_trip", 100), ("grouped_nested", 90)])
def test_the_launcher_is_asked_for_every_slot(name, chip):
    text = finished(name, chip)
    slots = sum(op.size for op in layoutc.parse(text).find(ttg.GlobalScratchAlloc))
    assert assemble(CASES[name], chip, text)["global_scratch_size"] == slots >= 512


@pytest.mark.parametrize("name", ["heads_from_ids", "heads_from_memory"])
def test_descriptors_of_one_head_allow_a_persistent_kernel_with_two_consumers(name):
    module = layoutc.parse(specialized(name, 90, PERSISTENT))
    (scope,) = module.find(ttg.WarpSpecialize)
    assert len(scope.workers) == 2 and module.find(tt.NumPrograms)
    assert all(map(scope.contains, module.find(tt.MakeDescriptor)))


def test_the_model_counts_the_shared_memory_in_which_a_descriptor_is_put_together():
    case, version = CASES["paged_every_trip"], installed_version()
    steps = "open-scopes,partition,place-buffers,make-channels,split-partitions"
    module = layoutc.parse(layoutc.optimize(ttgir(case, 90), steps, version=str(version)))
    (function,), (scope,) = module.find(tt.Func), module.find(ttg.WarpSpecialize)
    counted = SharedMemory(function, version, TARGETS[90].shared_bytes).usage(scope).data
    taken = assemble(case, 90, finished("paged_every_trip", 90))["shared"]
    assert counted <= taken < counted + 128


def test_a_store_through_a_descriptor_of_its_own_is_still_deferred():
    assert "tt.descriptor_store" not in specialized("grouped_nested", 90)


def is_caught(name, mutant, words):
    with pytest.raises(layoutc.SimulationError, match=words):
        for seed in range(4):
            simulate(finish(CASES[name], 90, mutant), CASES[name].problem(), seed)


OVERWRITTEN = "overwritten while a copy may still read it"


@pytest.mark.parametrize(
    ("name", "slots"), [("paged_every_trip", 4), ("paged_under_a_branch", 4), ("grouped_nested", 2)]
)
def test_a_ring_one_slot_shorter_is_caught(name, slots):
    end, shorter = (f"arith.constant {128 * n} : i32" for n in (slots, slots - 1))
    before, loader = specialized(name, 90).split("partition0")
    is_caught(name, f"{before}partition0{loader.replace(end, shorter)}", OVERWRITTEN)


@pytest.mark.parametrize("name", ["grouped_nested", "paged_second_ring_sometimes"])
def test_a_loader_that_does_not_await_its_copies_is_caught(name):
    module = layoutc.parse(specialized(name, 90))
    for wait in module.find(ttng.WaitBarrier):
        if ttg.warp_count(wait) == 1 and "full" in wait.barrier.name:
            wait.erase()
    is_caught(name, str(module), OVERWRITTEN)


def test_a_consumer_that_does_not_await_its_store_is_caught():
    module = layoutc.parse(specialized("grouped_nested", 90))
    (make,) = module.find(tt.MakeDescriptor)
    assert isinstance(make.previous, ttng.TmaStoreWait)
    make.previous.erase()
    is_caught("grouped_nested", str(module), OVERWRITTEN)


def test_a_missing_fence_is_caught():
    mutant = re.sub(r".*tensormap_fenceproxy_acquire.*", "", specialized("paged_every_trip", 90))
    is_caught("paged_every_trip", mutant, "no tensormap_fenceproxy_acquire")
