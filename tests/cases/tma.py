"""Single copies at the edges of what TMA can do, with what a Hopper does about each."""

import numpy as np
import triton
import triton.language as tl

from tests.cases.clusters import numbered
from tests.cases.launches import Described, Launch

LOAD, STORE, ADD = 0, 2, 3


@triton.jit
def move(tensor, block, row, column, action):
    at = block + tl.arange(0, 256).reshape(8, 32)
    if action == 0:
        tl.store(at, tensor.load([row, column]))
    elif action == 2:
        tensor.store([row, column], tl.load(at))
    elif action == 3:
        tensor.atomic_add([row, column], tl.load(at))


@triton.jit
def describe_and_move(base, block, row, column, action, first, rows, columns, stride):
    tensor = tl.make_tensor_descriptor(base + first, [rows, columns], [stride, 1], [8, 32])
    move(tensor, block, row, column, action)


def on_device(action, row=0, column=0, first=0, rows=16, columns=48, stride=64):
    arrays = [numbered(16, 64), -numbered(8, 32)]
    return Launch(describe_and_move, [*arrays, row, column, action, first, rows, columns, stride])


def on_host(action, row=0, column=0, rows=16, columns=48, stride=64, **options):
    tensor = Described(numbered(16, 64), [8, 32], None, [rows, columns], [stride, 1], **options)
    return Launch(move, [tensor, -numbered(8, 32), row, column, action])


ALLOWED = {
    "load_from_a_negative_corner": lambda: on_device(LOAD, -2, -4),
    "load_to_a_ragged_edge": lambda: on_device(LOAD, columns=30),
    "load_of_one_row_with_any_stride": lambda: on_device(LOAD, rows=1, stride=-66),
    "load_of_overlapping_rows": lambda: on_device(LOAD, stride=0),
    "load_that_pads_with_nan": lambda: on_host(LOAD, 12, 32, padding="nan"),
    "store_over_two_edges": lambda: on_device(STORE, 12, 32),
    "store_short_of_a_ragged_edge": lambda: on_host(STORE, columns=45),
    "store_beyond_a_ragged_edge": lambda: on_device(STORE, column=32, columns=30),
    "sum_below_a_ragged_edge": lambda: on_device(ADD, row=16, columns=30),
    "unused_empty_descriptor": lambda: on_device(5, rows=0, stride=66),
}
TRAPS = {
    "store_to_a_negative_row": (lambda: on_device(STORE, row=-8), "no negative index"),
    "sum_to_a_negative_column": (lambda: on_host(ADD, column=-4), "no negative index"),
    "unaligned_corner": (lambda: on_host(LOAD, column=1), "multiple of 16 bytes, not at column 1"),
    "unaligned_base": (lambda: on_device(LOAD, first=1), "multiples of 16 bytes"),
    "negative_stride": (lambda: on_device(LOAD, stride=-64), "not negative"),
    "no_rows": (lambda: on_device(LOAD, rows=0), r"from 1 to 2\^31, not \[0, 48\]"),
    "no_columns": (lambda: on_device(STORE, columns=0), r"from 1 to 2\^31"),
    "negative_extent": (lambda: on_device(LOAD, rows=-1), r"from 1 to 2\^31"),
}
WRONG_RESULTS = {
    "store_to_a_ragged_edge": (lambda: on_device(STORE, columns=30), "the 8 bytes after each row"),
    "sum_to_a_ragged_edge": (lambda: on_host(ADD, column=32, columns=45), "the 12 bytes after"),
    "unaligned_stride": (lambda: on_device(STORE, stride=66, rows=8), "16 bytes, not 264"),
}


def as_meant(launch):
    """The tensor and the block afterwards, if TMA had no rules."""
    tensor, block = (array.copy() for array in launch.arrays())
    source, _, row, column, action, *rest = launch.arguments
    _, rows, columns, stride = rest or (0, *source.shape, source.strides[0])
    if action == LOAD:
        block[:] = np.nan if getattr(source, "padding", "") == "nan" else 0
    for i, j in np.ndindex(8, 32):
        if 0 <= row + i < rows and 0 <= column + j < columns:
            at = (row + i) * stride + column + j
            if action == LOAD:
                block[i, j] = tensor.flat[at]
            elif action in (STORE, ADD):
                tensor.flat[at] = block[i, j] + tensor.flat[at] * (action == ADD)
    return tensor, block
