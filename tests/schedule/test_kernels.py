"""Whole kernels through the scheduling passes, against NumPy, and on to a cubin."""

import numpy as np
import pytest

import layoutc
from layoutc.bridge.toolchain import installed_version
from layoutc.dialects import tt
from tests.cases.model import simulate, ttir
from tests.cases.scheduled import SCHEDULINGS, SPECIALIZED, Scheduling

VERSION = str(installed_version())


def rewrite(scheduling):
    remarks = []
    text = ttir(scheduling.case, 90)
    text = layoutc.optimize(text, scheduling.pipeline, version=VERSION, on_remark=remarks.append)
    applied = [remark.message for remark in remarks if remark.kind == "applied"]
    assert scheduling.said in "\n".join(applied), remarks
    return text


@pytest.mark.parametrize("scheduling", SCHEDULINGS, ids=str)
def test_the_result_is_numpys_and_compiles(scheduling):
    text = rewrite(scheduling)
    simulate(text, scheduling.problem())
    options = {"target": "sm_90", "pipeline": "", "num_warps": scheduling.case.num_warps}
    for function in layoutc.parse(text).find(tt.Func):
        cubin = layoutc.compile(text, function=function.function_name, **options)
        assert cubin.startswith(b"\x7fELF")


@pytest.mark.parametrize("target", ["sm_90", "sm_100"])
@pytest.mark.parametrize("scheduling", SPECIALIZED, ids=str)
def test_a_streamed_matmul_is_specialized_and_right(scheduling, target):
    case, remarks = scheduling.case, []
    options = {"target": target, "pipeline": scheduling.pipeline, "num_warps": case.num_warps}
    finished = layoutc.compile(ttir(case, 90), "ttgir", on_remark=remarks.append, **options)
    assert [
        str(remark)
        for remark in remarks
        if remark.pass_name == "warp-specialize" and remark.kind == "declined"
    ] == []
    assert finished.count("ttg.warp_specialize(") == 1
    for seed in range(2):
        simulate(finished, scheduling.problem(), seed)
    cubin = layoutc.compile(ttir(case, 90), function=case.kernel.__name__, on_remark=id, **options)
    assert cubin.startswith(b"\x7fELF")


@pytest.mark.parametrize(
    ("m", "n", "k"),
    [
        (16, 16, 0),
        (16, 16, 16),
        (16, 16, 4000),
        (128, 640, 592),
        (128, 1008, 592),
        (272, 464, 592),
        (400, 464, 1200),
    ],
)
def test_bounded_stream_k_serves_every_shape(m, n, k):
    scheduling = Scheduling("matmul_dynamic", "stream-k{sms=5 dynamic=bounded}", "streamed")
    simulate(rewrite(scheduling), scheduling.case.problem(m=m, n=n, k=k))


@pytest.mark.parametrize("n", [0, 16, 256, 4096, 4112])
def test_a_forced_split_serves_every_length(n):
    scheduling = Scheduling("row_sum", "split-reduction{splits=5}", "split 5 ways")
    simulate(rewrite(scheduling), scheduling.case.problem(n=n))


def test_a_split_sum_repeats_bit_for_bit_and_is_no_less_accurate():
    scheduling = Scheduling("broadcast_sum_dynamic", "split-reduction{splits=64}", "split 64")

    def result(text, data_seed, seed=0):
        problem = scheduling.case.problem(data_seed, n=1 << 20)
        simulate(text, problem, seed)
        return problem.arguments["out"], np.abs(problem.arguments["out"] - problem.expected["out"])

    whole, split = ttir(scheduling.case, 90), rewrite(scheduling)
    assert result(split, 0)[0].tobytes() == result(split, 0, seed=1)[0].tobytes()
    errors = [sum(result(text, seed)[1].sum() for seed in range(3)) for text in (split, whole)]
    assert errors[0] <= errors[1]
