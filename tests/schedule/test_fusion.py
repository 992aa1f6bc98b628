"""A rewritten kernel's machine code fuses a product with a sum only where plain Triton's does."""

import numpy as np
import pytest
from triton.tools.disasm import get_sass

import layoutc
from tests.schedule.test_order import PERSISTENT, SPLIT, N, applied, functions, in_place, ttir

BIND = f"bind-args{{N={N}}}"
REWRITES = [
    ("scaled_under_a_flag", BIND, 0),
    ("scaled_under_a_mask", BIND, 0),
    ("halves_under_a_mask", BIND, 0),
    ("fused_and_masked", BIND, 1),
    ("scaled_twice", BIND, 1),
    ("shifted_by_a_product", BIND, 1),
    ("centred", PERSISTENT, 0),
    ("masked_by_its_length", "persistent-reduction", 0),
    ("shares_a_product", SPLIT, 0),
]


def fusions(text):
    """Those of the last kernel, and whether it rounds any product on its own."""
    options = {"target": "sm_90", "pipeline": "", "function": functions(text)[-1].function_name}
    sass = get_sass(layoutc.compile(text, **options))
    return sass.count("FFMA"), "FMUL" in sass or "HMUL" in sass


@pytest.mark.parametrize(("name", "pipeline", "count"), REWRITES)
def test_no_fusion_is_made_or_lost(name, pipeline, count):
    text = applied(ttir(name), pipeline)
    ours = fusions(text)
    assert ours == fusions(ttir(name)) and ours[0] == count
    np.testing.assert_array_equal(in_place(text, 1), in_place(ttir(name), 1))
