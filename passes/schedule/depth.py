"""Deepens the pipeline of a loop whose program has a multiprocessor to itself."""

from __future__ import annotations

from collections.abc import Iterable

from layoutc.dialects import scf, tt
from layoutc.ir import AnyValue, Module
from layoutc.ir.attributes import Integer
from layoutc.ir.types import I32
from layoutc.target import TARGETS

from .base import dots_in, tensor_bytes

_DEEPEST = 6
_BOOKKEEPING_BYTES = 2048


def _bytes(values: Iterable[AnyValue]) -> int:
    return tensor_bytes(value.type for value in set(values))


def deepen(module: Module, loop: scf.For) -> None:
    """No second program hides its loads' latency, and none needs the shared memory."""
    target, ops = TARGETS.get(module.capability), loop.walk()
    if target is None or module.num_stages < 2 or "tt.num_stages" in loop.attributes:
        return
    dots = dots_in(loop)
    loaded = _bytes(op.result for op in ops if isinstance(op, tt.Load | tt.DescriptorRead))
    step = max(loaded, _bytes(value for dot in dots for value in (dot.a, dot.b)), 1)
    # Triton may keep the epilogue's buffers beside the operands'.
    stores = [op for outer in loop.ancestors() for op in outer.find(tt.DescriptorWrite)]
    kept = max(_bytes(dot.result for dot in dots), _bytes(store.source for store in stores))
    stages = min((target.shared_bytes - _BOOKKEEPING_BYTES - kept) // step, _DEEPEST)
    if stages > module.num_stages:
        loop.attributes["tt.num_stages"] = Integer(stages, I32)
