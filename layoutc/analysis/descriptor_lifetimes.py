"""For how long a descriptor that a loop makes is used, and by which ops.

A descriptor is 128 bytes of scratch memory, which each run of its `tt.make_tensor_descriptor`
overwrites. Its *age* is the number of times that the op has run again since it was made.
"""

from __future__ import annotations

from collections.abc import Iterable

from layoutc.analysis.slices import forward_slice
from layoutc.dialects import scf, tt
from layoutc.ir import AnyValue, Block, DescriptorType, Op

OLDEST_KEPT = 8
"""A descriptor that gets older than this is taken to be kept for any number of trips."""

_Ages = dict[AnyValue, int]


def is_descriptor(value: AnyValue) -> bool:
    return isinstance(value.type, DescriptorType)


def users_of(make: tt.MakeDescriptor) -> list[Op]:
    """The ops that may copy through the descriptor, also after loops and branches pass it on."""
    names = filter(is_descriptor, forward_slice([make.result], is_descriptor))
    users = (user for name in names for user in name.uses)
    return [user for user in dict.fromkeys(users) if not _passes_on(user)]


def _passes_on(op: Op) -> bool:
    return isinstance(op, scf.For | scf.Yield) or any(map(is_descriptor, op.results))


def greatest_age(make: tt.MakeDescriptor, within: Block) -> int | None:
    """That of any of the op's descriptors when it is used in a block. None if there is no bound."""
    greatest = 0

    def run(block: Block, ages: _Ages) -> _Ages:
        nonlocal greatest
        for op in block:
            taken = [ages[value] for value in op.operands if value in ages]
            if op is make:
                ages = {value: min(age + 1, OLDEST_KEPT + 1) for value, age in ages.items()}
                ages[make.result] = 0
            elif isinstance(op, scf.For):
                ages, before = _renamed(ages, op.initial, op.carried), None
                while ages != before:
                    after = _renamed(run(op.body, ages), op.yielded, op.carried)
                    ages, before = _joined([ages, after]), ages
                ages = _renamed(ages, op.carried, op.results)
            elif isinstance(op, scf.If):
                ends = [
                    _renamed(run(b, ages), b.terminator.operands, op.results) for b in op.blocks
                ]
                ages = _joined(ends + [ages] * (len(ends) < 2))
            elif not _passes_on(op):
                inside = (ages.get(v, 0) for inner in op.walk() for v in inner.operands)
                greatest = max(greatest, *inside, 0)
            elif taken:
                ages = ages | dict.fromkeys(filter(is_descriptor, op.results), max(taken))
        return ages

    run(within, {})
    return greatest if greatest <= OLDEST_KEPT else None


def _renamed(ages: _Ages, old: Iterable[AnyValue], new: Iterable[AnyValue]) -> _Ages:
    pairs = dict(zip(new, old, strict=True))
    kept = {value: age for value, age in ages.items() if value not in pairs}
    return kept | {value: ages[source] for value, source in pairs.items() if source in ages}


def _joined(paths: list[_Ages]) -> _Ages:
    return {value: max(ages.get(value, 0) for ages in paths) for each in paths for value in each}
