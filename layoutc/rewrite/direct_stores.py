"""Stores a tile through pointers in the layout that it has, and not through shared memory."""

from __future__ import annotations

from layoutc.dialects import tt, ttg
from layoutc.ir import Builder
from layoutc.layouts import RegisterEncoding
from layoutc.rewrite.dead_code import erase_unused
from layoutc.rewrite.recompute_in_layout import Relayout, takes_any_layout
from layoutc.target import TritonVersion


def can_store_unconverted(store: tt.Store) -> bool:
    addresses = (value for value in store.operands if value is not store.value)
    return isinstance(store.value.op, ttg.ConvertLayout) and takes_any_layout(addresses)


def store_unconverted(store: tt.Store, version: TritonVersion) -> None:
    conversion, old = store.value.op, store.operands
    assert isinstance(conversion, ttg.ConvertLayout)
    tile = conversion.source
    assert isinstance(tile.type.encoding, RegisterEncoding)
    moved = Relayout(version, is_recomputed=bool, builder=Builder.before(store))
    store.set_operands(
        [tile if v is store.value else moved.get(v, tile.type.encoding) for v in old]
    )
    erase_unused(value.op for value in old)
