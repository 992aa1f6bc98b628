"""Buffers that `optimize-swizzles` has laid out anew, on the chip."""

import numpy as np
import pytest
import triton

import layoutc
from tests.cases.swizzled import drawn, swizzled

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("seed", range(60))
def test_each_view_still_gives_its_elements(seed, tmp_path):
    import torch

    launch, expected = drawn(seed)
    (file := tmp_path / "relay.ttgir").write_text(swizzled(launch))
    x, y = (torch.from_numpy(array).cuda() for array in launch.arrays())
    triton.compile(str(file))[1, 1, 1](x, y, launch.arguments[2])
    np.testing.assert_array_equal(y.cpu().numpy(), expected)


def test_the_hook_changes_no_bit_of_a_product():
    import torch

    from benchmarks.swizzles.products import Product

    product = Product("float32", "nt", (64, 64, 32), precision="ieee")
    plain, expected = product.launch(256)
    with layoutc.jit_hook(loops="auto"):
        ours, result = product.launch(256)
    assert ours.asm["ttgir"] != plain.asm["ttgir"]
    assert torch.equal(result, expected)
