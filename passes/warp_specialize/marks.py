"""The attributes with which Triton marks loops, and those that tell it to keep off ours."""

from __future__ import annotations

from collections.abc import Iterable

from layoutc.analysis.kernel import loops_around
from layoutc.analysis.triton_pipeliner import NUM_STAGES
from layoutc.dialects import scf
from layoutc.dialects.lc import PIPELINED, PROGRAMS
from layoutc.ir import Op
from layoutc.ir.attributes import Integer
from layoutc.ir.types import I32

MARK = "tt.warp_specialize"
ALONE = "lc.alone"
"""On a marked loop: its scope is not to take in the loops around it."""
UNDIVIDED, UNDEALT = "lc.undivided", "lc.undealt"
"""On a marked loop and then its scope: an earlier attempt with that rewrite has failed."""
DIVIDE, DEALT = "lc.divide", "lc.dealt"
"""On a scope: its rows are to be divided; it loops over the whole grid's tiles."""
UNASKED = "lc.unasked"
"""On a marked loop: the mark is the cost model's, so the user has promised nothing."""
RELAID = "lc.relaid"
"""On a function: its tensors' elements have gone to other threads."""
RETRIES = ALONE, UNDIVIDED, UNDEALT
_SCHEDULE = (
    "loop.stage",
    "loop.cluster",
    "tt.latency",
    "tt.self_latency",
    "tt.scheduled_max_stage",
)


def marked_loops(root: Op) -> list[scf.For]:
    return [loop for loop in root.find(scf.For) if MARK in loop.attributes]


def loops_over_programs(ops: Iterable[Op]) -> set[Op]:
    return {op for op in ops if PROGRAMS in op.attributes}


def forget_schedule(root: Op) -> None:
    """Triton schedules afresh, but a stale schedule would wake its pipeliner for our ops."""
    for op in root.walk():
        if op.attributes:
            for key in _SCHEDULE:
                op.attributes.pop(key, None)


def forget_order(root: Op) -> None:
    for loop in root.find(scf.For):
        for key in PIPELINED, PROGRAMS:
            loop.attributes.pop(key, None)


def unmark(*loops: scf.For) -> None:
    for loop in loops:
        for key in MARK, UNASKED, *RETRIES:
            loop.attributes.pop(key, None)


def keep_pipeliner_out(root: Op) -> None:
    """Any number but 0 lets it make dots asynchronous while their slots' releases stay put.

    In the loops around, it would keep buffers of its own alive beside the rings.
    """
    for loop in root.find(scf.For) + loops_around(root):
        loop.attributes[NUM_STAGES] = Integer(0, I32)
