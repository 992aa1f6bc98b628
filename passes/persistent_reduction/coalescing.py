"""Keeps the accesses to a ragged row coalesced.

Triton gives a thread as many neighbouring elements as the address is aligned for. If the mask ends
among them, it fetches them one by one, each time from addresses that are 16 bytes apart in a warp.
"""

from __future__ import annotations

from math import gcd

from layoutc.analysis.affine.algebra import lane
from layoutc.analysis.affine.alignment import Alignment
from layoutc.analysis.affine.bounds import bounds_of
from layoutc.analysis.affine.polynomials import Polynomials
from layoutc.analysis.dataflow import shape_of
from layoutc.dialects import tt
from layoutc.ir import Op, TensorType
from layoutc.ir.attributes import Dense
from layoutc.ir.types import I32, element_of
from layoutc.target import VECTOR_BYTES


def understate_alignment(function: tt.Func, widened: list[Op]) -> None:
    """Promises no more alignment than the mask lets an access use."""
    polynomials, alignment = Polynomials(), Alignment()
    accesses = [
        op for op in widened if isinstance(op, tt.Load | tt.Store) and function.contains(op)
    ]
    for access in accesses:
        address, shape = access.pointer.op, shape_of(access.pointer)
        if not isinstance(address, tt.AddPtr) or set(access.pointer.uses) != {access}:
            continue
        data = access.result if isinstance(access, tt.Load) else access.value
        size, axis = max(element_of(data.type).bits // 8, 1), len(shape) - 1
        if polynomials[access.pointer].slope(lane(axis)).constant != 1:
            continue
        bounds = filter(None, bounds_of(access.mask, polynomials))
        ends = [(bound.size - bound.place + lane(axis)).constant for bound in bounds]
        usable = gcd(VECTOR_BYTES // size, *(end for end in ends if end is not None))
        if usable * size < VECTOR_BYTES and alignment.vector_width(access, axis, usable) == usable:
            divisors = str([1] * axis + [usable * size])
            address.attributes["tt.divisibility"] = Dense(divisors, TensorType((axis + 1,), I32))
