"""Whole kernels, through layoutc and then Triton's remaining steps, down to a cubin."""

import operator
import re
from functools import cache
from types import SimpleNamespace

import pytest

import layoutc
from layoutc.bridge.toolchain import installed_version
from layoutc.dialects import scf, ttg, ttng
from tests.cases import CASES, EVERY_TARGET, scaled
from tests.cases.model import assemble, finish, simulate, ttgir
from tests.checks.explained import assert_explained
from tests.cli.commands import ROOT

MATMULS = ["matmul_f16", "matmul_8_warps", "matmul_f8", "matmul_m64"]
USUAL = ["scaled_mxfp8", "scaled_mxfp4", "scaled_nvfp4", "scaled_mixed"]
RESPELLED = ["scaled_two_steps", "scaled_rank4", "scaled_split_rows"]
STOCK_WAITS = 4


@cache
def compiled(name, chip, options=""):
    case, remarks = CASES[name], []
    pipeline = f"optimize-scales,warp-specialize{{num-stages={case.num_stages} {options}}}"
    version = str(installed_version())
    ours = layoutc.optimize(ttgir(case, chip), pipeline, version=version, on_remark=remarks.append)
    finished = finish(case, chip, ours)
    return SimpleNamespace(
        ours=ours,
        finished=finished,
        remarks=remarks,
        count=lambda op: len(re.findall(rf"\.{op}[ (]", finished)),
        **assemble(case, chip, finished),
    )


@pytest.mark.parametrize("chip", [90, 100])
@pytest.mark.parametrize("name", MATMULS)
def test_a_matmuls_operands_never_touch_registers(name, chip):
    kernel = compiled(name, chip)
    assert (kernel.count("warp_specialize"), kernel.count("local_load")) == (1, 0)
    assert kernel.count("wait_barrier") <= STOCK_WAITS


@pytest.mark.parametrize("name", MATMULS + USUAL + RESPELLED)
def test_blackwell_needs_one_more_group_of_warps(name):
    assert compiled(name, 100).num_warps == CASES[name].num_warps + 4


@pytest.mark.parametrize("name", USUAL + RESPELLED)
def test_scales_go_by_tcgen05_cp_however_their_view_is_spelled(name):
    kernel = compiled(name, 100)
    assert (kernel.count("tmem_copy"), kernel.count("local_load")) == (2, 0)
    assert kernel.count("wait_barrier") <= STOCK_WAITS
    assert "tcgen05.cp" in kernel.ptx


def test_a_different_view_is_not_taken_for_the_same():
    kernel = compiled("scaled_scrambled", 100)
    assert (kernel.count("tmem_copy"), kernel.count("local_load")) == (0, 2)
    assert any("element (0, 1) lies at offset 4, not at 1" in r.message for r in kernel.remarks)


@pytest.mark.parametrize("name", USUAL)
def test_matching_by_name_costs_copies_where_the_names_differ(name):
    by_name, by_map = compiled(name, 100, "match=exact"), compiled(name, 100)
    if installed_version() < (3, 8):  # It spells a scale's buffer as it does the descriptor.
        assert by_name.ours == by_map.ours
        return
    (op,) = layoutc.parse(by_name.finished).find(ttg.WarpSpecialize)
    in_default = [inner.name for inner in op.default.collect([])]
    assert (in_default.count("ttg.local_load"), in_default.count("ttg.local_store")) == (2, 2)
    assert by_name.count("wait_barrier") > by_map.count("wait_barrier")


def test_a_padded_operands_column_is_doubled_exactly_when_triton_does_so():
    case = CASES["scaled_mixed"]
    toolchain = case.toolchain(100)

    def column_steps(text):
        """How far each load's last index moves in a trip, where it is a multiple of the counter."""
        module = layoutc.parse(text)
        found = set()
        for op in module.walk():
            if (
                op.name == "ttng.async_tma_copy_global_to_local"
                and op.descriptor.type.encoding.fp4_padded
            ):
                value, factor = op.indices[-1], 1
                while value.op and value.op.name == "arith.muli":
                    value, factor = value.op.lhs, factor * value.op.rhs.op.value.value
                found.add(factor)
        return max(found)

    tritons = toolchain.back_half(toolchain.parse(ttgir(case, 100)), {}).str()
    assert column_steps(compiled("scaled_mixed", 100).finished) == column_steps(tritons)


@pytest.mark.parametrize(("name", "chip"), EVERY_TARGET)
def test_results_are_unchanged_before_and_after_tritons_remaining_steps(name, chip):
    kernel = compiled(name, chip)
    for seed, text in enumerate([kernel.ours, kernel.finished]):
        simulate(text, CASES[name].problem(seed), seed)


@pytest.mark.parametrize(("name", "chip"), EVERY_TARGET)
def test_check_finds_only_the_costs_that_its_manual_explains(name, chip):
    kernel, version = compiled(name, chip), str(installed_version())
    for text in kernel.ours, kernel.finished:
        assert_explained(layoutc.check(text, version=version), name)


@pytest.mark.parametrize("name", USUAL)
def test_matching_by_name_is_slower_but_right(name):
    simulate(compiled(name, 100, "match=exact").finished, CASES[name].problem())


@pytest.mark.parametrize("chip", [90, 100])
@pytest.mark.parametrize("name", ["matmul_m64", "persistent_flat", "persistent_nested"])
@pytest.mark.parametrize("k", [0, 16])
def test_loops_of_no_trip_or_one(name, chip, k):
    simulate(compiled(name, chip).finished, CASES[name].problem(k=k))


def test_an_operand_is_read_in_place_through_a_permuted_view():
    kernel = compiled("merge_heads", 100)
    assert kernel.count("local_load") == 0
    assert kernel.count("wait_barrier") <= STOCK_WAITS


def test_an_operand_whose_view_differs_goes_through_registers_with_a_witness():
    kernel = compiled("pointwise_conv", 100)
    assert kernel.count("local_load") == 1
    assert any(re.search(r"left operand.*element \(\d+, \d+\)", r.message) for r in kernel.remarks)


@pytest.mark.parametrize("spelling", ["two_steps", "rank4", "split_rows"])
def test_a_flattened_loop_keeps_tcgen05_cp_under_every_spelling(spelling):
    case = scaled.case("mixed", 128, 128, spelling, persistent=True)
    ours = layoutc.optimize(ttgir(case, 100), version=str(installed_version()))
    finished = finish(case, 100, ours)
    assert (finished.count("ttng.tmem_copy"), finished.count("ttg.local_load")) == (2, 0)
    simulate(finished, case.problem())


@pytest.mark.parametrize("name", ["attention", "attention_dk_dv", "varlen_attention"])
def test_the_next_scores_are_issued_before_the_wait_for_softmax(name):
    (op,) = layoutc.parse(compiled(name, 100).ours).find(ttg.WarpSpecialize)
    (loop,) = [loop for o in op.workers[0].blocks[0] for loop in o.find(scf.For)]
    ahead = [mma for mma in loop.parent.find(ttng.Mma) if not loop.contains(mma)]
    assert ahead[0].loc == loop.find(ttng.Mma)[0].loc
    assert len(ahead) == len(loop.find(ttng.Mma))


@pytest.mark.parametrize("name", ["pointer_matmul", "paged_decode"])
def test_pointer_loads_become_asynchronous_copies_of_16_bytes(name):
    kernel = compiled(name, 100)
    loads = layoutc.parse(kernel.finished).find(ttg.LocalLoad)
    types = [load.result.type for load in loads]
    assert all(type_.size == type_.shape[0] for type_ in types)  # Rows' factors, and no tile.
    assert set(re.findall(r"cp\.async\.c[ag]\.shared\.global .*?\], (\w+)", kernel.ptx)) == {"0x10"}


@pytest.mark.parametrize(("name", "chip"), EVERY_TARGET)
def test_every_kernel_is_specialized_within_the_budgets(name, chip):
    kernel = compiled(name, chip)
    assert [r.message for r in kernel.remarks if r.kind == "declined"] == []
    assert kernel.count("warp_specialize") == 1
    assert CASES[name].toolchain(chip).excess(vars(kernel)) is None


def test_the_manuals_table_is_current_and_never_behind_stock():
    text = (ROOT / "docs" / "blackwell.md").read_text().split("\n## ")[1]
    rows = re.findall(r"^\| `(\w+)` \|(.*)\|$", text, re.M)
    assert sorted(name for name, _ in rows) == sorted(CASES)
    for name, cells in rows:
        stock, *pairs = (cell.strip() for cell in cells.split("|"))
        ours, tritons = zip(*(pair.split(" / ") for pair in pairs), strict=True)
        kernel = compiled(name, 100)
        counted = [*map(kernel.count, ["local_load", "local_store", "wait_barrier"])]
        assert [*counted, kernel.num_warps] == list(map(int, ours)), name
        assert stock != "yes" or all(map(operator.le, map(int, ours), map(int, tritons))), name
