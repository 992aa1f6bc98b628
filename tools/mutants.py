"""Small changes to right modules, each of a kind that a person or a pass gets wrong."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import layoutc
from layoutc.dialects import arith, builtin, scf, tt, ttg, ttng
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


def make_plain(op: tt.AtomicRmw | tt.AtomicCas) -> None:
    """A load, and the store that the atomic would make if nobody came in between."""
    builder = Builder.before(op)
    old = builder.value(tt.Load, pointer=op.pointer)
    if isinstance(op, tt.AtomicCas):
        matches = builder.value(arith.CmpI, predicate="eq", lhs=old, rhs=op.expected)
        builder.add(tt.Store, pointer=op.pointer, value=op.value, mask=matches)
    else:
        add = arith.AddF if op.kind == "fadd" else arith.AddI
        new = op.value if op.kind == "exch" else builder.value(add, lhs=old, rhs=op.value)
        builder.add(tt.Store, pointer=op.pointer, value=new, mask=op.mask)
    op.replace_with(old)


def _changing(field: str, old: str, new: str) -> Mutation:
    return (
        lambda op: isinstance(op, tt.Atomic) and getattr(op, field) == old,
        lambda op: setattr(op, field, new),
    )


def _store_before(op: Op) -> Op | None:
    earlier = op.previous
    while earlier is not None and not isinstance(earlier, tt.Store | tt.Atomic):
        earlier = earlier.previous
    return earlier


def _releases(op: Op) -> bool:
    return isinstance(op, tt.Atomic) and op.ordering in ("release", "acq_rel")


def release_early(op: tt.Atomic) -> None:
    """Moves the last store before a release behind it."""
    store = _store_before(op)
    assert store is not None and op.next is not None
    store.move_before(op.next)


Mutation = tuple[Callable[[Op], object], Callable[[Any], None]]
BETWEEN_PROGRAMS: dict[str, Mutation] = {
    "drop an atomic": (lambda op: isinstance(op, tt.Atomic) and not op.result.uses, delete),
    "drop a spin": (lambda op: isinstance(op, scf.While), delete),
    "make an atomic plain": (lambda op: isinstance(op, tt.Atomic), make_plain),
    "relax an acquire": _changing("ordering", "acquire", "relaxed"),
    "relax a release": _changing("ordering", "release", "relaxed"),
    "only acquire": _changing("ordering", "acq_rel", "acquire"),
    "only release": _changing("ordering", "acq_rel", "release"),
    "narrow the scope": _changing("scope", "gpu", "cta"),
    "drop a barrier": (lambda op: isinstance(op, builtin.Barrier | ttg.Barrier), delete),
    "release early": (lambda op: _releases(op) and _store_before(op), release_early),
}
KINDS: dict[str, Mutation] = {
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


def mutants(text: str, kinds: Mapping[str, Mutation] = KINDS) -> Iterator[tuple[str, int, str]]:
    """Each as (kind, the op's line, the changed module's text)."""
    ops = layoutc.parse(text).walk()
    for kind, (applies, mutate) in kinds.items():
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
