"""What the simulator cannot judge: ptxas, fused floats, and the order among a partition's warps."""

import numpy as np
import pytest
import triton.language as tl

import layoutc
from tests.cases import hazards, inner_users

pytestmark = pytest.mark.gpu
RUNS = 50


def assert_same_as_plain(launcher, case, pipeline="warp-specialize", is_marked=False, sums=False):
    """With running `sums` of floats, the bits are the same only under exact floats."""
    launch = launcher(case, case.problem())
    unmarked = {"WS": False} if "WS" in case.kernel.arg_names else {}
    plain = launch(**unmarked)
    pipeline = f"choose-loops{{unmarked=true baseline=false}},{pipeline}"
    for is_exact, error in [(True, 0), (False, 2**-10)] if sums else [(False, 0)]:
        with layoutc.jit_hook(pipeline, loops="forced", on_remark=id, exact_floats=is_exact):
            for _ in range(RUNS):
                for name, result in (launch() if is_marked else launch(**unmarked)).items():
                    np.testing.assert_allclose(result, plain[name], error, error / 64, err_msg=name)
        assert "ttg.warp_specialize(" in launch.compiled.asm["ttgir"]
    return plain


@pytest.mark.parametrize(("width", "total"), [*hazards.RUNNING_TOTALS, (128, tl.float32)], ids=str)
def test_a_second_loop_is_right_where_the_first_makes_no_trip(launcher, width, total):
    case = hazards.attention_case("two_loops", width, tiles=4, total=total)
    assert_same_as_plain(
        launcher, case, "warp-specialize{multiprocessors=1 consumers=2}", sums=True
    )


@pytest.mark.parametrize("scale", [0.1275, -0.1275, 0.0])
@pytest.mark.parametrize("kind", ["full", "causal", "two_loops"])
def test_huge_scores_give_plain_tritons_bits(launcher, kind, scale):
    case = hazards.attention_case(kind, 128, 1e4, scale, tiles=8)
    plain = assert_same_as_plain(launcher, case, sums=True)
    assert kind != "causal" or np.isfinite(plain["out"]).all()


@pytest.mark.parametrize("how", hazards.AFTER_ATTENTION)
def test_two_consumers_keep_their_accesses_in_order(launcher, how):
    case = hazards.epilogue_case(hazards.after_attention, how)
    assert_same_as_plain(
        launcher, case, "warp-specialize{multiprocessors=1 consumers=2}", sums=True
    )


@pytest.mark.parametrize("how", ["row_before", "row_after", "counts", "asks_its_thread"])
def test_a_tile_too_large_for_four_warps_changes_nothing_around_it(launcher, how):
    assert_same_as_plain(launcher, hazards.epilogue_case(hazards.after_product, how))


@pytest.mark.parametrize("how", ["recurrence", "layers"])
def test_an_unmarked_loop_may_read_what_it_wrote(launcher, how):
    assert_same_as_plain(launcher, hazards.steps_case(how))


def test_a_tile_is_not_waited_for_later_than_it_is_overwritten(launcher):
    assert_same_as_plain(launcher, hazards.clearing_attention_case())


@pytest.mark.parametrize("warps", [4, 8])
def test_no_tile_lands_under_a_dot_that_another_warp_still_runs(launcher, warps):
    case = hazards.stores_each_product_case(warps)
    assert_same_as_plain(launcher, case, "warp-specialize{consumers=1}", is_marked=True)


@pytest.mark.parametrize("load", inner_users.LOADS)
@pytest.mark.parametrize("place", ["trip", "loop", "branch_in_loop"])
def test_a_tile_lasts_for_its_user_in_an_inner_loop(launcher, load, place):
    case = inner_users.two_users_case(load, ("elements", place), ("left", "loop"), trips=40)
    assert_same_as_plain(launcher, case, is_marked=True)


@pytest.mark.parametrize("how", ["own_operand_twice", "cut_to_bf16"])
def test_no_dot_loses_its_operand_or_is_folded_away(launcher, how):
    """Plain Triton cannot judge: its ptxas may fold the dot too."""
    case = hazards.chained_dots_case(how)
    problem = case.problem()
    launch = launcher(case, problem)
    with layoutc.jit_hook(on_remark=id):
        np.testing.assert_array_equal(launch()["out"], problem.expected["out"])
    assert "ttg.warp_specialize(" in launch.compiled.asm["ttgir"]
