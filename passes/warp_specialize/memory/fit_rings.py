"""`--fit-rings`. Triton itself checks neither kind of memory."""

from __future__ import annotations

from dataclasses import dataclass

from layoutc.dialects import ttg
from layoutc.dialects.scope_plan import plan_of
from layoutc.passmanager import option

from ..kernel import Declined, Kernel, OverBudget
from ..plan_specialization.options import SHARED_HELP
from ..plan_specialization.ring_depths import memories_for, rings_of
from ..step import Step
from ..step_order import Form


@dataclass(frozen=True)
class FitRings(Step[ttg.WarpSpecialize], name="fit-rings"):
    """Gives each ring its planned depth, and checks that all fit in shared and tensor memory.

    ```mlir
    lc.channel @a_b depth 5 {buffers = [...]}
    ```
    becomes, under `depths = [4]`,
    ```mlir
    lc.channel @a_b depth 4 {buffers = [...]}
    ```
    """

    takes = Form.SPLIT
    is_required = True
    shared_bytes: int | None = option(None, SHARED_HELP, minimum=0)

    def rewrite(self, kernel: Kernel, scope: ttg.WarpSpecialize) -> None:
        plan, rings = plan_of(scope), rings_of(scope)
        depths = plan.depths or ()
        if len(depths) != len(rings):
            raise Declined(scope, f"the plan has {len(depths)} depth(s) for {len(rings)} ring(s)")
        for ring, depth in zip(rings, depths, strict=True):
            if depth > ring.depth:
                raise Declined(ring, f"ring '{ring.channel}' can have at most {ring.depth} slot(s)")
            ring.depth = depth
        for memory in memories_for(kernel, plan):
            if (needed := memory.needed(scope)) > memory.limit:
                raise OverBudget(
                    scope,
                    f"the planned rings need {needed} {memory.unit} of {memory.name}, "
                    f"and there are {memory.limit}",
                )
