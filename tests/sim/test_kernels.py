"""Kernels at every stage of Triton's own compilation give what NumPy does."""

import numpy as np
import pytest

import layoutc
from tests.cases import CASES, EVERY_TARGET, unscheduled
from tests.cases.model import simulate, ttgir, ttir

# Where one tile feeds both a dot and register code, Triton's pipeliner gives it a buffer too few,
# and refills the one that the asynchronous dot is still reading.
RACY_IN_TRITON = [("rmsnorm_gemm", 90), ("weight_bias_grad", 90)]


@pytest.mark.parametrize("name", CASES | unscheduled.CASES)
def test_ttir(name):
    case = (CASES | unscheduled.CASES)[name]
    simulate(ttir(case, 100), case.problem())


@pytest.mark.parametrize(("name", "chip"), EVERY_TARGET)
def test_ttgir_before_and_after_tritons_pipeliner(name, chip):
    case = CASES[name]
    toolchain = case.toolchain(chip)
    simulate(ttgir(case, chip), case.problem())
    plain = toolchain.unspecialized(toolchain.parse(ttir(case, chip)), {}).str()
    if (name, chip) in RACY_IN_TRITON:
        with pytest.raises(
            layoutc.SimulationError, match=r"race on buffer(.|\n)*the read is 'ttng.warp_group_dot'"
        ):
            simulate(plain, case.problem())
    else:
        simulate(plain, case.problem())


@pytest.mark.parametrize(
    "name", ["persistent_nested", "attention_causal", "scaled_mixed", "dequantize"]
)
def test_what_tritons_own_specializer_makes(name):
    case = CASES[name]
    toolchain = case.toolchain(100)
    stock = toolchain.backend.make_ttgir(
        toolchain.parse(ttir(case, 100)), {}, toolchain.options, 100
    ).str()
    assert "ttg.warp_specialize(" in stock
    simulate(stock, case.problem(), seed=1)


def test_a_seed_repeats_exactly_and_another_interleaves_otherwise():
    case = CASES["matmul_m64"]
    text = layoutc.optimize(ttgir(case, 100))

    def order(seed):
        problem = case.problem(m=64, n=128)
        return [
            e["name"]
            for e in layoutc.simulate(text, 1, *problem.values(), seed=seed, trace=True).events
        ]

    assert order(1) == order(1)
    assert len({tuple(order(seed)) for seed in range(4)}) > 1


def test_counters_show_the_round_trip_that_matching_by_name_costs():
    case = CASES["scaled_mxfp8"]
    by_map, by_name = (
        simulate(
            layoutc.optimize(ttgir(case, 100), f"warp-specialize{{match={match}}}"), case.problem()
        )
        for match in ("equivalent", "exact")
    )
    programs, trips, scale_bytes = 2, 7, 512 + 1024
    assert (by_map.programs, by_map.barrier_waits) == (programs, programs * (2 * trips + 1))
    assert by_map.shared_bytes_through_registers == 0
    assert by_name.shared_bytes_through_registers == programs * trips * scale_bytes * 2
    assert by_name.barrier_waits > by_map.barrier_waits


def test_an_array_may_be_a_strided_view():
    case = CASES["matmul_m64"]
    problem = case.problem()
    roomy = np.full((400, 512), 5, np.float16)
    problem.arguments["c"].array = roomy[: 2 * 200 : 2, 8:344][:200]
    problem.expected["c"] = problem.expected["c"][:200]
    simulate(ttir(case, 90), problem)
    assert (roomy[1::2] == 5).all() and (roomy[:, :8] == 5).all() and (roomy[:, 344:] == 5).all()
