"""How much shared memory a loop's pipeline takes, and how deep it can be."""

from __future__ import annotations

from collections.abc import Iterable

from layoutc.dialects import scf, tt
from layoutc.ir import AnyValue, Module
from layoutc.ir.attributes import Integer
from layoutc.ir.types import I32
from layoutc.target import TARGETS

from ..scheduling.scheduling_pass import dots_in, tensor_bytes

_DEEPEST = 6
_BOOKKEEPING_BYTES = 2048


def _bytes(values: Iterable[AnyValue]) -> int:
    return tensor_bytes(value.type for value in set(values))


def _step_bytes(loop: scf.For) -> tuple[int, int]:
    """What a trip loads, and what its dots take."""
    loads = (op for op in loop.walk() if isinstance(op, tt.Load | tt.DescriptorRead))
    operands = (value for dot in dots_in(loop) for value in (dot.a, dot.b))
    return _bytes(op.result for op in loads), _bytes(operands)


def staging_bytes(loop: scf.For, stages: int) -> int:
    """The shared memory beyond the operands' own, where more is loaded than the dots take."""
    loaded, operands = _step_bytes(loop)
    return (stages - 1) * max(loaded - operands, 0)


def pipeline_bytes(loop: scf.For, stages: int) -> int:
    _, operands = _step_bytes(loop)
    return stages * operands + staging_bytes(loop, stages)


def deepen(module: Module, loop: scf.For) -> None:
    """For a program alone on its SM: no other hides its loads' latency, or needs the memory."""
    target = TARGETS.get(module.capability)
    if target is None or module.num_stages < 2 or "tt.num_stages" in loop.attributes:
        return
    dots, step = dots_in(loop), max(*_step_bytes(loop), 1)
    # Triton may keep the epilogue's buffers beside the operands'.
    stores = [op for outer in loop.ancestors() for op in outer.find(tt.DescriptorWrite)]
    kept = max(_bytes(dot.result for dot in dots), _bytes(store.source for store in stores))
    stages = min((target.shared_bytes - _BOOKKEEPING_BYTES - kept) // step, _DEEPEST)
    if stages > module.num_stages:
        loop.attributes["tt.num_stages"] = Integer(stages, I32)
