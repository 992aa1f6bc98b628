"""Keeps floats fused as plain Triton fuses them.

LLVM makes one fused multiply-add of a product and a sum that stand in the same basic block, with
nothing between them but ops that leave each element in its thread. The product is then not rounded.
That is no matter of one ulp: `exp2(x * c - max(x * c))` overflows for large x only if it is fused.
"""

from __future__ import annotations

from typing import Any

from layoutc.dialects import arith, scf, tt
from layoutc.ir import AnyValue, Builder, Op
from layoutc.ir.attributes import String
from layoutc.ir.types import F32, element_of
from layoutc.passmanager import erase_unused

_MOVES_NOTHING = tt.Broadcast | tt.ExpandDims | tt.Splat | tt.Trans | tt.Reshape


def is_sum(op: Op) -> bool:
    is_total = isinstance(op, tt.Fold) and bool(op.find(arith.AddF))
    return is_total or isinstance(op, arith.AddF | arith.SubF)


def product_behind(value: AnyValue) -> list[Op]:
    """The product that a sum of this value would be fused with, and the ops from there on."""
    ops: list[Op] = []
    while isinstance(value.op, _MOVES_NOTHING):
        ops.insert(0, value.op)
        value = value.op.source
    return [value.op, *ops] if isinstance(value.op, arith.MulF) else []


def feeds_a_sum(value: AnyValue) -> bool:
    """Whether a product in this value's place could be fused, were no mask in the way."""
    moves = _MOVES_NOTHING | arith.Select
    moved = (user.result for user in value.uses if isinstance(user, moves))
    return any(map(is_sum, value.uses)) or any(map(feeds_a_sum, moved))


def fuse_across(branch: Op) -> None:
    """A new branch has cut a block in two. Each product follows its sum into the second part."""
    assert branch.block is not None
    ops = list(branch.block)
    position = ops.index(branch)
    before = set(ops[:position])
    copies: dict[Any, Any] = {}
    for user in filter(is_sum, ops[position + 1 :]):
        for value in dict.fromkeys(user.operands):
            chain = product_behind(value)
            if chain and chain[0] in before:
                for op in chain:
                    if op not in copies:
                        Builder.before(user).insert(op.clone(copies))
                value.replace_uses(copies[value], [user])
    erase_unused(op for op in copies if isinstance(op, Op))


def keep_apart(root: Op) -> None:
    """Pins down the rounding of products that only a mask or a loop's entry keeps from a sum.

    Once rows are divided or a trip is peeled, LLVM may see through either.
    """
    for op in root.walk():
        pairs: list[tuple[AnyValue, AnyValue]] = []
        if isinstance(op, arith.Select):
            pairs = [(op.if_true, op.result), (op.if_false, op.result)]
        elif isinstance(op, scf.For):
            pairs = list(zip(op.initial, op.carried, strict=True))
        for value, passed_on in pairs:
            chain = product_behind(value)
            if chain and element_of(value.type) is F32 and feeds_a_sum(passed_on):
                value.replace_uses(_rounded(chain, op), [op])
                erase_unused([value.op])


def _rounded(chain: list[Op], user: Op) -> AnyValue:
    """Neither LLVM nor ptxas fuses a product that names its rounding."""
    product, *moves = chain
    builder, (result,) = Builder.before(user), product.results
    rounded = builder.value(
        tt.InlineAsm,
        result.type,
        name=result.name,
        attributes={"constraints": String("=f,f,f")},
        text="mul.rn.f32 $0, $1, $2;",
        sources=product.operands,
        is_pure=True,
        packed=1,
    )
    copies: dict[Any, Any] = {result: rounded}
    for op in moves:
        rounded = builder.insert(op.clone(copies)).results[0]
    return rounded
