"""A slot is held until it has been read, also once Triton has moved loads and placed barriers."""

import re
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import triton
import triton.language as tl
from hypothesis import example, given, settings
from hypothesis import strategies as st

import layoutc
from layoutc.analysis.dataflow import in_text_order
from layoutc.bridge.compat import installed_version
from layoutc.dialects import builtin, lc, ttng
from layoutc.ir import Builder
from layoutc_passes import WarpSpecialize
from tests.cases import hazards, inner_users
from tests.cases.model import Case, Problem, assemble, blank, finish, normal, simulate, ttgir, wide
from tools.sim_judge.trial import solved

VERSION = str(installed_version())
STEPS = [step.name for step in WarpSpecialize().steps()]
SCHEDULER, LOWERING = STEPS.index("schedule-loops"), STEPS.index("lower-channels")


@triton.jit
def kernel(a, b, out, pitch, K, repeats, NESTED: tl.constexpr):
    """The odd pitch sends `left` through the loader's registers. Triton moves its read to its user."""
    rows, ks = tl.arange(0, 128)[:, None], tl.arange(0, 32)
    acc, right = tl.zeros((128, 32), tl.float32), tl.load(b + ks[:, None] * 32 + ks)
    for k in tl.range(0, K, 32, warp_specialize=True):
        left = tl.load(a + rows * pitch + k + ks)
        if NESTED:
            for turn in range(repeats):
                acc = tl.dot((left + turn.to(tl.int8)).to(tl.float16), right, acc)
        else:
            acc = tl.dot(left.to(tl.float16), right, acc)
    tl.store(out + rows * 32 + ks, acc)


def build(rng, NESTED, k=192):
    a, b = rng.integers(-4, 5, (128, k + 1), np.int8), normal(rng, (32, 32))
    starts = product(range(0, k, 32), range(3 if NESTED else 1))
    expected = sum(wide(a[:, i : i + 32] + turn) @ wide(b) for i, turn in starts)
    arrays = {"a": a, "b": b, "out": blank((128, 32), np.float32)}
    return Problem((1,), arrays | {"pitch": k + 1, "K": k, "repeats": 3}, {"out": expected})


def case_of(is_nested):
    return Case(kernel, build, {"NESTED": is_nested}, capabilities=(90,))


def run(text, steps):
    return layoutc.optimize(text, ",".join(steps), version=VERSION, on_remark=id)


@pytest.mark.parametrize("is_nested", [False, True])
def test_a_tile_that_came_through_the_loaders_registers_is_read_before_its_release(is_nested):
    case, remarks = case_of(is_nested), []
    text = layoutc.optimize(
        ttgir(case, 90), "warp-specialize", version=VERSION, on_remark=remarks.append
    )
    assert any("through its registers" in remark.message for remark in remarks)
    assert "ttg.warp_specialize(" in text
    simulate(finish(case, 90, text), case.problem())


@given(
    st.sampled_from([90, 100]),
    st.sampled_from(inner_users.LOADS),
    *[st.sampled_from(inner_users.USERS)] * 2,
)
@example(90, "pointers", ("elements", "trip"), ("left", "loop"))
@example(90, "descriptor", ("left", "branch_in_loop"), ("elements", "branch_in_loop"))
@example(100, "descriptor", ("sum", "trip"), ("left", "loop"))
@example(100, "descriptor", ("left", "loop"), ("transposed", "branch"))
@settings(max_examples=12)
def test_a_tile_with_two_users_is_read_before_its_release(chip, load, first, second):
    """In the last example a worker also transposes a tile that TMA has loaded before the loop."""
    case = replace(inner_users.two_users_case(load, first, second), capabilities=(chip,))
    text = run(ttgir(case, chip), ["warp-specialize"])
    assert "ttg.warp_specialize(" in text
    simulate(finish(case, chip, text), solved(case))


def test_a_release_that_was_edited_to_come_before_that_user_is_still_scheduled():
    case = case_of(False)
    module = layoutc.parse(run(ttgir(case, 90), STEPS[:SCHEDULER]), version=VERSION)
    (user,) = (op for op in module.walk() if op.name == "arith.sitofp")
    assert isinstance(user.next, lc.Release)
    user.next.move_before(user)
    simulate(run(str(module), STEPS[SCHEDULER:]), case.problem())


@pytest.mark.parametrize("warps", [4, 8])
def test_all_warps_meet_between_their_wait_for_a_dot_and_the_release(warps):
    """The simulator knows no warps. Under 3.6, the wait for the last store has a barrier too soon."""
    case = hazards.stores_each_product_case(warps)
    text = run(ttgir(case, 90), ["warp-specialize{consumers=1}"])
    assert_warps_meet_after("wgmma.wait_group", case, 90, text)


def test_all_warps_meet_between_their_loads_from_tensor_memory_and_the_release():
    case = hazards.stores_each_product_case(4)
    module = layoutc.parse(run(ttgir(case, 100), STEPS[:LOWERING]), version=VERSION)
    for load in module.find(ttng.TmemLoad):
        Builder.before(load).add(builtin.Barrier)
    assert_warps_meet_after("tcgen05.wait::ld", case, 100, run(str(module), STEPS[LOWERING:]))


def assert_warps_meet_after(wait, case, chip, text):
    ptx = assemble(case, chip, finish(case, chip, text))["ptx"]
    steps = " ".join(re.findall(rf"{wait}|bar\.sync|mbarrier\.arrive\.shared", ptx))
    assert f"{wait} bar.sync mbarrier.arrive.shared" in steps
    assert f"{wait} mbarrier.arrive.shared" not in steps


def own_operand_twice():
    case = hazards.chained_dots_case("own_operand_twice")
    module = layoutc.parse(run(ttgir(case, 90), ["warp-specialize"]), version=VERSION)
    return case, module, module.find(ttng.WarpGroupDotWait)


def test_a_buffer_that_two_dots_read_lasts_past_the_wait_between_them():
    case, module, waits = own_operand_twice()
    assert waits[0].operands[1] is waits[-1].operands[1]
    simulate(finish(case, 90, str(module)), case.problem())


def test_the_simulator_follows_no_buffer_through_a_wait():
    case, module, (wait, *_) = own_operand_twice()
    buffer = wait.operands[1]
    buffer.replace_uses(wait.results[1], in_text_order(buffer.uses)[2:])
    with pytest.raises(layoutc.SimulationError, match="is used after it was freed"):
        simulate(str(module), case.problem())


def test_the_simulator_frees_a_buffer_that_no_wait_keeps_for_its_dot():
    case, module, (*_, wait) = own_operand_twice()
    total = wait.operands[0]
    shorter = Builder.before(wait).add(ttng.WarpGroupDotWait, total.type, values=[total], pending=0)
    wait.replace_with(shorter.results[0], wait.operands[1])
    simulate(str(module), case.problem())
    Builder.before(shorter).add(builtin.Barrier)
    with pytest.raises(layoutc.SimulationError, match="is freed while in use"):
        simulate(str(module), case.problem())
