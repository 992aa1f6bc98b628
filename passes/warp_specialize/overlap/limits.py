"""What a schedule must keep to, beside its dependences. The scheduler asks, and the expander checks."""

from __future__ import annotations

from typing import TYPE_CHECKING

from layoutc.analysis.effects import accesses_in
from layoutc.analysis.pipelining.costs import TensorCoreOp
from layoutc.dialects import lc, scf, ttg, ttng
from layoutc.dialects.loop_schedule import SYNCHRONOUS, Places
from layoutc.rewrite.fusion import is_sum, path_to_product, readers_of

if TYPE_CHECKING:
    from layoutc.analysis.pipelining.trip import Trip


def why_one_stage(trip: Trip) -> str | None:
    """What keeps any op but a release from coming a trip late."""
    loop = trip.loop
    if not loop or not trip.is_body:
        return "the dots stand in a branch"
    nested = (inner for op in trip.ops for inner in op.walk()[1:])
    if any(isinstance(op, scf.For | TensorCoreOp) for op in nested):
        return "the loop holds another loop, or a branch with dots"
    if any(each.readers or len(each.values) > len(each.dots) + 2 for each in trip.sums):
        return "a branch uses the sum"
    if loop.find(ttg.Alloc):
        return "the trip fills a buffer of its own, of which there is only one"
    for carried, yielded in zip(loop.carried, loop.yielded, strict=True):
        if path_to_product(yielded) and any(map(is_sum, readers_of(carried))):
            return "a product would be fused with the next trip's sum"
    return None


def is_one_burst(trip: Trip, places: Places) -> bool:
    """Whether a consumer can issue all of a trip's dots with no wait for one, or for the other consumer."""
    if (
        not trip.loop
        or not trip.is_body
        or not trip.dots
        or len(trip.loop.find(ttng.WarpGroupDot)) != len(trip.dots)
    ):
        return False
    orders = [places[dot].order for dot in trip.dots]
    between = [op for op in trip.ops if min(orders) < places[op].order <= max(orders)]
    if any(op.find(lc.Exit) or accesses_in(op) for op in between):
        return False
    if any(each not in trip.slots for op in between for each in op.find(lc.Entry)):
        return False
    if any(SYNCHRONOUS in dot.attributes and places[dot].order < max(orders) for dot in trip.dots):
        return False
    return not any(
        edge["awaits"] and places[op].stage + edge["distance"] == places[dot].stage
        for op in between
        for dot, _, edge in trip.graph.in_edges(op, data=True)
    )
