"""The order of the steps, and the forms through which they take a marked loop."""

from __future__ import annotations

from enum import Enum
from typing import TYPE_CHECKING, Any, cast

from layoutc.dialects import lc, scf, tt, ttg
from layoutc.dialects.lc import channels_of
from layoutc.ir import Op
from layoutc.passmanager.base import DEFINED, Pass

if TYPE_CHECKING:
    from .step import Step


PLANNER, SCHEDULER = "plan-specialization", "schedule-loops"
STEP_ORDER = (
    PLANNER,
    "open-scopes",
    "join-scopes",
    "swap-operands",
    "fold-views",
    "size-consumers",
    "deal-tiles",
    "fold-scales",
    "flush-weights",
    "prefetch-scalars",
    "load-early",
    "simplify-accumulators",
    "partition",
    "place-buffers",
    "make-channels",
    "share-rings",
    "split-partitions",
    "divide-rows",
    "alternate-tiles",
    "band-rescaling",
    "defer-reductions",
    "store-directly",
    "stage-stores",
    "sink-descriptors",
    "fit-rings",
    "issue-ahead",
    "lighten-scores",
    "overlap-softmax",
    "overlap-dots",
    "take-turns",
    SCHEDULER,
    "expand-schedules",
    "hand-over-early",
    "sink-indices",
    "tabulate-tiles",
    "hoist-divisions",
    "share-registers",
    "order-accesses",
    "buffer-descriptors",
    "lower-channels",
)
RETIRED = frozenset("load-early issue-ahead overlap-softmax overlap-dots take-turns".split())
"""These run only when they are named. They keep their places for pipelines that were written with them."""


class Form(Enum):
    """Each has the step that makes it, and its description."""

    MARKED = PLANNER, "a marked loop"
    SEQUENTIAL = "open-scopes", "an lc.scope without partitions"
    PARTITIONED = "partition", "an lc.scope with partitions and no channels"
    CONNECTED = "make-channels", "an lc.scope with channels"
    SPLIT = "split-partitions", "a ttg.warp_specialize with channels"

    def __init__(self, maker: str, description: str) -> None:
        self.maker, self.description = maker, description

    @property
    def following(self) -> Form:
        forms = list(Form)
        return forms[forms.index(self) + 1]


def form_of(scope: Op) -> Form:
    if isinstance(scope, scf.For):
        return Form.MARKED
    if isinstance(scope, ttg.WarpSpecialize):
        return Form.SPLIT
    if channels_of(scope):
        return Form.CONNECTED
    return Form.PARTITIONED if lc.roles_of(scope) else Form.SEQUENTIAL


def scopes_in(function: tt.Func) -> list[Op]:
    """Those that have been opened, and not yet lowered."""
    return [
        op
        for op in function.walk()
        if isinstance(op, lc.Scope) or (isinstance(op, ttg.WarpSpecialize) and channels_of(op))
    ]


def place_of(step: str) -> int:
    return STEP_ORDER.index(step)


def steps_between(earlier: str, later: str | None = None) -> list[Step[Any]]:
    """With their default options, and without the two that are named."""
    names = STEP_ORDER[place_of(earlier) + 1 : place_of(later) if later else None]
    return [cast("Step[Any]", DEFINED[name]()) for name in names if name not in RETIRED]


def with_retired(steps: list[Pass]) -> list[Pass]:
    """Each retired step in its place, if the scheduler is there for them to stand in for."""
    waiting = sorted(RETIRED, key=place_of) if any(s.name == SCHEDULER for s in steps) else []
    listed: list[Pass] = []
    for step in steps:
        while waiting and step.name in STEP_ORDER and place_of(waiting[0]) < place_of(step.name):
            listed.append(DEFINED[waiting.pop(0)]())
        listed.append(step)
    return listed


def steps_to_run(listed: list[Pass]) -> list[Pass]:
    """The scheduler does the work of all the retired steps, so it cannot do that of only some."""
    named = RETIRED.intersection(step.name for step in listed)
    idle = {SCHEDULER} if named and named != RETIRED else RETIRED
    return [step for step in listed if step.name not in idle]
