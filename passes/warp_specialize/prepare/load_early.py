"""Starts a consumer's small loads before its dots, which then hide their latency."""

from __future__ import annotations

from dataclasses import dataclass

from layoutc.analysis.dependences import Dependences
from layoutc.analysis.effects import orders_everything
from layoutc.analysis.prefetchable_loads import tile_loads
from layoutc.analysis.resources import demands
from layoutc.dialects import tt, ttng
from layoutc.ir import Op, TensorType
from layoutc.rewrite.code_motion import hoist_after

from ..step import HopperStep, Kernel

_BESIDE_A_DOT = 16
_BESIDE_A_LOOP = 2
"""The registers that a load may hold meanwhile."""


@dataclass(frozen=True)
class LoadEarly(HopperStep, name="load-early"):
    """Moves the load of a bias, a flag or a row of statistics above the dots that precede it."""

    def rewrite(self, kernel: Kernel) -> None:
        for scope in kernel.scopes():
            dependences = Dependences.within(scope)
            tiles = set(tile_loads(scope))
            for load in scope.find(tt.Load):
                dots = None if load in tiles else _dots_before(load)
                if dots is None or not _may_pass(load, dots, dependences):
                    continue
                is_tensor = isinstance(load.result.type, TensorType)
                size = demands.registers_of(load.result, kernel.version) if is_tensor else 1
                if size <= (_BESIDE_A_LOOP if dots.regions else _BESIDE_A_DOT) and dots.previous:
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
