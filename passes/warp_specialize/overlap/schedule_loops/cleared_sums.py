"""A flattened loop zeroes its sum after each tile. If the next dot ignores it instead, it can run on."""

from __future__ import annotations

from layoutc.analysis.dataflow import merged_into
from layoutc.analysis.pipelining.running_sums import sums_in_parts
from layoutc.dialects import arith, scf, ttng
from layoutc.ir import Builder
from layoutc.ir.types import I1


def clear_by_flag(loop: scf.For, index: int) -> None:
    """For the value that the loop carries at this index, if it is such a sum."""
    argument, cleared = loop.carried[index], loop.yielded[index]
    choice, dot = cleared.op, next(iter(argument.uses), None)
    if not isinstance(dot, ttng.WarpGroupDot) or dot.c is not argument or dot.use_c:
        return
    # Triton adds the parts to the old sum whatever the flag says.
    if dot.block is not loop.body or sums_in_parts(dot):
        return
    uses = sum(argument.uses.values()) + sum(cleared.uses.values())
    is_private = uses == 2 and not loop.results[index].uses
    if (
        not is_private
        or not isinstance(choice, scf.If | arith.Select)
        or choice.condition.type is not I1
    ):
        return
    options = merged_into(cleared) or choice.operands[1:]
    zeros = [arith.is_zero(value) for value in options]
    if sum(zeros) != 1 or choice.contains(kept := options[zeros[0]]):
        return
    builder = Builder.after(choice)
    keeps = builder.value(
        arith.XOrI, lhs=choice.condition, rhs=arith.constant(builder, zeros[0], I1)
    )
    dot.use_c, _ = loop.carry(arith.constant(Builder.before(loop), True, I1), "keeps")
    scf.yield_also(loop.body, keeps)
    cleared.replace_uses(kept)
    if isinstance(choice, scf.If):
        choice.drop_results({choice.results.index(cleared)})
    else:
        choice.erase()
