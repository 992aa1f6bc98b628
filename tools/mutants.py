"""Small changes to right modules, each of a kind that a person or a pass gets wrong."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import layoutc
from layoutc.dialects import arith, ttg, ttng
from layoutc.ir import Builder, Op
from layoutc.layouts import NvmmaShared
from layoutc.sim.launch import Simulation
from tools.case import Problem

WAITS = ttng.WaitBarrier | ttng.TmaStoreWait
SIGNALS = ttng.ArriveBarrier | ttng.Commit | ttng.BarrierExpect


def delete(op: Op) -> None:
    op.erase()


def skip_dot_wait(op: ttng.WarpGroupDotWait) -> None:
    op.replace_with(*op.operands)


def flip_parity(op: ttng.WaitBarrier) -> None:
    builder = Builder.before(op)
    op.parity = builder.value(arith.XOrI, lhs=op.parity, rhs=arith.constant(builder, 1))


def raise_count(op: ttng.InitBarrier) -> None:
    op.count += 1


def lower_count(op: ttng.InitBarrier) -> None:
    op.count -= 1


def more_bytes(op: ttng.BarrierExpect) -> None:
    op.size += 16


def fewer_bytes(op: ttng.BarrierExpect) -> None:
    op.size //= 2


def wait_for_less(op: ttng.WarpGroupDotWait) -> None:
    op.pending += 1


def drop_completion(op: ttng.QueuedMma) -> None:
    op.barriers, op.barrier_predicates = op.barriers[1:], op.barrier_predicates[1:]


def _last_read_before(op: Op) -> Op | None:
    readers = (
        ttg.LocalLoad | ttng.TmemLoad | ttng.QueuedMma | ttng.WarpGroupDotWait | ttng.WarpGroupDot
    )
    earlier = op.previous
    while earlier is not None and not isinstance(earlier, readers | ttng.WaitBarrier):
        earlier = earlier.previous
    return earlier if isinstance(earlier, readers) else None


def signal_early(op: Op) -> None:
    """Moves a signal, and the arithmetic for it, above the last use of the slot."""
    reader = _last_read_before(op)
    assert reader is not None
    between = []
    while (following := reader.next) and following is not op:
        between.append(following)
        following.detach()
    needed = set(op.operands)
    for other in reversed(between):
        if not needed.isdisjoint(other.results):
            needed.update(other.operands)
    for other in between:
        other.move_before(op if needed.isdisjoint(other.results) else reader)
    op.move_before(reader)


def other_layout(op: ttg.MemdescTrans | ttg.MemdescReshape) -> None:
    type_, encoding = op.result.type, op.result.type.encoding
    assert isinstance(encoding, NvmmaShared)
    op.result.type = replace(type_, encoding=replace(encoding, swizzle=encoding.swizzle // 2))


def _is_swizzled_view(op: Op) -> bool:
    if not isinstance(op, ttg.MemdescTrans | ttg.MemdescReshape):
        return False
    return isinstance(op.result.type.encoding, NvmmaShared) and op.result.type.encoding.swizzle > 32


KINDS: dict[str, tuple[Callable[[Op], object], Callable[[Any], None]]] = {
    "delete a wait": (lambda op: isinstance(op, WAITS), delete),
    "delete a dot wait": (lambda op: isinstance(op, ttng.WarpGroupDotWait), skip_dot_wait),
    "wait for fewer dots": (lambda op: isinstance(op, ttng.WarpGroupDotWait), wait_for_less),
    "delete a signal": (lambda op: isinstance(op, SIGNALS), delete),
    "delete a completion": (
        lambda op: isinstance(op, ttng.QueuedMma) and op.barriers,
        drop_completion,
    ),
    "delete a fence": (lambda op: isinstance(op, ttng.FenceAsyncShared), delete),
    "flip a parity": (lambda op: isinstance(op, ttng.WaitBarrier), flip_parity),
    "raise a count": (lambda op: isinstance(op, ttng.InitBarrier), raise_count),
    "lower a count": (lambda op: isinstance(op, ttng.InitBarrier) and op.count > 1, lower_count),
    "expect more bytes": (lambda op: isinstance(op, ttng.BarrierExpect), more_bytes),
    "expect fewer bytes": (lambda op: isinstance(op, ttng.BarrierExpect), fewer_bytes),
    "release early": (
        lambda op: isinstance(op, ttng.ArriveBarrier | ttng.Commit) and _last_read_before(op),
        signal_early,
    ),
    "swap the layout": (_is_swizzled_view, other_layout),
}


def mutants(text: str) -> Iterator[tuple[str, int, str]]:
    """Each as (kind, the op's line, the changed module's text)."""
    ops = layoutc.parse(text).walk()
    for kind, (applies, mutate) in KINDS.items():
        for index in (index for index, op in enumerate(ops) if applies(op)):
            module = layoutc.parse(text)
            op = module.walk()[index]
            place = module.locate(op)
            assert place is not None
            mutate(op)
            yield kind, place.line, str(module)


def outcome(text: str, problem: Problem, seed: int = 0) -> str | None:
    """How a module is caught, or None if it survives."""
    try:
        # Triton is not asked for its barriers, which would take longer than the run.
        report = Simulation(layoutc.parse(text), seed).run(problem.grid, problem.values())
        problem.check()
    except layoutc.SimulationError as error:
        return error.kind
    except AssertionError:
        return "wrong numbers"
    return report.warnings[0].kind if report.warnings else None
