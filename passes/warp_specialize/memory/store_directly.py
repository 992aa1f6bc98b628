"""Stores a result from the registers that hold it, where converting it would cost ring slots."""

from __future__ import annotations

from dataclasses import dataclass, replace

from layoutc.analysis.effects import GlobalAccesses
from layoutc.dialects import arith, tt, ttg
from layoutc.dialects.lc import channels_of
from layoutc.ir import AnyValue, Builder, Op, TensorType
from layoutc.ir.attributes import Dense
from layoutc.layouts import NvidiaMma, RegisterEncoding, Slice
from layoutc.passmanager import option
from layoutc.rewrite.dead_code import erase_unused
from layoutc.rewrite.relayout import retype

from ..step import HopperStep, Kernel
from .fit_rings import SHARED_HELP

_FILLS_A_SECTOR = 32
"""Four threads hold eight neighbours of a row. With this many bits each, they are 32 bytes."""


@dataclass(frozen=True)
class StoreDirectly(HopperStep, name="store-directly"):
    """Stores 32-bit results through pointers in the dot's own layout, if the rings lack room.

    Triton would first send the tile through shared memory, to make the stores wider.
    """

    shared_bytes: int | None = option(None, SHARED_HELP, minimum=0)

    def rewrite(self, kernel: Kernel) -> None:
        memory = kernel.shared_memory(self.shared_bytes)
        for scope in kernel.split_scopes():
            if (lacking := memory.needed(scope) - memory.limit) <= 0:
                continue
            # A tile that is updated in place is converted for its load anyway.
            loads = GlobalAccesses(scope.find(tt.Load))
            stores = [op for op in scope.find(tt.Store) if _can_skip(op) and not loads.conflict(op)]
            slot = max(map(memory.slot, channels_of(scope).values()))
            saved = sum(memory.of_op(s.value.op, kernel.version) for s in stores if s.value.op)
            if saved > (lacking - 1) % slot:  # It buys a slot.
                for store in stores:
                    _store_directly(store)
                    message = "the tile is stored from its registers, to leave room for the rings"
                    kernel.remarks.applied(store, message)


def _can_skip(store: tt.Store) -> bool:
    if not isinstance(conversion := store.value.op, ttg.ConvertLayout):
        return False
    type_, addresses = conversion.source.type, [v for v in store.operands if v is not store.value]
    is_wide = isinstance(type_.encoding, NvidiaMma) and type_.element.bits >= _FILLS_A_SECTOR
    return is_wide and _are_indices(addresses)


def _store_directly(store: tt.Store) -> None:
    conversion, old = store.value.op, store.operands
    assert isinstance(conversion, ttg.ConvertLayout)
    tile, writer = conversion.source, _Recomputer(Builder.before(store))
    encoding = tile.type.encoding
    assert isinstance(encoding, RegisterEncoding)
    store.set_operands([tile if v is store.value else writer.get(v, encoding) for v in old])
    erase_unused(value.op for value in old)


def _takes_any_layout(op: Op | None) -> bool:
    if isinstance(op, arith.Constant):
        return isinstance(op.value, Dense) and op.value.is_splat
    moves = tt.Splat | tt.MakeRange | tt.Broadcast | tt.ExpandDims | ttg.ConvertLayout
    return isinstance(op, arith.Elementwise | moves) and not isinstance(op, tt.Foreign)


def _are_indices(values: list[AnyValue]) -> bool:
    """Whether they are computed from scalars and ranges alone."""
    pending, seen = list(values), set()
    while pending:
        value = pending.pop()
        if isinstance(value.type, TensorType) and value not in seen:
            if value.op is None or not _takes_any_layout(value.op):
                return False
            seen.add(value)
            pending += value.op.operands
    return True


class _Recomputer:
    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self._copies: dict[tuple[AnyValue, RegisterEncoding], AnyValue] = {}

    def get(self, value: AnyValue, encoding: RegisterEncoding) -> AnyValue:
        op = value.op
        if op is None or not isinstance(value.type, TensorType):
            return value
        if isinstance(op, ttg.ConvertLayout):
            return self.get(op.source, encoding)
        if (value, encoding) not in self._copies:
            inner = Slice(op.axis, encoding) if isinstance(op, tt.ExpandDims) else encoding
            copy = op.clone({source: self.get(source, inner) for source in op.operands})
            retype(copy.results[0], replace(value.type, encoding=encoding))
            self._copies[value, encoding] = self._builder.insert(copy).results[0]
        return self._copies[value, encoding]
