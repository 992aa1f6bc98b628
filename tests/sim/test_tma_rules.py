"""What TMA refuses, and what it takes. tests/gpu runs the same launches."""

import re

import numpy as np
import pytest
import triton
import triton.language as tl
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia.blackwell import mbarrier, tma

import layoutc
from tests.cases import clusters
from tests.cases.launches import VERSION, Described, Launch, fault_of
from tests.cases.tma import ALLOWED, LOAD, TRAPS, WRONG_RESULTS, as_meant, on_host

REFUSED = {
    **TRAPS,
    **WRONG_RESULTS,
    "driver_minds_an_empty_tensor": (lambda: on_host(5, rows=0), "'tensor': TMA needs every"),
    "driver_minds_every_stride": (lambda: on_host(LOAD, rows=1, stride=66), "16 bytes, not 264"),
    "huge_extent": (lambda: on_host(LOAD, rows=2**31 + 1), r"from 1 to 2\^31"),
}


def assert_refused(launch, pattern, text=None):
    error = fault_of(launch, text)
    assert error.kind == "invalid"
    assert re.search(pattern, str(error)), error


@pytest.mark.parametrize("name", ALLOWED)
def test_allowed(name):
    launch = ALLOWED[name]()
    expected = as_meant(launch)
    launch.simulate()
    np.testing.assert_equal(launch.arrays(), expected)


@pytest.mark.parametrize("name", REFUSED)
def test_refused(name):
    build, pattern = REFUSED[name]
    assert_refused(build(), pattern)


def test_a_plain_array_may_be_empty_until_it_is_read():
    text, arrays = on_host(LOAD).ttgir(), [np.zeros((n, 32), np.float32) for n in (0, 8)]
    assert layoutc.simulate(text, 1, *arrays, 0, 0, 5, version=VERSION).programs == 1
    with pytest.raises(layoutc.SimulationError, match="every extent"):
        layoutc.simulate(text, 1, *arrays, 0, 0, LOAD, version=VERSION)


@pytest.mark.parametrize(
    ("fields", "pattern"),
    [
        ({"pixel_box_lower_corner": [0, -1]}, "start inside its box"),
        ({"pixel_box_upper_corner": [-10, 0]}, "at least one pixel"),
        ({"pixel_box_upper_corner": [128, 0]}, "from -128 to 127"),
        ({"element_strides": [1, 9, 1, 1]}, "strides up to 8"),
    ],
)
def test_im2col(fields, pattern):
    launch, _ = clusters.ON_HOPPER["im2col_2d"]()
    vars(launch.arguments[0]).update(fields)
    assert_refused(launch, pattern)


def test_im2col_offsets_are_not_negative():
    assert_refused(clusters.im2col([9, 8], 1, 1, (0, -1))[0], "offsets from 0 to 255")


def test_each_block_of_a_cluster_must_start_inside_the_im2col_box():
    launch, _ = clusters.im2col([9, 8], 1, 1, (1, 0), cluster=(clusters.ROWS,))
    assert_refused(launch, r"not at pixel \[-1, 31\]")


@gluon.jit
def copy_nibbles(source, target, column):
    tile = gl.allocate_shared_memory(gl.uint8, [8, 64], source.layout)
    full = mbarrier.allocate_mbarrier()
    mbarrier.init(full, count=1)
    mbarrier.expect(full, 512)
    tma.async_load(source, [0, column], full, tile)
    mbarrier.wait(full, 0)
    layout: gl.constexpr = clusters.spread(())
    gl.store(target + clusters.places(8, 64, layout), tile.load(layout))


def nibbles(column=64, **fields):
    layout = gl.NVMMASharedLayout(128, 8, 2, fp4_padded=True)
    source = Described(clusters.numbered(8, 192, dtype=np.uint8), [8, 64], layout, **fields)
    return Launch(copy_nibbles, [source, np.zeros((8, 64), np.uint8), column], chip=100)


def test_a_padded_4_bit_load():
    launch = nibbles()
    launch.simulate()
    source, target = launch.arrays()
    assert (target == source[:, 64:128]).all()


@pytest.mark.parametrize(
    ("fields", "pattern"),
    [
        ({"column": 32}, "multiple of 64 bytes, not at column 32"),
        ({"shape": [8, 160]}, "multiple of 64 bytes, not 160"),
        ({"strides": [144, 1]}, "multiples of 32 bytes"),
        ({"padding": "nan"}, "to pad with NaN"),
    ],
)
def test_the_rules_of_padded_4_bit_copies(fields, pattern):
    assert_refused(nibbles(**fields), pattern)


def test_padded_4_bit_elements_cannot_be_stored():
    """Triton 3.9 does not compile such a store, so it is put in after the load."""
    launch = nibbles()
    load = r"ttng.async_tma_copy_global_to_local (%\w+\[.*\] %tile), .* : (!tt.tensordesc<.*?>), .* -> (.*)"
    store = r"\g<0>\nttng.wait_barrier %bar, %c0_i32 : BAR\nttng.async_tma_copy_local_to_global \1 : \2, \3"
    text = launch.ttgir()
    store = store.replace("BAR", re.search(r"!ttg.memdesc<1xi64.*?>", text)[0])
    assert_refused(launch, "not to be padded", re.sub(load, store, text))


@triton.jit
def combine(target, source):
    target.atomic_add([0, 0], tl.load(source + tl.arange(0, 32)).reshape(1, 32))


@pytest.mark.parametrize(
    ("kind", "dtype", "old", "new", "expected"),
    [
        ("inc", np.uint32, [0, 4, 5, 2**31], [5] * 4, [1, 5, 0, 0]),
        ("dec", np.uint32, [0, 1, 5, 2**31], [5] * 4, [5, 0, 4, 5]),
        ("min", np.float16, [np.nan, 1, 0, 3], [2, np.nan, -0.0, 4], [2, 1, -0.0, 3]),
        ("max", np.float16, [np.nan, 1, -0.0, 3], [2, np.nan, 0, 4], [2, 1, 0, 4]),
    ],
)
def test_reductions(kind, dtype, old, new, expected):
    old, new, expected = (np.array([row * 8], dtype) for row in (old, new, expected))
    launch = Launch(combine, [Described(old, [1, 32]), new])
    launch.simulate(launch.ttgir().replace("async_tma_reduce add", f"async_tma_reduce {kind}"))
    assert old.tobytes() == expected.tobytes()
