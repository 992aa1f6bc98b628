"""Buffers that `optimize-swizzles` has laid out anew, on the chip."""

import numpy as np
import pytest
import triton
import triton.language as tl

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


@triton.jit
def product_and_row_sums(a, b, out, K, M: tl.constexpr, N: tl.constexpr, BK: tl.constexpr):
    """Unaligned rows, so that three layouts meet in the buffer of `x`."""
    rows, columns, ks = tl.arange(0, M)[:, None], tl.arange(0, N), tl.arange(0, BK)
    total = tl.zeros((M, N), tl.float32)
    for k in range(0, K, BK):
        x, y = tl.load(a + rows * 97 + k + ks), tl.load(b + (k + ks[:, None]) * N + columns)
        total = tl.dot(x, y, total, input_precision="ieee") + tl.sum(x, 1)[:, None]
    tl.store(out + rows * N + columns, total)


@pytest.mark.parametrize("tile", [(128, 16, 32), (64, 32, 32), (128, 32, 16), (32, 64, 32)])
def test_a_buffer_with_two_readers(tile):
    import torch

    rows, columns, _ = tile
    a, b = (torch.randint(-3, 4, shape).float() for shape in ((rows, 97), (96, columns)))
    out = torch.empty(rows, columns, device="cuda")
    with layoutc.jit_hook("optimize-swizzles"):
        product_and_row_sums[(1,)](a.cuda(), b.cuda(), out, 96, *tile)
    assert torch.equal(out.cpu(), a[:, :96] @ b + a[:, :96].sum(1, keepdim=True))
