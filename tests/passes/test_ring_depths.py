"""No ring is shallower than stock Triton's, and the kernel still fits."""

import pytest

import layoutc
from benchmarks.ring_depths.depths import depths_in
from layoutc.bridge.compat import installed_version
from tests.cases.crowded import CASES
from tests.cases.model import finish, simulate, ttgir, ttir


def specialize(case):
    pipeline = f"warp-specialize{{num-stages={case.num_stages}}}"
    text = layoutc.optimize(
        ttgir(case, 100), pipeline, version=str(installed_version()), on_remark=id
    )
    assert "ttg.warp_specialize(" in text
    return finish(case, 100, text)


def excess(case, finished):
    toolchain, metadata = case.toolchain(100), {"num_warps": case.num_warps}
    toolchain.assemble(finished, metadata, "llir")
    return toolchain.excess(metadata)


@pytest.mark.parametrize("name", ["halves", "quarters", "halves_by_pointer", "transposed_halves"])
def test_an_epilogue_takes_no_slot_that_stock_triton_keeps(name):
    case, toolchain = CASES[name], CASES[name].toolchain(100)
    stock = toolchain.stock(toolchain.parse(ttir(case, 100)), {}).str()
    finished = specialize(case)
    assert min(depths_in(stock).loads) == case.num_stages
    assert not depths_in(finished).is_shallower_than(depths_in(stock))
    assert excess(case, finished) is None
    simulate(finished, case.problem())


@pytest.mark.parametrize("name", ["running_sum", "with_copy"])
def test_scratch_and_a_stored_tiles_buffer_leave_the_rings_all_their_slots(name):
    """Stock Triton crashes on the first, and cannot launch the second."""
    case = CASES[name]
    finished = specialize(case)
    assert depths_in(finished).loads == (case.num_stages, case.num_stages)
    assert excess(case, finished) is None


def test_an_epilogues_load_gives_way_to_the_operands():
    case, toolchain = CASES["residual"], CASES["residual"].toolchain(100)
    stock = toolchain.stock(toolchain.parse(ttir(case, 100)), {}).str()
    finished, operands = specialize(case), f"memdesc<{case.num_stages}x128x64xf16"
    assert operands in stock and operands in finished
    assert excess(case, finished) is None
    simulate(finished, case.problem())
