"""Lets a loop carry one scalar in place of a tensor of addresses or indices that all move alike.

    %moved = scf.for ... iter_args(%at = %start) { ... scf.yield tt.addptr %at, splat(%step) }

becomes

    %total = scf.for ... iter_args(%offset = %c0) {
      %at = tt.addptr %start, splat(%offset) ... scf.yield arith.addi %offset, %step
    }

A pointer's offset has 64 bits, and an index's has the index's own, so both stay exact.
"""

from __future__ import annotations

from collections.abc import Iterable

from layoutc.analysis.affine.polynomials import bits_of
from layoutc.analysis.dataflow import is_tensor, merged_into, text_order
from layoutc.analysis.effects import is_global
from layoutc.analysis.slices import reachable
from layoutc.dialects import arith, scf, tt, ttg
from layoutc.ir import AnyValue, Builder, Op, Type
from layoutc.ir.types import I64, element_of, with_element
from layoutc.rewrite.dead_code import erase_unused
from layoutc.rewrite.elements import Elements, has_elements, tensors_behind

_Steps = list[tuple[AnyValue, type[Op]]]
"""Tensors of equal elements, each with the op that adds or subtracts it."""


def carry_offsets(function: Op, addresses: Iterable[AnyValue]) -> None:
    """For the loops and branches that pass on anything that these tensors are made from."""

    def sources(value: AnyValue) -> list[AnyValue]:
        inputs = merged_into(value) or (value.op.operands if value.op else ())
        return [each for each in inputs if is_tensor(each) and bits_of(each)]

    found = [value for value in reachable(addresses, sources) if merged_into(value)]
    order = text_order(function) if found else {}
    # An inner loop's result must be a sum before the outer loop is looked at.
    ends = {v: order[(v.op or v.block.op or function).walk()[-1]] for v in found}
    for value in sorted(found, key=ends.__getitem__):
        owner = value.op or value.block.op
        if isinstance(owner, scf.If):
            _through_branch(owner, value)
        elif isinstance(owner, scf.For) and value in owner.carried:
            _through_loop(owner, value)


def _is_uniform(value: AnyValue) -> bool:
    makers = [each.op for each in tensors_behind([value])]
    return has_elements([value]) and not any(
        isinstance(op, tt.MakeRange | tt.Load) for op in makers
    )


def _trail(value: AnyValue) -> dict[AnyValue, _Steps]:
    """The values from which this one is reached by uniform steps, the nearest first."""
    trail: dict[AnyValue, _Steps] = {value: []}
    while isinstance(op := value.op, tt.AddPtr | arith.AddI | arith.SubI | ttg.ConvertLayout):
        steps, (value, *others) = trail[value], op.operands
        if isinstance(op, arith.AddI) and _is_uniform(value):
            value, others = others[0], [value]
        if not all(map(_is_uniform, others)):
            break
        kind = arith.SubI if isinstance(op, arith.SubI) else arith.AddI
        trail[value] = steps + [(step, kind) for step in others]
    return trail


def _offset_type(value: AnyValue) -> Type:
    return I64 if is_global(value) else element_of(value.type)


def _summed(builder: Builder, total: AnyValue, steps: _Steps) -> AnyValue:
    elements = Elements(lambda value: builder)
    for step, kind in steps:
        scalar = elements.at(step)
        if scalar.type is not total.type:
            scalar = builder.value(arith.ExtSI, total.type, source=scalar)
        total = builder.value(kind, lhs=total, rhs=scalar)
    return total


def _replace(builder: Builder, old: AnyValue, start: AnyValue, offset: AnyValue) -> None:
    if old.uses:
        spread = builder.value(tt.Splat, with_element(old.type, offset.type), source=offset)
        if is_global(old):
            old.replace_uses(builder.value(tt.AddPtr, pointer=start, offset=spread, name=old.name))
        else:
            old.replace_uses(builder.value(arith.AddI, lhs=start, rhs=spread, name=old.name))


def _through_loop(loop: scf.For, carried: AnyValue) -> None:
    index = loop.carried.index(carried)
    start, yielded, result = loop.initial[index], loop.yielded[index], loop.results[index]
    if (steps := _trail(yielded).get(carried)) is None or bits_of(carried) == 1:
        return
    zero = arith.constant(Builder.before(loop), 0, _offset_type(carried))
    offset, total = loop.carry(zero, "offset")
    scf.yield_also(loop.body, _summed(Builder.at_end(loop.body), offset, steps))
    _replace(Builder.at_start(loop.body), carried, start, offset)
    _replace(Builder.after(loop), result, start, total)
    yielded = loop.yielded[index]
    loop.drop_results({index})
    erase_unused([yielded.op])


def _through_branch(branch: scf.If, result: AnyValue) -> None:
    index = branch.results.index(result)
    yielded = [block.terminator.operands[index] for block in branch.blocks]
    trails = list(map(_trail, yielded))
    shared = (v for v in trails[0] if v in trails[1] and v.type is result.type)
    if (start := next(shared, None)) is None or bits_of(result) == 1:
        return
    zero = arith.constant(Builder.before(branch), 0, _offset_type(result))
    for block, trail in zip(branch.blocks, trails, strict=True):
        scf.yield_also(block, _summed(Builder.at_end(block), zero, trail[start]))
    name = branch.results[0].name
    _replace(Builder.after(branch), result, start, branch.add_result(zero.type, name))
    branch.drop_results({index})
    erase_unused(value.op for value in yielded)
