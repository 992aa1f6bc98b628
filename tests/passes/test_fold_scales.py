"""Chains of factors, judged by NumPy, and by the simulator's bits for the kernel as it was."""

from functools import cache

import numpy as np
import pytest
import triton
import triton.language as tl

import layoutc
from layoutc.bridge.routes import Route
from layoutc.bridge.toolchain import installed_version
from layoutc.bridge.tuning.plans import SPECIALIZING, route_of
from layoutc.dialects import arith, scf, tt, ttg, ttng
from layoutc.errors import UsageError
from layoutc.records.settings import Settings
from tests.cases.factors import CASES
from tests.cases.model import (
    Case,
    Problem,
    Tiled,
    assemble,
    blank,
    finish,
    normal,
    simulate,
    ttgir,
    wide,
)


@cache
def specialized(name, options=""):
    pipeline = f"pointers-to-descriptors{{stores=false}},warp-specialize{{{options}}}"
    return layoutc.optimize(ttgir(CASES[name], 90), pipeline, version=str(installed_version()))


@cache
def finished(name):
    return finish(CASES[name], 90, specialized(name))


def consumer_loop(text):
    return next(op for op in layoutc.parse(text).find(scf.For) if op.find(ttng.WarpGroupDot))


def result_of(text, name, **sizes):
    problem = CASES[name].problem(**sizes)
    simulate(text, problem)
    return problem.arguments["c"]


@pytest.mark.parametrize("name", CASES)
def test_a_trip_multiplies_the_tile_once_for_each_axis_along_which_factors_differ(name):
    loop = consumer_loop(finished(name))
    tile = loop.find(ttng.WarpGroupDot)[0].result.type
    products = [op for op in loop.body if isinstance(op, arith.MulF) and op.result.type is tile]
    assert len(products) == (2 if name == "twice" else 1)
    assert not loop.find(tt.Load) and not loop.find(ttg.ConvertLayout)
    assert len(loop.find(ttng.WaitBarrier)) == 1
    result_of(finished(name), name)
    assemble(CASES[name], 90, finished(name))


@pytest.mark.parametrize("name", ["wrapped", "grouped", "outer"])
def test_only_the_rare_arm_reads_a_scale_for_each_column(name):
    reads = consumer_loop(finished(name)).find(ttg.LocalLoad)
    rare = [read.result.type.size for read in reads if isinstance(read.parent, scf.If)]
    assert rare == [128] and len(reads) == 3


@pytest.mark.parametrize("name", ["wrapped", "grouped", "outer"])
def test_the_loader_copies_those_scales_only_for_that_arm(name):
    def without_that_copy(columns):
        module = layoutc.parse(specialized(name))
        arms = [op for op in module.find(scf.If) if op.find(ttg.AsyncCopy) and not op.find(scf.For)]
        assert len(arms) == 1
        arms[0].erase()
        return result_of(str(module), name, n=columns)

    without_that_copy(256)
    with pytest.raises(layoutc.SimulationError, match="never written"):
        without_that_copy(208)


@pytest.mark.parametrize("name", ["wrapped", "grouped", "outer"])
def test_a_tile_within_one_group_does_without_the_rare_arm(name):
    module = layoutc.parse(specialized(name))
    for branch in (op for op in module.find(scf.If) if op.find(arith.MulF)):
        branch.otherwise().terminator.set_operands(branch.then.terminator.operands)
    result_of(str(module), name, n=256)
    with pytest.raises(AssertionError, match="Not equal"):
        result_of(str(module), name, n=208)


@pytest.mark.parametrize("group", [1, 127, 192, 255, 256])
@pytest.mark.parametrize("name", ["grouped", "outer"])
def test_groups_may_end_anywhere_in_a_tile(name, group):
    """Triton's own steps would rely on 16 dividing the group."""
    result_of(specialized(name).replace(" {tt.divisibility = 16 : i32}", ""), name, group=group)


@pytest.mark.parametrize("name", ["wrapped", "loaded"])
def test_exact_floats_keep_every_bit(name):
    plain = result_of(ttgir(CASES[name], 90), name)
    assert np.array_equal(result_of(specialized(name, "exact-floats=true"), name), plain)
    folded = result_of(specialized(name), name)
    assert not np.array_equal(folded, plain)
    np.testing.assert_allclose(folded, plain, 0, 2**-21 * np.abs(plain).max())


@pytest.mark.parametrize(
    "settings", [Settings(exact_floats=True), Settings("warp-specialize{exact-floats=true}")]
)
def test_a_tuner_keeps_floats_exact(settings):
    hooks = Route.create(settings.passes(), settings.loops, None)
    for plan in SPECIALIZING:
        (planner,) = (p for p in route_of(plan, hooks).passes if p.name == "warp-specialize")
        assert planner.exact_floats
    with pytest.raises(UsageError, match="cannot be exact"):
        settings.tuning(True, ())


@triton.jit
def column_sums(a, b, c, K, WS: tl.constexpr):
    acc = tl.zeros((128, 256), tl.float32)
    for k in tl.range(0, K, 64, warp_specialize=WS):
        acc = tl.dot(a.load([0, k]), b.load([0, k]).T, acc)
    tl.store(c + tl.arange(0, 256), tl.sum(acc, 0))


def summed(rng):
    a, b = normal(rng, (128, 128)), normal(rng, (256, 128))
    arguments = {"a": Tiled(a, (128, 64)), "b": Tiled(b, (256, 64)), "c": blank(256, np.float32)}
    return Problem((1,), arguments | {"K": 128}, {"c": (wide(a) @ wide(b).T).sum(0)})


@pytest.mark.parametrize(("is_exact", "warps"), [("false", 8), ("true", 4)])
def test_exact_floats_keep_the_warps_over_which_a_sum_runs(is_exact, warps):
    case, remarks = Case(column_sums, summed, {}), []
    pipeline, version = f"warp-specialize{{exact-floats={is_exact}}}", str(installed_version())
    ours = layoutc.optimize(ttgir(case, 90), pipeline, version=version, on_remark=remarks.append)
    assert f'"ttg.num-warps" = {warps} ' in ours
    assert any("in another order" in remark.message for remark in remarks) == (warps == 4)
    simulate(ours, case.problem())


@triton.jit
def scaled_at_times(a, b, c, scales, flags, K, HOW: tl.constexpr, WS: tl.constexpr):
    rows, acc = tl.arange(0, 128), tl.zeros((128, 128), tl.float32)
    for k in tl.range(0, K, 64, warp_specialize=WS):
        acc = tl.dot(a.load([0, k]), b.load([0, k]).T, acc)
        scale = tl.load(scales + k * 2 + rows)
        tl.store(flags, 1)
        if HOW == "counted":
            is_scaled = k % 128 == 64
        elif HOW == "loaded":
            is_scaled = tl.load(flags + 1 + k // 64) != 0
        elif k > 0:
            tl.store(flags, 2)
            is_scaled = k % 128 == 64
        else:
            is_scaled = K < 0
        if is_scaled:
            acc *= scale[None, :]
    tl.store(c + rows[:, None] * 128 + rows, acc)


@pytest.mark.parametrize("how", ["counted", "loaded", "from_a_branch"])
def test_the_loader_foresees_an_arm_only_by_arithmetic(how):
    def build(rng, **_):
        a, b, scales = *normal(rng, (2, 128, 256)), normal(rng, (4, 128), np.float32)
        acc = 0
        for trip, (x, y) in enumerate(zip(*(np.split(wide(m), 4, 1) for m in (a, b)), strict=True)):
            acc = (acc + x @ y.T) * (scales[trip] if trip % 2 else 1)
        arguments = {"a": Tiled(a, (128, 64)), "b": Tiled(b, (128, 64))}
        arguments |= {"c": blank((128, 128), np.float32), "scales": scales}
        flags, last = np.array([0, 0, 1, 0, 1], np.int32), 2 if how == "from_a_branch" else 1
        expected = {"c": acc, "flags": np.array([last, *flags[1:]])}
        return Problem((1,), arguments | {"flags": flags, "K": 256}, expected)

    case = Case(scaled_at_times, build, {"HOW": how}, 8)
    text = layoutc.optimize(ttgir(case, 90), "warp-specialize", version=str(installed_version()))
    (copy,) = layoutc.parse(text).find(ttg.AsyncCopy)
    assert isinstance(copy.parent, scf.If) == (how == "counted")
    simulate(finish(case, 90, text), case.problem())
