"""A program's own global accesses keep their order. The kernel's TTIR says what is right."""

from dataclasses import replace
from itertools import dropwhile, pairwise
from types import SimpleNamespace

import pytest

import layoutc
from layoutc.bridge.toolchain import installed_version
from layoutc.dialects import builtin, tt
from tests.cases import CASES, hazards
from tests.cases.model import Case, Problem, Tiled, assemble, finish, normal, simulate, ttgir
from tools.sim_judge.trial import solved

VERSION = str(installed_version())
AUTO = "choose-loops{unmarked=true baseline=false},"


def specialize(case, chip=90, is_marked=False, options="multiprocessors=1"):
    case = replace(case, capabilities=(chip,))
    text = ttgir(case, chip).replace(
        "tt.warp_specialize", "tt.warp_specialize" if is_marked else "tt.was_marked"
    )
    remarks, pipeline = [], f"{'' if is_marked else AUTO}warp-specialize{{{options}}}"
    ours = layoutc.optimize(text, pipeline, version=VERSION, on_remark=remarks.append)
    said = "\n".join(remark.message for remark in remarks)
    declined = [remark.message for remark in remarks if remark.kind == "declined"]
    assert is_marked or all(message.startswith("despite consumers=2") for message in declined)
    return SimpleNamespace(case=case, ours=ours, said=said, finished=finish(case, chip, ours))


def check(kernel, seeds=6):
    for seed in range(seeds):
        simulate(kernel.finished if seed % 2 else kernel.ours, solved(kernel.case), seed)


@pytest.mark.parametrize("is_marked", [False, True])
@pytest.mark.parametrize("how", hazards.AFTER_ATTENTION)
def test_two_consumers_keep_the_order_of_accesses_that_overlap(how, is_marked):
    case = hazards.epilogue_case(hazards.after_attention, how)
    kernel = specialize(case, 90, is_marked, "multiprocessors=1 consumers=2")
    assert ("lower rows" in kernel.said) == (how != "read_back")
    check(kernel)


@pytest.mark.parametrize("how", ["row_before", "row_after"])
def test_a_row_that_other_warps_now_read_back_gets_a_barrier(how):
    """The simulator knows no warps, so this looks for the barrier itself."""
    kernel = specialize(hazards.epilogue_case(hazards.after_product, how), options="")
    assert "so it gets 8" in kernel.said
    ops = layoutc.parse(kernel.ours, version=VERSION).find(tt.Load | tt.Store | builtin.Barrier)
    ops = list(dropwhile(lambda op: isinstance(op, builtin.Barrier), ops))  # Those of releases.
    assert [op.name for op in ops[:3]] == ["tt.store", "gpu.barrier", "tt.load"]
    assert all(builtin.Barrier in map(type, pair) for pair in pairwise(ops[:4]))
    assert "lc." not in kernel.ours
    check(kernel, 2)


def test_a_barrier_in_a_partition_waits_for_that_partitions_threads_alone():
    kernel = specialize(hazards.steps_case("recurrence"))
    assert "gpu.barrier" in kernel.ours
    ptx = assemble(kernel.case, 90, kernel.finished)["ptx"]
    without = finish(kernel.case, 90, kernel.ours.replace("gpu.barrier", "// gpu.barrier"))
    fewer = assemble(kernel.case, 90, without)["ptx"]
    assert (
        ptx.count("0, 128;") - fewer.count("0, 128;") == ptx.count("bar") - fewer.count("bar") > 0
    )


@pytest.mark.parametrize(
    ("how", "keeps_warps"),
    [("counts", True), ("asks_its_thread", True), ("waits_for_the_grid", False)],
)
def test_assembly_that_counts_on_its_threads_keeps_them(how, keeps_warps):
    kernel = specialize(hazards.epilogue_case(hazards.after_product, how))
    assert "ttg.warp_specialize(" in kernel.ours
    assert ('"ttg.num-warps" = 4' in kernel.ours) == keeps_warps
    assert ("keeps its warps, since 'tt.elementwise_inline_asm'" in kernel.said) == keeps_warps


@pytest.mark.parametrize("chip", [90, 100])
@pytest.mark.parametrize("how", hazards.OVER_STEPS)
def test_an_unmarked_loop_may_read_what_it_wrote_through_another_argument(how, chip):
    kernel = specialize(hazards.steps_case(how), chip)
    if (how, chip) == ("table", 100):  # No warp that stores waits for an MMA.
        assert "no load can run ahead" in kernel.said
    else:
        assert "ttg.warp_specialize(" in kernel.ours
        check(kernel)


@pytest.mark.parametrize("chip", [90, 100])
@pytest.mark.parametrize("early", [False, True])
def test_an_unmarked_loop_may_overwrite_a_tile_that_it_has_loaded(early, chip):
    kernel = specialize(hazards.clearing_case(early), chip)
    is_held = "does not run ahead" in kernel.said or "no load can run ahead" in kernel.said
    assert is_held == (early or chip == 100)
    if "ttg.warp_specialize(" in kernel.ours:
        kernel.finished = kernel.ours  # Triton's own blocking copy is not ours to judge.
        check(kernel)


@pytest.mark.parametrize("chip", [90, 100])
@pytest.mark.parametrize(("how", "stages"), [("pointer", 2), ("descriptor", 2), ("descriptor", 3)])
def test_a_load_passes_no_more_stores_than_under_triton(how, stages, chip):
    case = hazards.feedback_case(how, stages)
    kernel = specialize(case, chip, options=f"num-stages={stages}")
    assert "ttg.warp_specialize(" in kernel.ours or how == "pointer"
    check(kernel)


def test_a_tile_is_not_waited_for_later_than_it_is_overwritten():
    check(specialize(hazards.clearing_attention_case()))


def test_only_loads_for_dots_run_ahead_of_a_store_by_tma():
    def build(rng, **_):
        blocks = {"a": 128, "b": 64, "state": 128, "following": 128}
        named = {name: Tiled(normal(rng, (512, 64)), (n, 64)) for name, n in blocks.items()}
        return Problem((1,), named | {"STEPS": 4}, {"following": None})

    kernel = specialize(Case(hazards.stores_its_state, build, {}))
    assert kernel.said.count("does not run ahead: 'tt.descriptor_store'") == 1
    check(kernel, 2)


def test_only_the_load_that_triton_would_leave_in_order_is_held():
    said = specialize(hazards.steps_case("recurrence")).said
    assert said.count("does not run ahead: 'tt.store' in the same loop") == 1
    assert "async_tma_copy_global_to_local" in said


@pytest.mark.parametrize("name", ["attention", "matmul_8_warps", "persistent_nested", "gated"])
def test_kernels_that_store_by_tma_need_no_mark_to_load_their_next_tile_early(name):
    marked, unmarked = (specialize(CASES[name], 90, is_marked) for is_marked in (True, False))
    assert "ttg.warp_specialize(" in marked.ours
    assert unmarked.said == marked.said
