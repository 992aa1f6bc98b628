"""Decides whether a `local_alloc` belongs with the load that feeds it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from layoutc.dialects import lc, ttg
from layoutc.dialects.interfaces import LoadOp
from layoutc.dialects.lc import DEFAULT
from layoutc.dialects.scope_plan import plan_of
from layoutc.ir import BufferType
from layoutc.layouts import Verdict
from layoutc.passmanager import option
from layoutc.target import TritonVersion

from ...mma_operands import shares_buffer
from ..kernel import Kernel
from ..partition_slices import assign, partitions_of
from ..plan_specialization.options import MATCH_HELP
from ..step import Step
from ..step_order import Form
from .async_copies import landing_buffer


@dataclass(frozen=True)
class PlaceBuffers(Step[lc.Scope], name="place-buffers"):
    """Lets a load write straight into the buffer that its consumer reads.

    ```mlir
    %tile = tt.descriptor_load ... {ttg.partition = array<i32: 1>}
    %buffer = ttg.local_alloc %tile {ttg.partition = array<i32: 0>}
    ```
    becomes, if the load's layout and the buffer's are equivalent,
    ```mlir
    %tile = tt.descriptor_load ... {ttg.partition = array<i32: 1>}
    %buffer = ttg.local_alloc %tile {ttg.partition = array<i32: 1>}
    ```
    """

    takes = Form.PARTITIONED
    match: Literal["equivalent", "exact"] = option("equivalent", MATCH_HELP)

    def rewrite(self, kernel: Kernel, scope: lc.Scope) -> None:
        by_name = plan_of(scope).options.match == "exact"
        for alloc in scope.find(ttg.LocalAlloc):
            load = alloc.source.op if alloc.source else None
            if not isinstance(load, LoadOp) or DEFAULT in partitions_of(load):
                continue
            if verdict := _matches(
                landing_buffer(load), alloc.result.type, by_name, kernel.version
            ):
                assign(alloc, *partitions_of(load))
            else:
                kernel.remarks.missed(alloc, f"copied through registers: {verdict.reason}")


def _matches(
    loaded: BufferType, wanted: BufferType, by_name: bool, version: TritonVersion
) -> Verdict:
    if wanted.mutable:
        return Verdict(False, "the buffer may be written again")
    if by_name and loaded.encoding is not wanted.encoding:
        names = (str(buffer.encoding).partition("<")[0] for buffer in (loaded, wanted))
        return Verdict(False, "the load's {} is not spelled as the buffer's {}".format(*names))
    return shares_buffer(loaded, wanted, version)
