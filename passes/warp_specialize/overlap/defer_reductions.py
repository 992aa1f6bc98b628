"""`--defer-reductions`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from math import prod

from layoutc.analysis.accumulators import identity, kind_of
from layoutc.analysis.dataflow import is_tensor, only_user, shape_of
from layoutc.analysis.kernel import innermost_loops
from layoutc.analysis.slices import backward_slice
from layoutc.analysis.sum_orders import crosses_threads, order_of, rounds
from layoutc.dialects import arith, math, scf, tt, ttg
from layoutc.dialects.scope_plan import plan_of
from layoutc.ir import AnyValue, Builder, Op, TensorType
from layoutc.ir.types import F32, element_of
from layoutc.layouts import Linear
from layoutc.layouts.linear import log2
from layoutc.passmanager import option
from layoutc.rewrite import reductions
from layoutc.rewrite.dead_code import erase_unused
from layoutc.rewrite.ranges import range_along
from layoutc.rewrite.relayout import converted
from layoutc.target import TritonVersion

from ..kernel import Kernel
from ..plan_specialization.options import EXACT_HELP
from ..step import Step
from ..step_order import Form

_PASSES_ON = arith.Select | arith.ExtF | arith.TruncF | tt.Reshape | ttg.ConvertLayout


@dataclass(frozen=True)
class DeferReductions(Step[ttg.WarpSpecialize], name="defer-reductions"):
    """Gives each thread its own part of a running reduction, so that threads meet only after the loop.

    ```mlir
    %next = arith.addf %total, tt.reduce %x : tensor<64xf32>
    ```
    becomes, where four threads share a row of `%x`,
    ```mlir
    %next = arith.addf %parts, tt.reduce (tt.reshape %x) : tensor<64x4xf32>
    ```
    and a `tt.reduce` of the parts after the loop. A sum of exponentials, such as the denominator of
    softmax, may be rescaled in each trip. For sums of floats, this [changes the rounding](floats.md).
    """

    takes = Form.SPLIT
    is_hopper_only = True
    exact_floats: bool = option(False, EXACT_HELP)

    def has_work(self, kernel: Kernel, scope: Op) -> bool:
        return any(_totals_in(scope, kernel.version))

    def rewrite(self, kernel: Kernel, scope: ttg.WarpSpecialize) -> None:
        for total in _totals_in(scope, kernel.version):
            kernel.remarks.applied(total.reduce, "threads combine their parts after the loop")
            _defer(total, kernel.version)


@dataclass(frozen=True)
class _Total:
    """A trip combines it, or its product with a factor, with a reduction. Nothing else reads these."""

    loop: scf.For
    carried: AnyValue
    factor: AnyValue | None
    update: Op
    reduce: tt.Reduce
    kind: str

    @property
    def index(self) -> int:
        return self.loop.carried.index(self.carried)


def _totals_in(scope: Op, version: TritonVersion) -> Iterator[_Total]:
    """Each is found after the last has been rewritten, since that may be its factor."""
    is_exact = plan_of(scope).options.exact_floats
    for loop in innermost_loops(scope):
        for total in filter(None, (_total_of(loop, value) for value in loop.carried)):
            is_allowed = not rounds(total.reduce) or (not is_exact and _stays_in_range(total))
            if is_allowed and crosses_threads(total.reduce, version):
                yield total


def _stays_in_range(total: _Total) -> bool:
    """The parts of a product, or rescaled parts that cancel, may overflow where the whole does not."""
    terms = backward_slice(total.reduce.sources, lambda value: isinstance(value.op, _PASSES_ON))
    are_weights = any(isinstance(term.op, math.Exp | math.Exp2) for term in terms)
    is_sum = total.kind == "addf" and element_of(total.carried.type) is F32
    return is_sum and (are_weights or not total.factor)


def _total_of(loop: scf.For, carried: AnyValue) -> _Total | None:
    value, update, factor = carried, only_user(carried), None
    if isinstance(update, arith.MulF) and isinstance(only_user(update.result), arith.AddF):
        value, factor = update.result, _other_operand(update, carried)
        update = only_user(value)
    if not isinstance(update, arith.Binary):
        return None
    term, yielded = _other_operand(update, value), loop.yielded[loop.carried.index(carried)]
    while isinstance(term.op, ttg.ConvertLayout) and only_user(term):
        term = term.op.source
    reduce = term.op
    if not isinstance(reduce, tt.Reduce) or reduce.block is not loop.body:
        return None
    kind, is_private = kind_of(reduce), only_user(term) and only_user(yielded)
    if not kind or update.name != f"arith.{kind}" or yielded is not update.result or not is_private:
        return None
    return _Total(loop, carried, factor, update, reduce, kind)


def _other_operand(op: arith.Binary, value: AnyValue) -> AnyValue:
    return op.rhs if op.lhs is value else op.lhs


def _defer(total: _Total, version: TritonVersion) -> None:
    loop, kind, initial = total.loop, total.kind, total.loop.initial[total.index]
    before, inside, after = Builder.before(loop), Builder.before(total.update), Builder.after(loop)
    shares = _Shares(total.reduce, version)
    terms = shares.reduced(Builder.before(total.reduce), kind, total.reduce.sources[0])
    start = shares.reduced(before, kind, shares.in_first_place(before, kind, initial))
    parts, last = loop.carry(converted(before, start, terms.type))
    if total.factor:
        # A factor that was spread in the parts' layout would make Triton give them the tile's.
        factors = shares.reduced(inside, "maximumf", shares.spread(inside, total.factor))
        parts = inside.value(arith.MulF, lhs=parts, rhs=converted(inside, factors, terms.type))
    scf.yield_also(loop.body, reductions.combine(inside, kind, parts, terms))
    whole = reductions.reduce(after, kind, last, shares.axis)
    loop.results[total.index].replace_uses(converted(after, whole, initial.type))
    loop.drop_results({total.index})
    erase_unused([total.update])


class _Shares:
    """How threads share the axis of a reduction."""

    def __init__(self, reduce: tt.Reduce, version: TritonVersion) -> None:
        tile, (self._held, lanes, warps) = reduce.sources[0].type, order_of(reduce, version)
        assert isinstance(tile, TensorType)
        self.axis, self._tile, self._version = reduce.axis, tile, version
        self._block = replace(tile, shape=self._shape(2 * max(lanes + warps)))
        """The tile's type, cut off along the axis where its threads begin to repeat."""

    def reduced(self, builder: Builder, kind: str, value: AnyValue) -> AnyValue:
        """Each thread combines what it holds of the tile or a block, which shortens the axis."""
        bits = reversed(range(log2(shape_of(value)[self.axis])))
        groups = groupby(1 << bit in self._held for bit in bits)
        runs = [(is_held, 1 << len(list(run))) for is_held, run in groups]
        value, axis = self._reshaped(builder, value, *(size for _, size in runs)), self.axis
        for is_held, _ in runs:
            value = reductions.reduce(builder, kind, value, axis) if is_held else value
            axis += not is_held
        return self._reshaped(builder, value, prod(size for held, size in runs if not held))

    def spread(self, builder: Builder, vector: AnyValue) -> AnyValue:
        """A block that repeats it along the axis."""
        if not is_tensor(vector):
            return builder.value(tt.Splat, self._block, source=vector)
        vector = converted(builder, vector, reductions.without_axis(self._block, self.axis))
        thin = replace(self._block, shape=self._shape(1))
        column = builder.value(tt.ExpandDims, thin, source=vector, axis=self.axis)
        return reductions.spread(builder, column, self._block.shape)

    def in_first_place(self, builder: Builder, kind: str, vector: AnyValue) -> AnyValue:
        """A block whose reduction along the axis is exactly the vector."""
        index = range_along(builder, self._block, self.axis)
        zero = arith.constant(builder, 0, index.type)
        is_first = builder.value(arith.CmpI, predicate="eq", lhs=index, rhs=zero)
        return builder.value(
            arith.Select,
            condition=reductions.spread(builder, is_first, self._block.shape),
            if_true=self.spread(builder, vector),
            if_false=arith.constant(builder, identity(kind, self._block.element), self._block),
        )

    def _shape(self, *sizes: int) -> tuple[int, ...]:
        return (*self._tile.shape[: self.axis], *sizes, *self._tile.shape[self.axis + 1 :])

    def _reshaped(self, builder: Builder, value: AnyValue, *sizes: int) -> AnyValue:
        assert isinstance(value.type, TensorType)
        if value.type.shape == (shape := self._shape(*sizes)):
            return value
        encoding = Linear.of(value.type.layout(self._version).reshape(shape))
        type_ = replace(value.type, shape=shape, encoding=encoding)
        return builder.value(tt.Reshape, type_, source=value)
