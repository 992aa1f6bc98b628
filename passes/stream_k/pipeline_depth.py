"""How deep a loop's pipeline can be."""

from __future__ import annotations

from layoutc.analysis.resources.loop_buffers import bytes_of, pipeline_usage, staging_bytes
from layoutc.analysis.triton_pipeliner import NUM_STAGES
from layoutc.dialects import scf, tt
from layoutc.dialects.interfaces import DotOp
from layoutc.heuristics import DEEPEST_PIPELINE
from layoutc.ir import Module
from layoutc.ir.attributes import Integer
from layoutc.ir.types import I32
from layoutc.target import TARGETS


def deepen(module: Module, loop: scf.For) -> None:
    """For a program alone on its SM: no other hides its loads' latency, or needs the memory."""
    target = TARGETS.get(module.capability)
    if target is None or module.num_stages < 2 or NUM_STAGES in loop.attributes:
        return
    # Triton may keep the epilogue's buffers beside the operands'.
    stores = (op for outer in loop.ancestors() for op in outer.find(tt.DescriptorWrite))
    converted = bytes_of(dot.result for dot in loop.find(DotOp))
    room = target.shared_bytes - max(converted, staging_bytes(op.source.type for op in stores))
    for stages in range(DEEPEST_PIPELINE, module.num_stages, -1):
        if pipeline_usage(loop, stages).total <= room:
            loop.attributes[NUM_STAGES] = Integer(stages, I32)
            return
