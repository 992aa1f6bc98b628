"""`optimize-swizzles` on buffers with views, against NumPy and the code that Triton makes of them."""

import re
from collections import Counter

import numpy as np
import pytest

import layoutc
from layoutc.analysis.shared_copies import copies_of
from tests.cases.launches import VERSION
from tests.cases.swizzled import drawn, swizzled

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
