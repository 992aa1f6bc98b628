"""Chains of reshapes, transposes and copies between a load and an MMA, as one linear map."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from layoutc.analysis.slices import users_through
from layoutc.dialects import tt, ttg
from layoutc.dialects.interfaces import buffer_operands
from layoutc.ir import AnyValue, BufferType, Op, TensorType
from layoutc.ir.types import DescriptorType, ShapedType
from layoutc.layouts import LinearLayout, NvmmaShared
from layoutc.layouts.linear import Shape


@dataclass(frozen=True)
class ViewStep:
    """A transpose if it has an `order`, else a reshape."""

    shape: Shape
    order: Shape | None = None

    def apply(self, layout: LinearLayout) -> LinearLayout:
        return layout.transpose(self.order) if self.order else layout.reshape(self.shape)


def step_of(op: Op) -> ViewStep | None:
    if isinstance(op, tt.Trans | ttg.MemdescTrans):
        return ViewStep(op.result.type.shape, op.order)
    if isinstance(op, tt.Reshape | ttg.MemdescReshape):
        return ViewStep(op.result.type.shape)
    return None


def undoing_step_of(op: Op) -> ViewStep | None:
    """The step that leads from a view back to its source."""
    if (step := step_of(op)) and isinstance(source := op.operands[0].type, ShapedType):
        order = step.order and tuple(map(step.order.index, range(len(step.order))))
        return ViewStep(source.shape, order)
    return None


def compose(layout: LinearLayout, steps: Iterable[ViewStep]) -> LinearLayout:
    for step in steps:
        layout = step.apply(layout)
    return layout


@dataclass(frozen=True)
class ViewChain:
    """Ops that turn a loaded tile into some value, without changing any element."""

    tile: AnyValue
    ops: Sequence[Op]

    @property
    def steps(self) -> list[ViewStep]:
        return [step for op in self.ops if (step := step_of(op))]

    @property
    def undoing_steps(self) -> list[ViewStep]:
        """The steps that lead back from the chain's end to the tile."""
        return [step for op in reversed(self.ops) if (step := undoing_step_of(op))]

    def passes_through(self, value: AnyValue) -> bool:
        return value is self.tile or value.op in self.ops

    @property
    def only_buffer(self) -> ttg.LocalAlloc | None:
        """The tile's `local_alloc`, if all the rest of the chain is views of that."""
        first = self.ops[0] if self.ops else None
        views = all(isinstance(op, ttg.View) for op in self.ops[1:])
        return first if views and isinstance(first, ttg.LocalAlloc) else None


def trace(value: AnyValue) -> ViewChain:
    """Follows a value back through every op that only moves its elements."""
    ops: list[Op] = []
    while (op := value.op) and _moves_elements(op):
        ops.append(op)
        value = op.operands[0]
    return ViewChain(value, ops[::-1])


def _is_copy(op: Op) -> bool:
    if isinstance(op, ttg.Alloc):
        return op.source is not None and not op.result.type.mutable
    return isinstance(op, ttg.ConvertLayout | ttg.LocalLoad)


def tma_buffer(descriptor: DescriptorType, tile: TensorType) -> BufferType | None:
    """The buffer through which TMA moves a tile. It must be spelled as the descriptor is."""
    if not isinstance(descriptor.encoding, NvmmaShared):
        return None
    return BufferType(tile.shape, tile.element, descriptor.encoding.with_rank(len(tile.shape)))


def _moves_elements(op: Op) -> bool:
    return step_of(op) is not None or _is_copy(op)


def chains_from(tile: AnyValue) -> list[tuple[Op, str, ViewChain]]:
    """Each operand of an MMA that is this tile under some view."""
    operands = (
        (user, name, trace(getattr(user, name)))
        for user in users_through(tile, _moves_elements)
        for name in buffer_operands(user)
    )
    return [operand for operand in operands if operand[2].passes_through(tile)]


def computing_users(tile: AnyValue) -> list[Op]:
    """The ops, other than MMAs, that take a tile once it has been moved about."""
    return [user for user in users_through(tile, _moves_elements) if not buffer_operands(user)]
