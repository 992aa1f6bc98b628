"""The scheduling passes against plain Triton, where threads, fusion or odd numbers could tell."""

import numpy as np
import pytest

import layoutc
from tests.cases import extreme, ordered
from tests.schedule import test_extremes as extremes
from tests.schedule import test_fusion as fusion
from tests.schedule import test_order as order

pytestmark = pytest.mark.gpu


def run(kernel, programs, arrays, *sizes, **constants):
    """Returns `out`, the second array. An array that is given twice is one on the GPU too."""
    import torch

    tensors = {id(array): torch.from_numpy(array).cuda() for array in arrays}
    kernel[programs,](*(tensors[id(array)] for array in arrays), *sizes, **constants)
    return tensors[id(arrays[1])].cpu().numpy()


def scheduled(kernel, pipeline):
    def require_applied(remark):
        assert remark.kind == "applied", remark

    return layoutc.schedule(kernel, pipeline, on_remark=require_applied)


@pytest.mark.parametrize(
    ("name", "pipeline"),
    [(name, pipeline) for name, pipeline, _ in order.ENDINGS] + [("tile_stored_once", order.STAGE)],
)
def test_one_array_under_two_names_is_accessed_in_order(name, pipeline):
    kernel, (x, out) = getattr(ordered, name), order.memory()
    expected, ours = order.in_place(order.ttir(name)), scheduled(kernel, pipeline)
    for _ in range(20):
        np.testing.assert_array_equal(run(ours, 2, [x, out, out], order.N), expected)
    np.testing.assert_array_equal(run(kernel, 2, [x, out, out], order.N), expected)


@pytest.mark.parametrize(("name", "pipeline"), [rewrite[:2] for rewrite in fusion.REWRITES])
def test_products_round_as_in_plain_triton(name, pipeline):
    """`x` holds whole numbers, whose sums do not round, and `again` the factors, which do."""
    kernel, (x, out) = getattr(ordered, name), order.memory()
    arrays = [x * 37, out, np.random.default_rng(1).standard_normal(128).astype(np.float32)]
    got, expected = (run(k, 1, arrays, order.N) for k in (scheduled(kernel, pipeline), kernel))
    np.testing.assert_array_equal(got, expected)


@pytest.mark.parametrize("pipeline", [extremes.PERSISTENT, extremes.SPLIT])
@pytest.mark.parametrize(
    ("kind", "style"),
    [
        ("sum", "lanes"),
        ("difference", "masked"),
        ("product", "apart"),
        ("max", "lanes"),
        ("min", "inner"),
        ("nan_max", "masked"),
        ("chosen_min", "lanes"),
    ],
)
def test_a_row_of_one_odd_number_reduces_as_in_plain_triton(kind, style, pipeline):
    ours = scheduled(extreme.reduction, f"bind-args{{N={extremes.LENGTH}}},{pipeline}")
    for start in extremes.NUMBERS:
        for number in extremes.NUMBERS:
            arrays = [np.float32([start] + [number] * extremes.LENGTH), np.zeros(8, np.float32)]
            got, expected = (
                run(kernel, 1, arrays, extremes.LENGTH, START=None, STYLE=style, KIND=kind)
                for kernel in (ours, extreme.reduction)
            )
            extremes.assert_same(got, expected, extremes.keeps_signs(kind, style))


@pytest.mark.parametrize("kind", ["max", "min"])
def test_a_streamed_tile_of_nans_stays_one(kind):
    arrays = [np.full(1 + 256 * 20, np.nan, np.float32), np.zeros(256, np.float32)]
    for kernel in scheduled(extreme.peaks_of_products, extremes.STREAM), extreme.peaks_of_products:
        assert np.isnan(run(kernel, 1, arrays, 16 * 20, START=None, KIND=kind)).all()
