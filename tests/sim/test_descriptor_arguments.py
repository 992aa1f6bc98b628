"""Descriptors that are given by their fields."""

from types import SimpleNamespace

import numpy as np
import pytest
import triton
import triton.language as tl
from triton.tools.ragged_tma import load_ragged, store_ragged

import layoutc
from layoutc.sim.arguments import Displaced
from tests.cases.launches import Described, Launch

NUMBERS = np.arange(16 * 32, dtype=np.float32).reshape(16, 32)


@triton.jit
def copy_batch(source, target, whole):
    tile = load_ragged(source, 4, 3, [0, 0])
    store_ragged(target, 9, 2, [0, 0], tile)
    tl.store(whole + tl.arange(0, 256), tile.reshape(256))


def ragged(array):
    shape, strides = [0x7FFF0000, 0x7FFF0000, 2**30, 32], [2**34 - 32, 32, 32, 1]
    return Described(array, [1, 1, 8, 32], shape=shape, strides=strides)


def test_a_ragged_descriptor_reaches_only_its_batch():
    target, whole = np.zeros_like(NUMBERS), np.ones((8, 32), np.float32)
    Launch(copy_batch, [ragged(NUMBERS), ragged(target), whole]).simulate()
    assert (whole == np.pad(NUMBERS[4:7], ((0, 5), (0, 0)))).all()
    assert (target == np.pad(NUMBERS[4:6], ((9, 5), (0, 0)))).all()


@triton.jit
def first_block(source, out):
    tl.store(out + tl.arange(0, 256), source.load([0, 0]).reshape(256))
    tl.store(out + 256, source.shape[0] * 100 + source.strides[0])


@pytest.fixture(scope="module")
def read():
    out = np.zeros(257, np.float32)
    text = Launch(first_block, [Described(NUMBERS, [8, 32]), out]).ttgir()

    def run(**given):
        defaults = {"base": NUMBERS, "shape": [16, 32], "strides": [32, 1]}
        layoutc.simulate(text, 1, SimpleNamespace(**defaults | given), out)
        return out[:256].reshape(8, 32), out[256]

    return run


def test_the_base_may_lie_inside_its_storage(read):
    block, extents = read(
        base=Displaced(NUMBERS.reshape(-1), -64), shape=[3, 16], strides=[64, 1], padding="nan"
    )
    expected = np.pad(NUMBERS[2:8:2, :16], ((0, 5), (0, 16)), constant_values=np.nan)
    np.testing.assert_array_equal(block, expected)
    assert extents == 364


def test_tf32_is_rounded_to_nearest_even(read):
    base = np.zeros_like(NUMBERS)
    base[0, :4] = 1 + 2**-11, 1 + 3 * 2**-11, 1 + 2**-11 + 2**-20, np.inf
    block, _ = read(base=base, round_f32_to_tf32=True)
    assert block[0, :4].tolist() == [1, 1 + 2**-9, 1 + 2**-10, np.inf]


def test_a_shape_beyond_the_storage_is_found_when_it_is_read(read):
    with pytest.raises(layoutc.SimulationError, match="out of bounds"):
        read(base=NUMBERS[:4])


@pytest.mark.parametrize(
    ("given", "phrase"),
    [
        ({"shape": [16]}, "2 dimensions, but its array has 1"),
        ({"strides": [32.5, 1]}, "must be integers"),
        ({"strides": [33, 1]}, "multiples of 16 bytes"),
        ({"base": Displaced(NUMBERS, 1)}, "multiples of 16 bytes"),
        ({"base": 7}, "takes a NumPy array"),
        ({"padding": "ones"}, "'zero' or 'nan'"),
    ],
)
def test_bad_fields(read, given, phrase):
    with pytest.raises(layoutc.Error, match=phrase):
        read(**given)
