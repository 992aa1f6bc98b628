"""Starts a consumer's small loads before its dots, which then hide their latency."""

from __future__ import annotations

from dataclasses import dataclass

from layoutc.analysis.dataflow import is_tensor
from layoutc.analysis.dependences import Dependences
from layoutc.analysis.effects import orders_everything
from layoutc.analysis.prefetchable_loads import tile_loads
from layoutc.analysis.resources.registers import registers_of
from layoutc.dialects import lc, tt, ttng
from layoutc.heuristics import REGISTERS_BESIDE_A_DOT, REGISTERS_BESIDE_A_LOOP
from layoutc.ir import Op
from layoutc.rewrite.code_motion import hoist_after

from ..kernel import Kernel
from ..step import Step
from ..step_order import Form


@dataclass(frozen=True)
class LoadEarly(Step[lc.Scope], name="load-early"):
    """Moves the load of a bias, a flag or a row of statistics above the dots that precede it.

    ```mlir
    %scores = ttng.warp_group_dot ...
    %bias = tt.load %row
    ```
    becomes
    ```mlir
    %bias = tt.load %row
    %scores = ttng.warp_group_dot ...
    ```
    """

    takes = Form.SEQUENTIAL
    is_hopper_only = True

    def rewrite(self, kernel: Kernel, scope: lc.Scope) -> None:
        loads = scope.find(tt.Load)
        if not loads:
            return
        dependences, tiles = Dependences.within(scope), set(tile_loads(scope))
        for load in loads:
            dots = None if load in tiles else _dots_before(load)
            if dots is None or not _may_pass(load, dots, dependences):
                continue
            size = registers_of(load.result, kernel.version) if is_tensor(load.result) else 1
            if (
                size <= (REGISTERS_BESIDE_A_LOOP if dots.regions else REGISTERS_BESIDE_A_DOT)
                and dots.previous
            ):
                hoist_after(load, dots.previous)


def _may_pass(load: Op, dots: Op, dependences: Dependences) -> bool:
    passed, op = load.walk(), dots
    while op is not load:
        passed += op.walk()
        assert op.next is not None
        op = op.next
    writes = set(passed).intersection(dependences.writes)
    is_overwritten = any(dependences.may_overlap(write, load) for write in writes)
    return not is_overwritten and not any(map(orders_everything, passed))


def _dots_before(load: Op) -> Op | None:
    """The nearest op in the load's block that is a dot, or holds one."""
    op = load.previous
    while op is not None and not op.find(ttng.WarpGroupDot):
        op = op.previous
    return op
