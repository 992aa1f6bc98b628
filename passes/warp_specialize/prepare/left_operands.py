"""Computes dots' right operands, transposed, in the layout of a left operand in registers."""

from __future__ import annotations

from collections.abc import Sequence

from layoutc.analysis.dataflow import is_tensor
from layoutc.analysis.slices import postorder
from layoutc.analysis.views import ViewStep, trace
from layoutc.dialects import tt, ttng
from layoutc.ir import AnyValue, Builder, Op, TensorType
from layoutc.layouts import DotOperand, Linear, NvidiaMma, RegisterEncoding
from layoutc.rewrite.fusion import is_sum, path_to_product
from layoutc.rewrite.recompute_in_layout import (
    Relayout,
    follows_any_layout,
    renames_registers,
    takes_any_layout,
)
from layoutc.target import TritonVersion

_TRANSPOSE = (1, 0)


class LeftOperands:
    """Each is converted as far up as possible, where elements are narrowest.

    That is mostly at a load, and a slot is read in any layout with no conversion.
    """

    def __init__(
        self, dots: Sequence[ttng.WarpGroupDot], total: TensorType, version: TritonVersion
    ) -> None:
        assert isinstance(total.encoding, NvidiaMma)
        self._chains = {dot: trace(dot.b) for dot in dots}
        self._encoding, self._version = DotOperand(0, total.encoding, 2), version
        recomputed = _only_behind([chain.tile for chain in self._chains.values()])
        self._relayout = Relayout(version, recomputed.__contains__)

    def joins_across_threads(self) -> Op | None:
        """The outer of two such joins, for which a thread would do four times its work."""
        for dot, chain in self._chains.items():
            if join := self._relayout.doubled_twice(chain.tile, self._views(dot)[0]):
                return join
        return None

    def build(self, dot: ttng.WarpGroupDot) -> AnyValue:
        encoding, views = self._views(dot)
        value, builder = self._relayout.get(self._chains[dot].tile, encoding), Builder.before(dot)
        for step, type_ in views:
            if step.order:
                value = builder.value(tt.Trans, type_, source=value, order=step.order)
            else:
                value = builder.value(tt.Reshape, type_, source=value)
        return value

    def _views(
        self, dot: ttng.WarpGroupDot
    ) -> tuple[RegisterEncoding, list[tuple[ViewStep, TensorType]]]:
        """The encoding of the computed tile, and the views that make the left operand of it."""
        chain, operand = self._chains[dot], dot.b.type
        steps, undoing = chain.steps, chain.undoing_steps
        if steps and steps[-1].order == _TRANSPOSE:
            del steps[-1], undoing[0]
        else:
            steps.append(ViewStep(operand.shape[::-1], _TRANSPOSE))
            undoing.insert(0, ViewStep(operand.shape, _TRANSPOSE))
        encoding: RegisterEncoding = self._encoding
        views = []
        for step, back in zip(reversed(steps), undoing, strict=True):
            views.append((step, TensorType(step.shape, operand.element, encoding)))
            encoding = Linear.of(back.apply(encoding.layout(step.shape, self._version)))
        return encoding, views[::-1]


def _only_behind(tiles: Sequence[AnyValue]) -> set[AnyValue]:
    """The tiles, the tensors that nothing else needs, and the indices that they are computed from."""
    found: set[AnyValue] = set()
    for value in reversed(postorder(tiles, _inputs)):
        is_private = all(
            user.results and found.issuperset(result for result in user.results if result.uses)
            for user in value.uses
        )
        if value in tiles or is_private or takes_any_layout([value]):
            found.add(value)
    # No conversion may come between a product and its sum.
    for total in [value.op for value in found if value.op and is_sum(value.op)]:
        found.update(step for term in total.operands for step in path_to_product(term))
    return found


def _inputs(value: AnyValue) -> list[AnyValue]:
    op = value.op
    is_recomputable = op and (follows_any_layout(op) or renames_registers(op))
    return list(filter(is_tensor, op.operands)) if op and is_recomputable else []
