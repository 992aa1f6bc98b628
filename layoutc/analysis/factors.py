"""Reads `tile * a * b * ...` as a tile and the factors that may be multiplied together first.

That is the same number, up to rounding, unless the factors' own product leaves the range of f32. A
kernel that works near the ends of that range orders its products with care, and it gets there by
exponentials, quotients or huge constants. So only what the kernel was given counts as a factor.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from layoutc.analysis.affine.polynomials import long_axes
from layoutc.analysis.dataflow import is_tensor, only_user, shape_of
from layoutc.analysis.slices import backward_slice
from layoutc.dialects import arith, tt, ttg
from layoutc.dialects.interfaces import LoadOp
from layoutc.ir import AnyValue
from layoutc.ir.types import F32, element_of

LARGEST_CONSTANT = 2.0**16
MOST_FACTORS = 7
"""So that a product of constants is a normal number."""
_KEEPS_THE_RANGE = tt.Splat | tt.Rearrangement | arith.ExtF | arith.MulF


class Chain(NamedTuple):
    """A product of `tile` and the factors, in the order in which the kernel applies them."""

    product: arith.Binary
    tile: AnyValue
    factors: list[AnyValue]
    """Each as it is before it is spread: a scalar, a constant, or a tensor with axes of length 1."""


def axes_of(factor: AnyValue) -> tuple[int, ...]:
    """Those along which its elements may differ."""
    return () if isinstance(factor.op, arith.Constant) else long_axes(factor)


def chain_of(product: arith.Binary, scalars_only: bool = False) -> Chain | None:
    """It goes back through the products that nothing else reads."""
    if not is_tensor(product.result) or element_of(product.result.type) is not F32:
        return None
    tile, factors = product.result, list[AnyValue]()
    while tile is product.result or _is_private_product(tile, product):
        assert isinstance(tile.op, arith.MulF)
        left, right = (_factors(side, product) for side in tile.op.operands)
        found = left or right
        if bool(left) == bool(right) or len(found + factors) > MOST_FACTORS:
            break
        if scalars_only and any(map(axes_of, found)):
            break
        tile, factors = tile.op.rhs if left else tile.op.lhs, found + factors
    return Chain(product, tile, factors) if len(factors) > 1 else None


def may_be_exact(factor: AnyValue) -> bool:
    """Whether products with it may need no rounding, as with 1 or 2."""
    number = arith.known_float(factor)
    return number is None or abs(math.frexp(number)[0]) == 0.5


def _is_private_product(value: AnyValue, root: arith.Binary) -> bool:
    is_beside = isinstance(value.op, arith.MulF) and value.op.block is root.block
    return is_beside and only_user(value) is not None


def _factors(value: AnyValue, root: arith.Binary) -> list[AnyValue]:
    """Those of which alone it is the product; none if it has anything else."""
    found, pending = list[AnyValue](), [value]
    while pending:
        last = pending.pop()
        is_converted = isinstance(last.op, ttg.ConvertLayout) and len(last.uses) == 1
        has_room = len(found + pending) < MOST_FACTORS
        if is_converted or (has_room and _is_private_product(last, root)):
            assert last.op is not None
            pending += reversed(last.op.operands)
        elif factor := _unspread(last):
            found.append(factor)
        else:
            return []
    return found


def _unspread(value: AnyValue) -> AnyValue | None:
    source = value
    while isinstance(source.op, tt.Broadcast | tt.Splat | ttg.ConvertLayout):
        source = source.op.source
    is_thin = shape_of(source) != shape_of(value) or isinstance(source.op, arith.Constant)
    return source if is_thin and _is_given(source) else None


def _is_given(factor: AnyValue) -> bool:
    def is_passed_on(value: AnyValue) -> bool:
        return isinstance(value.op, _KEEPS_THE_RANGE)

    sources = (v for v in backward_slice([factor], is_passed_on) if not is_passed_on(v))
    return all(map(_is_given_source, sources))


def _is_given_source(value: AnyValue) -> bool:
    if isinstance(value.op, arith.Constant):
        return 1 / LARGEST_CONSTANT <= abs(arith.known_float(value) or 0) <= LARGEST_CONSTANT
    if value.op is None:
        return isinstance(value.block.op, tt.Func)
    return isinstance(value.op, LoadOp)
