"""The options that steer the planner. Each step that reads one also takes it as its own."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from typing import Literal

from layoutc.dialects import loop_schedule
from layoutc.dialects.scope_plan import MOST_CONSUMERS, MOST_STAGES, PlanOptions
from layoutc.ir import Module
from layoutc.passmanager import Pass, option

MATCH_HELP = "compare a load's and a buffer's layouts as maps, or by name as Triton once did"
NUM_STAGES_HELP = (
    "the depth of the rings (default: the loop's num_stages, else the kernel's, else 3)"
)
DISJOINT_HELP = "take different pointer and descriptor arguments not to overlap"
SHARED_HELP = "the bytes of shared memory to stay within (default: the chip's)"
CONSUMERS_HELP = "on Hopper, the partitions that multiply; 3 take turns over tiles, 2 go by `split`"
SPLIT_HELP = "what two consumers share out: each tile's rows, or a persistent program's tiles"
MULTIPROCESSORS_HELP = "on Hopper, makes kernels persistent for a GPU with this many (0: never)"
DEAL_HELP = "a persistent program's tiles: an equal share, or shares that halve from round to round"
EXACT_HELP = "keep the order of each product and each sum of floats, and keep subnormal weights"
SCHEDULE_STAGES_HELP = "the most trips that a partition works on at once (default: 3)"

_NAMES = {entry.name for entry in fields(PlanOptions)}


@dataclass(frozen=True)
class TakesPlanOptions(Pass):
    match: Literal["equivalent", "exact"] = option("equivalent", MATCH_HELP)
    num_stages: int | None = option(None, NUM_STAGES_HELP, minimum=1, maximum=MOST_STAGES)
    assume_disjoint: bool = option(True, DISJOINT_HELP)
    shared_bytes: int | None = option(None, SHARED_HELP, minimum=0)
    consumers: int | None = option(None, CONSUMERS_HELP, minimum=1, maximum=MOST_CONSUMERS)
    multiprocessors: int | None = option(None, MULTIPROCESSORS_HELP, minimum=0)
    deal: Literal["auto", "strided", "halving"] = option("auto", DEAL_HELP)
    join_scopes: bool = option(True, "on Hopper, let marked loops in sequence become one scope")
    exact_floats: bool = option(False, EXACT_HELP)
    split: Literal["rows", "tiles"] = option("rows", SPLIT_HELP)
    schedule_stages: int | None = option(
        None, SCHEDULE_STAGES_HELP, minimum=1, maximum=loop_schedule.MOST_STAGES
    )


def override(options: PlanOptions, by: Pass) -> PlanOptions:
    """With those of a pass's options that are not at their defaults."""
    given = {
        entry.name: getattr(by, entry.name)
        for entry in fields(by)
        if entry.name in _NAMES and getattr(by, entry.name) != entry.default
    }
    return replace(options, **given)


def for_launching_gpu(options: PlanOptions, module: Module) -> PlanOptions:
    """With the multiprocessors of the module's GPU, where that is known and no number was given."""
    if options.multiprocessors is not None:
        return options
    return replace(options, multiprocessors=module.multiprocessors or None)
