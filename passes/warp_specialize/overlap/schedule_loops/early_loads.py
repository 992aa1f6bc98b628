"""Starts small loads above the loop of dots that precedes them, which then hides their latency."""

from __future__ import annotations

import networkx as nx

from layoutc.analysis.pipelining.costs import Costs
from layoutc.analysis.pipelining.modulo import within_a_trip
from layoutc.analysis.pipelining.rings import Rings
from layoutc.analysis.pipelining.trip import Trip
from layoutc.dialects import tt, ttng
from layoutc.heuristics import REGISTERS_BESIDE_A_DOT, REGISTERS_BESIDE_A_LOOP
from layoutc.ir import Block, Effects, Op
from layoutc.rewrite.code_motion import hoist_after


def start_loads_early(block: Block, rings: Rings, costs: Costs) -> None:
    """For a block that gets no schedule: one whose dots take too long for any model to matter."""
    passes: dict[Op, Op] = {}
    dots = None
    for op in block:
        dots = op if op.find(ttng.WarpGroupDot) else dots
        if isinstance(op, tt.Load) and dots and dots.previous:
            most = REGISTERS_BESIDE_A_LOOP if dots.regions else REGISTERS_BESIDE_A_DOT
            passes |= {op: dots} if costs.registers(op.result) <= most else {}
    if not passes:
        return
    within = within_a_trip(Trip(block, rings).graph)
    place = {op: index for index, op in enumerate(block)}
    for load, dots in passes.items():
        needed = (op for op in nx.ancestors(within, load) if place[op] >= place[dots])
        if all(op.effects is Effects.NONE or op in passes for op in needed) and dots.previous:
            hoist_after(load, dots.previous)
