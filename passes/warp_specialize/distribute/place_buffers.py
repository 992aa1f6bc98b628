"""Decides whether a `local_alloc` belongs with the load that feeds it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from layoutc.dialects import tt, ttg
from layoutc.dialects.lc import DEFAULT
from layoutc.ir import BufferType
from layoutc.layouts import Verdict
from layoutc.passmanager import option
from layoutc.target import TritonVersion

from ...mma_operands import shares_buffer
from ..partition_slices import assign, partitions_of
from ..step import Kernel, Step
from .async_copies import landing_buffer

MATCH_HELP = "compare a load's and a buffer's layouts as maps, or by name as Triton once did"


@dataclass(frozen=True)
class PlaceBuffers(Step, name="place-buffers"):
    """Lets a load write straight into the buffer that its consumer reads."""

    match: Literal["equivalent", "exact"] = option("equivalent", MATCH_HELP)

    def rewrite(self, kernel: Kernel) -> None:
        for alloc in (op for scope in kernel.scopes() for op in scope.find(ttg.LocalAlloc)):
            load = alloc.source.op if alloc.source else None
            if not isinstance(load, tt.DescriptorRead | tt.Load) or DEFAULT in partitions_of(load):
                continue
            loaded = landing_buffer(load)
            if verdict := self._matches(loaded, alloc.result.type, kernel.version):
                assign(alloc, *partitions_of(load))
            else:
                kernel.remarks.missed(alloc, f"copied through registers: {verdict.reason}")

    def _matches(self, loaded: BufferType, wanted: BufferType, version: TritonVersion) -> Verdict:
        if wanted.mutable:
            return Verdict(False, "the buffer may be written again")
        if self.match == "exact" and loaded.encoding is not wanted.encoding:
            names = (str(buffer.encoding).partition("<")[0] for buffer in (loaded, wanted))
            return Verdict(False, "the load's {} is not spelled as the buffer's {}".format(*names))
        return shares_buffer(loaded, wanted, version)
