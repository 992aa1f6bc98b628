"""The attribute `lc.plan`: all that has been decided about one specialized loop.

It stands on the marked loop, then on its `lc.scope`, then on its `ttg.warp_specialize`, until the
channels are lowered. An entry that is missing has not been decided yet.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, fields, is_dataclass
from functools import lru_cache
from typing import Any

from layoutc.dialects import loop_schedule
from layoutc.ir.attributes import Array, Attribute, Bool, Dictionary, Integer, String, quote
from layoutc.ir.op import Op, require
from layoutc.layouts.linear import is_power_of_two

PLAN = "lc.plan"
_WORKER_ROLES = "mma", "load", "rescale", "epilogue"
_DEALS = "auto", "strided", "halving"
MOST_STAGES = 64
MOST_CONSUMERS = 3


def _entry(kind: Any, allows: Callable[[Any], object] = lambda _: True, takes: str = "") -> Any:
    return field(default=None, metadata={"kind": kind, "allows": allows, "takes": takes})


def _count(low: int, high: int = 1 << 31) -> Any:
    upto = f" to {high}" * (high < 1 << 31)
    return _entry(int, lambda n: low <= n <= high, f"an integer from {low}{upto}")


def _truth() -> Any:
    return _entry(bool, takes="true or false")


def _split() -> Any:
    return _entry(str, ("rows", "tiles").__contains__, '"rows" or "tiles"')


def _are_roles(roles: tuple[str, ...]) -> bool:
    workers = tuple(role for role in _WORKER_ROLES if role in roles)
    return bool(workers) and roles == ("compute", *workers)


def _are_register_counts(counts: tuple[int, ...]) -> bool:
    return all(count in range(24, 257, 8) for count in counts)


@dataclass(frozen=True)
class Baseline:
    """What plain Triton would make of the kernel's loops."""

    programs: int | None = _count(0)
    """Those on one multiprocessor. With 0, it could not launch."""
    warps: int | None = _count(1)
    prefetches: bool | None = _truth()
    """Whether the dots' operands are loaded in an earlier trip."""
    by_pointers: bool | None = _truth()
    """Whether any of those operands is loaded through pointers."""
    copies: bool | None = _truth()
    """Whether a right operand goes from registers through shared memory."""
    spills: bool | None = _truth()
    is_crowded: bool | None = _truth()
    """Whether over eight warps are resident, and would still fit beside the smallest loaders."""
    merges: bool | None = _truth()
    """Whether only a plan that merges neighbouring programs would do better."""
    turns: bool | None = _truth()
    """Whether `cp.async` transposes an operand word by word."""

    @property
    def programs_to_keep(self) -> int:
        """The resident programs for which a plan gives up registers and slots."""
        return (self.is_crowded and self.programs) or 1


@dataclass(frozen=True)
class PlanOptions:
    """What the planner was told: the options of `warp-specialize` that are not at their defaults."""

    match: str | None = _entry(str, ("equivalent", "exact").__contains__, '"equivalent" or "exact"')
    num_stages: int | None = _count(1, MOST_STAGES)
    assume_disjoint: bool | None = _truth()
    shared_bytes: int | None = _count(0)
    consumers: int | None = _count(1, MOST_CONSUMERS)
    multiprocessors: int | None = _count(0)
    baseline: Baseline | None = field(default=None, metadata={"kind": Baseline})
    """From `choose-loops`: the plan is given up unless it beats this."""
    deal: str | None = _entry(str, _DEALS.__contains__, '"auto", "strided" or "halving"')
    join_scopes: bool | None = _truth()
    exact_floats: bool | None = _truth()
    split: str | None = _split()
    schedule_stages: int | None = _count(1, loop_schedule.MOST_STAGES)


@dataclass(frozen=True)
class ScopePlan:
    after: str | None = _entry(str, takes="the name of a step")
    """The last step that has run."""
    options: PlanOptions = field(default=PlanOptions(), metadata={"kind": PlanOptions})
    stages: int | None = _count(1, MOST_STAGES)
    """The trips by which loads may run ahead."""
    joined: bool | None = _truth()
    """Whether the scope takes in the function's later ones. It is left out if there are none."""
    consumers: int | None = _count(1, MOST_CONSUMERS)
    """The compute partitions."""
    split: str | None = _split()
    """With "tiles" they take turns over whole tiles. Otherwise they divide each tile's rows."""
    warps: int | None = _entry(int, (4, 8, 16).__contains__, "4, 8 or 16")
    """Those of each consumer."""
    persistent: bool | None = _truth()
    """Whether one program on each multiprocessor loops over the whole grid's tiles."""
    roles: tuple[str, ...] | None = _entry(
        [str], _are_roles, '"compute", then any of "mma", "load", "rescale" and "epilogue"'
    )
    failed_roles: tuple[str, ...] | None = _entry(
        [str], set(_WORKER_ROLES[2:]).issuperset, 'a list of "rescale" and "epilogue"'
    )
    """Those that were rehearsed and given up, so that the planner does not choose them again."""
    loader_warps: int | None = _entry(int, (1, 4).__contains__, "1 or 4")
    """Those of a loader whose threads compute addresses."""
    direct_stores: bool | None = _truth()
    """Whether results leave through pointers in the dot's own layout."""
    store_slices: tuple[int, ...] | None = _entry(
        [int], lambda counts: all(map(is_power_of_two, counts)), "a list of powers of two"
    )
    """For each descriptor that is stored through, the slices in which a tile goes out."""
    depths: tuple[int, ...] | None = _entry(
        [int], lambda depths: all(depth > 0 for depth in depths), "a list of depths from 1"
    )
    """The slots of each channel that holds buffers, in the order of the `lc.channel` ops."""
    resident_programs: int | None = _count(1, 32)
    """Those that are to fit on one multiprocessor."""
    registers: tuple[int, ...] | None = _entry(
        [int], _are_register_counts, "a list of multiples of 8 from 24 to 256"
    )
    """For each worker, what its threads ask for by `setmaxnreg`. If empty, none asks."""

    @property
    def divides_rows(self) -> bool:
        return self.consumers == 2 and self.split != "tiles"


def plan_of(op: Op) -> ScopePlan:
    attribute = op.attributes.get(PLAN)
    return ScopePlan() if attribute is None else _decoded(attribute)


def set_plan(op: Op, plan: ScopePlan) -> None:
    op.attributes[PLAN] = _encode(plan)


@lru_cache(maxsize=1024)
def _decoded(attribute: Attribute) -> ScopePlan:
    plan: ScopePlan = _decode_record(ScopePlan, attribute, PLAN)
    return plan


def _decode_record(kind: Any, attribute: Attribute, name: str) -> Any:
    require(isinstance(attribute, Dictionary), f"'{name}' must be a dictionary")
    assert isinstance(attribute, Dictionary)
    declared, values = {entry.name: entry.metadata for entry in fields(kind)}, {}
    for key, written in attribute.entries:
        require(
            key in declared, f"'{name}' has no entry {quote(key)}; it has {', '.join(declared)}"
        )
        entry = declared[key]
        if is_dataclass(entry["kind"]):
            values[key] = _decode_record(entry["kind"], written, key)
            continue
        values[key] = _decode(entry["kind"], written)
        is_valid = values[key] is not None and entry["allows"](values[key])
        require(is_valid, f"'{key}' of its plan takes {entry['takes']}")
    return kind(**values)


def _decode(kind: Any, attribute: Attribute) -> Any:
    """None if the attribute is of another kind."""
    if isinstance(kind, list):
        if not isinstance(attribute, Array):
            return None
        items = tuple(_decode(kind[0], item) for item in attribute.items)
        return None if None in items else items
    is_of_kind = isinstance(attribute, Bool | Integer | String) and type(attribute.value) is kind
    return attribute.value if is_of_kind else None  # type: ignore[union-attr]


def _encode(value: object) -> Attribute:
    if isinstance(value, ScopePlan | PlanOptions | Baseline):
        entries = (
            (entry.name, getattr(value, entry.name), entry.default) for entry in fields(value)
        )
        return Dictionary(tuple((key, _encode(v)) for key, v, default in entries if v != default))
    if isinstance(value, tuple):
        return Array(tuple(map(_encode, value)))
    if isinstance(value, str):
        return String(value)
    assert isinstance(value, int)
    return Bool(value) if isinstance(value, bool) else Integer(value)
