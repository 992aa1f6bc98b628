"""Running reductions and the weights of softmax, judged by NumPy and by Triton's finished IR."""

from functools import cache

import numpy as np
import pytest

import layoutc
from layoutc.analysis.sum_orders import order_of
from layoutc.bridge.toolchain import installed_version
from layoutc.dialects import math, scf, tt, ttg, ttng
from tests.cases.model import assemble, finish, simulate, ttgir
from tests.cases.totals import TOTAL_AS_FACTOR, TOTALS, WEIGHTS

LEFT_ALONE = "read_twice", "other_op", "gated_signs", "products"


@cache
def specialized(case, options=""):
    pipeline = f"warp-specialize{{{options}}}"
    return layoutc.optimize(ttgir(case, 90), pipeline, version=str(installed_version()))


def ops_of_trips(text, kind):
    loops = [op for op in layoutc.parse(text).find(scf.For) if op.find(ttng.WarpGroupDot)]
    assert loops and "ttg.warp_specialize(" in text
    return [op for loop in loops for op in loop.find(kind)]


def threads_meet(text):
    return any(any(order_of(op, installed_version())[1:]) for op in ops_of_trips(text, tt.Reduce))


@pytest.mark.parametrize("name", TOTALS)
def test_a_total_is_right_after_any_number_of_trips(name):
    case = TOTALS[name]
    finished = finish(case, 90, specialized(case))
    assert threads_meet(finished) == name.startswith(LEFT_ALONE)
    for trips in 0, 1, 5:
        problem = case.problem(trips=trips)
        simulate(finished, problem)
        np.testing.assert_array_equal(problem.arguments["out"], problem.expected["out"])


@pytest.mark.parametrize(
    "name", ["operand_columns-8", "columns-8", "gated_rows-8", "gated_columns-4"]
)
def test_no_part_goes_to_another_thread_in_the_loop(name):
    case = TOTALS[name]
    finished, version = finish(case, 90, specialized(case)), installed_version()
    for op in ops_of_trips(finished, ttg.ConvertLayout):
        before, after = (value.type.layout(version) for value in (op.source, op.result))
        is_gate = len(op.source.type.shape) == 1
        assert is_gate or (before["lane"], before["warp"]) == (after["lane"], after["warp"])
    assemble(case, 90, finished)


def test_one_loops_total_may_be_the_factor_of_the_next():
    finished = finish(TOTAL_AS_FACTOR, 90, specialized(TOTAL_AS_FACTOR))
    assert finished.count("ttg.warp_specialize(") == 1 and not threads_meet(finished)
    simulate(finished, TOTAL_AS_FACTOR.problem())


@pytest.mark.parametrize("name", ["rows-4", "gated_rows-4", "peaks-4", "counts-4"])
def test_exact_floats_defer_only_what_does_not_round(name):
    assert threads_meet(specialized(TOTALS[name], "exact-floats=true")) == ("rows" in name)


@pytest.mark.parametrize("name", WEIGHTS)
def test_only_weights_whose_largest_is_one_are_flushed(name):
    case = WEIGHTS[name]
    assert bool(ops_of_trips(specialized(case), math.Exp2)) == (name in ("guarded", "scaled"))
    assert not ops_of_trips(specialized(case, "exact-floats=true"), math.Exp2)
    simulate(specialized(case), problem := case.problem())
    np.testing.assert_allclose(problem.arguments["out"], problem.expected["out"], 2e-4, 2.0**-126)
