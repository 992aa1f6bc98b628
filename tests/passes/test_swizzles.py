"""`optimize-swizzles` on buffers with views, against NumPy and the code that Triton makes of them."""

import re
from collections import Counter

import numpy as np
import pytest
import triton
import triton.language as tl

import layoutc
from examples.kernels.pointers import matmul
from layoutc.analysis.shared_copies import copies_of
from tests.cases.launches import VERSION, Launch
from tests.cases.swizzled import drawn, swizzled
from tests.cli.commands import ROOT

_COPY = re.compile(r"(?:ld|st)\.shared\S*?(?:\.v(\d))?\.[bfsu](\d+)\s|matrix\S*\.x(\d)(\.trans)?")


def _accesses(text):
    module = layoutc.parse(text, version=VERSION)
    return [copy for op in module.walk() for copy in copies_of(op, module.version)]


def _instructions(ptx):
    """How many there are of each kind and width in bytes."""
    found = Counter()
    for count, bits, matrices, turned in _COPY.findall(ptx):
        kind = "transposed matrix" if turned else "matrix" if matrices else "vector"
        found[kind, 4 * int(matrices) if matrices else int(count or 1) * int(bits) // 8] += 1
    return found


@pytest.mark.parametrize("seed", range(15))
def test_the_results_stay_and_the_conflicts_go(seed):
    launch, expected = drawn(seed)
    text = swizzled(launch)
    launch.simulate(text)
    np.testing.assert_array_equal(launch.arrays()[1], expected)
    before, after = ([c.access() for c in _accesses(each)] for each in (launch.ttgir(), text))
    assert sum(a.passes for a in after) <= sum(a.passes for a in before)
    is_async = launch.arguments[-1]
    assert is_async or all(access.ways == 1 for access in after)
    assert layoutc.optimize(text, "optimize-swizzles", version=VERSION) == text


@pytest.mark.parametrize("seed", range(5))
def test_triton_emits_the_instructions_that_were_priced(seed):
    text = swizzled(drawn(seed)[0])
    found = _instructions(layoutc.compile(text, "ptx", pipeline=""))
    copies = (copy for copy in _accesses(text) if not copy.copy.in_order)
    assert set(found) == {(a.instruction, a.vector_bytes) for a in (c.access() for c in copies)}


def test_what_the_loader_passes_on_through_its_registers_has_no_conflicts():
    text = (ROOT / "lit_tests/make-channels/hopper.mlir").read_text()
    module = layoutc.parse(layoutc.optimize(text, "warp-specialize"))
    copies = [
        copy for op in module.walk() for copy in copies_of(op, module.version, will_fold=True)
    ]
    assert {copy.is_store for copy in copies} == {True, False}
    assert all(copy.access().ways == 1 for copy in copies)


@triton.jit
def square_product(a, b, c, N: tl.constexpr):
    matmul(a, b, c, N, N, N, 64, 64, 32)


def test_a_row_major_tf32_operand_is_turned_without_conflicts():
    a, b = np.random.default_rng(0).integers(-3, 4, (2, 128, 128)).astype(np.float32)
    launch = Launch(square_product, [a, b, np.zeros_like(a), 128], grid=(2, 2))
    assert max(copy.access().ways for copy in _accesses(launch.ttgir())) > 2
    with layoutc.jit_hook(loops="auto"):
        text = launch.compile().asm["ttgir"]
    assert "ttg.warp_specialize" in text
    assert all(copy.access().ways == 1 for copy in _accesses(text) if not copy.copy.in_order)
    launch.simulate(text)
    np.testing.assert_array_equal(launch.arrays()[2], a @ b)
