"""A load that is read as a tile, against the addresses and the mask that NumPy computes."""

from math import prod

import numpy as np
import pytest

import layoutc
from layoutc.analysis.affine.alignment import Alignment
from layoutc.analysis.affine.polynomials import Polynomials
from layoutc.analysis.affine.tiles import tile_of, why_not_by_tma
from layoutc.dialects import tt

KERNEL = """
!t = tensor<4x8xi32>
!p = tensor<4x8x!tt.ptr<f16>>
tt.func @f(%base: !tt.ptr<f16> {tt.divisibility = 16 : i32}, %first: i32, %m: i32, %n: i32 HINT) {
  %four = tt.make_range {start = 0 : i32, end = 4 : i32} : tensor<4xi32>
  %eight = tt.make_range {start = 8 : i32, end = 16 : i32} : tensor<8xi32>
  %down = tt.expand_dims %four {axis = 1 : i32} : tensor<4xi32> -> tensor<4x1xi32>
  %along = tt.reshape %eight : tensor<8xi32> -> tensor<1x8xi32>
  %lanes = tt.broadcast %down : tensor<4x1xi32> -> !t
  %columns = tt.broadcast %along : tensor<1x8xi32> -> !t
  %firsts = tt.splat %first : i32 -> !t
  %ms = tt.splat %m : i32 -> !t
  %ns = tt.splat %n : i32 -> !t
  %rows = arith.addi %firsts, %lanes : !t
  %starts = arith.muli %rows, %ns : !t
  %offsets = arith.addi %starts, %columns : !t
  %bases = tt.splat %base : !tt.ptr<f16> -> !p
  %at = tt.addptr %bases, %offsets : !p, !t
  %above = arith.cmpi sgt, %ms, %rows : !t
  %left = arith.cmpi slt, %columns, %ns : !t
  %mask = arith.JOIN %above, %left : tensor<4x8xi1>
  %tile = tt.load %at, %mask : !p
  tt.return
}
"""


def read(hint="", join="andi"):
    (function,) = layoutc.parse(KERNEL.replace("HINT", hint).replace("JOIN", join)).find(tt.Func)
    (load,), alignment = function.find(tt.Load), Alignment()
    return tile_of(load, Polynomials(), alignment), alignment


def test_the_tile_has_the_addresses_and_the_mask_of_its_load():
    tile, _ = read()
    point = {"first": 5, "m": 7, "n": 13}

    def number(form):
        return sum(f * prod(point[atom.value.name] for atom in atoms) for atoms, f in form.terms)

    rows, columns = np.indices((4, 8))
    row, column = rows + number(tile.corner[0]), columns + number(tile.corner[1])
    offsets = number(tile.offset) + row * number(tile.stride) + column
    inside = (row < number(tile.sizes[0])) & (column < number(tile.sizes[1]))
    assert np.array_equal(offsets, (5 + rows) * 13 + 8 + columns)
    assert np.array_equal(inside, (5 + rows < 7) & (8 + columns < 13))


def test_a_mask_that_is_no_rectangle_gives_the_reason():
    assert read(join="ori")[0] == "its mask is not just rows < M and columns < N"


@pytest.mark.parametrize(
    ("divisor", "reason"), [(8, None), (4, "the row stride is not a known multiple of 16 bytes")]
)
def test_tma_needs_rows_that_are_a_multiple_of_16_bytes_apart(divisor, reason):
    assert why_not_by_tma(*read(f"{{tt.divisibility = {divisor} : i32}}")) == reason
