"""Conversions by bits, against NumPy's, for every byte."""

import numpy as np
import pytest

import layoutc
from layoutc.rewrite.small_integers import convert_by_bits
from tests.cases.model import BF16

KERNEL = """
!b = tensor<256xi8>
!w = tensor<256xi32>
!f = tensor<256xFLOAT>
tt.func public @f(%out: !tt.ptr<FLOAT>) {
  %lanes = tt.make_range {start = 0 : i32, end = 256 : i32} : !w
  %byte = arith.trunci %lanes : !w to !b
  %four = arith.constant dense<4> : !b
  %mask = arith.constant dense<15> : !b
  %large = arith.constant dense<120> : !b
  %low = arith.andi %byte, %mask : !b
  %high = arith.shrui %byte, %four : !b
  %point = arith.constant dense<POINT> : !f
  %x = INTEGER
  %float = arith.CAST %x : SOURCE to !f
  %result = arith.subf %float, %point : !f
  %base = tt.splat %out : !tt.ptr<FLOAT> -> tensor<256x!tt.ptr<FLOAT>>
  %places = tt.addptr %base, %lanes : tensor<256x!tt.ptr<FLOAT>>, !w
  tt.store %places, %result : tensor<256x!tt.ptr<FLOAT>>
  tt.return
}
"""
BYTES = np.arange(256, dtype=np.uint8)
SIGNED = BYTES.view(np.int8)
INTEGERS = {
    "arith.andi %byte, %mask : !b": (SIGNED & 15, "f16 bf16"),
    "arith.shrui %byte, %four : !b": ((BYTES >> 4).view(np.int8), "f16 bf16"),
    "arith.shrsi %byte, %four : !b": (SIGNED >> 4, "f16 bf16"),
    "arith.subi %low, %high : !b": (((BYTES & 15) - (BYTES >> 4)).view(np.int8), "f16 bf16"),
    "arith.addi %low, %large : !b": ((SIGNED & 15) + np.int8(120), "f16"),
    "arith.extui %byte : !b to !w": (BYTES.astype(np.int32), "f16"),
    "arith.extsi %byte : !b to !w": (SIGNED.astype(np.int32), "f16"),
    "arith.muli %lanes, %lanes : !w": (BYTES.astype(np.int32) ** 2, ""),
}
"""Each with its numbers, and the types for which its range is small enough."""


@pytest.mark.parametrize("point", [0.0, 8.0, 7.5, -8.0, 2048.0])
@pytest.mark.parametrize("cast", ["sitofp", "uitofp"])
@pytest.mark.parametrize(("name", "dtype"), [("f16", np.float16), ("bf16", BF16)])
@pytest.mark.parametrize("integer", INTEGERS)
def test_every_byte_gives_the_same_bits(integer, name, dtype, cast, point):
    numbers, small_for = INTEGERS[integer]
    text = KERNEL.replace("INTEGER", integer).replace("SOURCE", integer[-2:])
    text = text.replace("FLOAT", name).replace("CAST", cast).replace("POINT", str(point))
    module = layoutc.parse(text)
    convert_by_bits(module.walk())
    if cast == "sitofp":
        assert (cast not in str(module)) == (name in small_for.split())
    else:
        numbers = numbers.view(f"u{numbers.itemsize}")
    layoutc.simulate(str(module), 1, got := np.zeros(256, dtype))
    with np.errstate(over="ignore"):
        expected = numbers.astype(np.float64).astype(dtype) - np.asarray(point, dtype)
    assert got.tobytes() == expected.tobytes()
