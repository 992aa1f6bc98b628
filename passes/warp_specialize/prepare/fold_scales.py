"""`--fold-scales`."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial, reduce
from math import prod

from layoutc.analysis.dataflow import is_tensor, shape_of
from layoutc.analysis.factors import Chain, axes_of, chain_of, may_be_exact
from layoutc.analysis.kernel import innermost_loops
from layoutc.analysis.resources.registers import held_elements
from layoutc.dialects import arith, lc, scf, tt, ttng
from layoutc.dialects.scope_plan import plan_of
from layoutc.ir import AnyValue, Builder, Op, TensorType
from layoutc.ir.types import F32
from layoutc.layouts import RegisterEncoding
from layoutc.passmanager import option
from layoutc.rewrite.dead_code import erase_unused
from layoutc.rewrite.fusion import fold_into_choices, is_sum, readers_of
from layoutc.rewrite.recompute_in_layout import Relayout
from layoutc.rewrite.rematerialize import rematerialize
from layoutc.rewrite.uniform_vectors import if_uniform
from layoutc.target import TritonVersion

from ..kernel import Kernel
from ..plan_specialization.options import EXACT_HELP
from ..step import Step
from ..step_order import Form


@dataclass(frozen=True)
class FoldScales(Step[lc.Scope], name="fold-scales"):
    """Multiplies a tile's factors together first, where they are the same along an axis.

    ```mlir
    %0 = arith.mulf %product, broadcast(%rows)
    %1 = arith.mulf %0, broadcast(%columns)
    ```
    becomes
    ```mlir
    %both = arith.mulf %rows, splat(select %is_uniform, %first_column, 1.0)
    %0 = scf.if %is_uniform { scf.yield %product } else {
      scf.yield arith.mulf %product, broadcast(%columns)
    }
    %1 = arith.mulf %0, broadcast(%both)
    ```
    `%is_uniform` tests that all of `%columns` is loaded from one address. Scalars, constants and
    factors along the same axis need no test. This [changes the rounding](floats.md).
    """

    takes = Form.SEQUENTIAL
    is_hopper_only = True
    exact_floats: bool = option(False, EXACT_HELP)

    def has_work(self, kernel: Kernel, scope: Op) -> bool:
        return not plan_of(scope).options.exact_floats and bool(_loops_with_products(scope))

    def rewrite(self, kernel: Kernel, scope: lc.Scope) -> None:
        if plan_of(scope).options.exact_floats:
            return
        for loop in _loops_with_products(scope):
            fold_into_choices(loop, _masks_a_product)
            for product in reversed(loop.find(arith.MulF)):
                if product.block is not None and (chain := _chain(product)):
                    _fold(kernel, chain)


def _loops_with_products(scope: Op) -> list[scf.For]:
    loops = (loop for loop in innermost_loops(scope) if loop.find(ttng.WarpGroupDot))
    return [loop for loop in loops if loop.find(arith.MulF)]


def _masks_a_product(select: Op) -> bool:
    return any(isinstance(side.op, arith.MulF) for side in select.operands)


def _chain(product: arith.Binary) -> Chain | None:
    """Softmax sees a product both fused and rounded, and overflows if the two lie far apart.

    So a product that may have been exact stays so. And `lighten-scores` needs a scalar to come last.
    """
    if len(set(map(is_sum, readers_of(product.result)))) < 2:
        return chain_of(product)
    chain = chain_of(product, scalars_only=True)
    return None if chain is None or may_be_exact(chain.factors[-1]) else chain


def _fold(kernel: Kernel, chain: Chain) -> None:
    product, tile, builder = chain.product, chain.tile, Builder.before(chain.product)
    scalars, vectors = _grouped(chain, kernel.version)
    tested = _uniform_group(vectors, product)
    if tested is None and len(vectors) == len(chain.factors):
        return
    laid_out = partial(_laid_out_as, tile, kernel.version)
    if tested:
        group, is_uniform, firsts = tested
        vectors.remove(group)
        first, one = _of_scalars(builder, firsts), arith.constant(builder, 1.0, F32)
        choice = builder.add(arith.Select, condition=is_uniform, if_true=first, if_false=one)
        scalars.append(choice.result)
    factors = [_of_vectors(builder, laid_out(each)) for each in vectors]
    if scalars:
        scalar = _of_scalars(builder, scalars)
        factors[:1] = [_times(builder, factors[0], scalar) if factors else scalar]
    if tested:
        tile = _times_unless(builder, is_uniform, tile, laid_out(group))
    when = ", where a vector of them is loaded from one address" if tested else ""
    kernel.remarks.applied(product, f"factors are multiplied together first{when}")
    product.result.replace_uses(reduce(partial(_times, builder), reversed(factors), tile))
    erase_unused([product])


def _grouped(chain: Chain, version: TritonVersion) -> tuple[list[AnyValue], list[list[AnyValue]]]:
    """The scalars, and the rest by their axes. Those of which a thread holds the least come first."""
    groups: dict[tuple[int, ...], list[AnyValue]] = {}
    for factor in chain.factors:
        groups.setdefault(axes_of(factor), []).append(factor)
    scalars = groups.pop((), [])

    def held(group: list[AnyValue]) -> int:
        assert isinstance(chain.tile.type, TensorType)
        return held_elements(replace(chain.tile.type, shape=shape_of(group[0])), version)

    return scalars, sorted(groups.values(), key=held)


def _uniform_group(
    vectors: list[list[AnyValue]], product: Op
) -> tuple[list[AnyValue], AnyValue, list[AnyValue]] | None:
    """One that may turn out to be scalars, with the test for that, and those scalars."""
    for group in reversed(vectors) if len(vectors) > 1 else ():
        if len(axes_of(group[0])) == 1 and (found := if_uniform(group, product)):
            return group, *found
    return None


def _laid_out_as(tile: AnyValue, version: TritonVersion, factors: list[AnyValue]) -> list[AnyValue]:
    """Triton may have spread them first, and converted them then."""
    assert isinstance(tile.type, TensorType) and isinstance(tile.type.encoding, RegisterEncoding)
    relayout = Relayout(version, is_tensor)
    return [relayout.get(factor, tile.type.encoding) for factor in factors]


def _of_scalars(builder: Builder, factors: list[AnyValue]) -> AnyValue:
    """Their product, as a scalar."""
    known = [number for number in map(arith.known_float, factors) if number is not None]
    unknown = [_scalar(builder, each) for each in factors if arith.known_float(each) is None]
    constants = [arith.constant(builder, prod(known), F32)] if known else []
    return reduce(partial(_times, builder), unknown + constants)


def _scalar(builder: Builder, factor: AnyValue) -> AnyValue:
    return builder.value(tt.Unsplat, source=factor) if is_tensor(factor) else factor


def _times(builder: Builder, value: AnyValue, factor: AnyValue) -> AnyValue:
    if shape_of(factor) != shape_of(value):
        kind = tt.Broadcast if is_tensor(factor) else tt.Splat
        factor = builder.value(kind, value.type, source=factor)
    return builder.value(arith.MulF, lhs=value, rhs=factor)


def _of_vectors(builder: Builder, factors: list[AnyValue]) -> AnyValue:
    return reduce(partial(_times, builder), factors)


def _times_unless(
    builder: Builder, condition: AnyValue, tile: AnyValue, factors: list[AnyValue]
) -> AnyValue:
    """The arm computes the factors from their loads, so that only it has to read those."""

    def is_repeated(value: AnyValue) -> bool:
        is_beside = value.block is builder.block
        return is_beside and is_tensor(value) and not isinstance(value.op, tt.Load)

    branch = scf.If.build(builder, condition)
    arm = Builder.at_end(branch.otherwise())
    copies = rematerialize(factors, arm, is_repeated)
    factor = _of_vectors(arm, [copies.get(each, each) for each in factors])
    scf.yield_also(branch.then, tile)
    scf.yield_also(branch.otherwise(), _times(arm, tile, factor))
    erase_unused(each.op for each in factors)
    return branch.add_result(tile.type)
