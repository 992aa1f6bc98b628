"""Keeps each float product fused with the sums that it was fused with, and with no others.

LLVM fuses a product with a sum in the same basic block. Across blocks ptxas does, if nothing but
sums uses the product. A choice between the two, such as a mask, keeps them apart. That is no matter
of one ulp: for large x, `exp2(x * c - max(x * c))` overflows only if the product is fused.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import filterfalse

from layoutc.analysis.dataflow import only_user, passed_on_as, text_order
from layoutc.analysis.slices import backward_slice, reachable, users_through
from layoutc.dialects import arith, cf, scf, tt
from layoutc.ir import AnyValue, Builder, Op
from layoutc.ir.attributes import Attribute, Bool, Integer, String
from layoutc.ir.types import F32, I32, element_of, with_element
from layoutc.rewrite.dead_code import erase_unused
from layoutc.rewrite.rematerialize import rematerialize

_SUMS = arith.AddF | arith.SubF
_ENDS_A_BLOCK = scf.Structured | scf.While | cf.Jump
_REGISTERS = {16: "h", 32: "f", 64: "d"}


def _is_view(op: Op) -> bool:
    return isinstance(op, tt.Splat | tt.Rearrangement) or op.name == "arith.negf"


def _views_of(value: AnyValue) -> list[AnyValue]:
    """The value, and its elements in other shapes or with the other sign."""
    return reachable([value], lambda view: (op.results[0] for op in view.uses if _is_view(op)))


def readers_of(value: AnyValue) -> list[Op]:
    return users_through(value, _is_view)


def is_sum(op: Op) -> bool:
    return isinstance(op, _SUMS)


def path_to_product(value: AnyValue) -> list[AnyValue]:
    """The values from this view of a product back to the product; none if it is no such view."""
    path = [value]
    while (op := path[-1].op) and _is_view(op):
        path.append(op.operands[0])
    return path if isinstance(op, arith.MulF) else []


def fold_into_choices(root: Op, is_wanted: Callable[[Op], bool]) -> bool:
    """Does what LLVM would, so that the IR shows which products stand next to a sum.

    Where k and c are constants, `where(mask, x, k) * c` becomes `where(mask, x * c, k * c)`, and
    likewise for a sum. Says whether anything changed.
    """
    folded = False
    for select in filter(is_wanted, root.find(arith.Select)):
        while op := _folds_into(select):
            builder, sides = Builder.before(op), (select.if_true, select.if_false)
            select.if_true, select.if_false = (
                builder.insert(op.clone({select.result: side})).results[0] for side in sides
            )
            select.move_before(op)
            op.replace_with(select.result)
            folded = True
    return folded


def keep_fused_after(loop: scf.For) -> None:
    """Hides where a factor comes from, in each product of the loop's results that a sum reads.

    If the loop's initial values have been multiplied before, LLVM would move the product onto the
    loop's exit, away from its sum. ptxas drops the copy that hides the factor.
    """
    for factor in (view for result in loop.results for view in _views_of(result)):
        for product in [op for op in factor.uses if isinstance(op, arith.MulF)]:
            is_hidden = any(isinstance(each.op, tt.InlineAsm) for each in product.operands)
            if not is_hidden and any(map(is_sum, readers_of(product.result))):
                instruction = f"mov.b{element_of(factor.type).bits}"
                factor.replace_uses(_ptx(Builder.before(product), instruction, factor), [product])


def _folds_into(select: arith.Select) -> Op | None:
    user = only_user(select.result)
    if user is None or not any(map(_is_constant, select.operands[1:])):
        return None
    is_arithmetic = isinstance(user, arith.MulF | _SUMS) and user.block is select.block
    return user if is_arithmetic and any(map(_is_constant, user.operands)) else None


def _is_constant(value: AnyValue) -> bool:
    def is_folded(each: AnyValue) -> bool:
        return isinstance(each.op, arith.MulF | _SUMS | tt.Splat)

    leaves = filterfalse(is_folded, backward_slice([value], is_folded))
    return all(isinstance(leaf.op, arith.Constant) for leaf in leaves)


class Fusion:
    """That of the products under an op, as they stand."""

    def __init__(self, root: Op) -> None:
        self._root, self._order = root, text_order(root)
        self._branches = [op for op in self._order if isinstance(op, _ENDS_A_BLOCK)]

    def sums_fused_with(self, product: Op) -> list[Op]:
        readers = readers_of(product.results[0])
        sums: list[Op] = list(filter(is_sum, readers))
        return sums if sums == readers else [op for op in sums if not self._between(product, op)]

    def sums_apart_from(self, product: Op) -> list[Op]:
        """Those that read it, and are not fused with it."""
        fused = self.sums_fused_with(product)
        return [op for op in readers_of(product.results[0]) if is_sum(op) and op not in fused]

    def keep_apart(self, may_vanish: Callable[[Op], bool]) -> bool:
        """Readies it for the loss of some choices, branches and loops. Says whether it changed."""
        if fold_into_choices(self._root, may_vanish):
            return Fusion(self._root).keep_apart(may_vanish) or True
        products = [op for op in self._root.find(arith.MulF) if self._may_fuse(op, may_vanish)]
        exposed = [(p, self.sums_fused_with(p)) for p in products if not _is_constant(p.result)]
        for product, sums in exposed:
            for fused in sums:
                _give_own_copy(fused, product)
            _round_on_its_own(product)
        return bool(exposed)

    def fuse_across(self, branch: Op) -> None:
        """The branch is new. A product that only it keeps from a sum is repeated beside that sum."""
        for product in self._root.find(arith.MulF):
            for fused in filter(is_sum, readers_of(product.results[0])):
                if fused in self._order and self._between(product, fused) == [branch]:
                    views = _views_of(product.results[0])
                    _give_own_copy(fused, product)
                    erase_unused(view.op for view in views)

    def _between(self, first: Op, second: Op) -> list[Op]:
        start, end = self._order[first], self._order[second]
        return [op for op in self._branches if start < self._order[op] < end]

    def _may_fuse(self, product: Op, may_vanish: Callable[[Op], bool]) -> bool:
        """Whether it could with a sum that it is now apart from."""
        for op in self.sums_apart_from(product):
            if any(map(may_vanish, self._between(product, op))):
                return True
        chosen = reachable(product.results, lambda value: _choices_of(value, may_vanish))[1:]
        return any(is_sum(reader) for choice in chosen for reader in readers_of(choice))


def _choices_of(value: AnyValue, may_vanish: Callable[[Op], bool]) -> list[AnyValue]:
    """The results that may turn out to be this value."""
    found: list[AnyValue] = []
    for view in _views_of(value):
        for user in view.uses:
            if isinstance(user, arith.Select) and may_vanish(user):
                found.append(user.result)
            elif (holder := _passes_through(user)) and may_vanish(holder):
                found += passed_on_as(view, user)
    return found


def _passes_through(user: Op) -> Op | None:
    """The loop that takes a value in, or the branch that hands it out."""
    if isinstance(user, scf.For):
        return user
    return user.parent if isinstance(user.parent, scf.If) else None


def _give_own_copy(fused: Op, product: Op) -> None:
    views = set(_views_of(product.results[0]))
    copies = rematerialize(fused.operands, Builder.before(fused), views.__contains__)
    fused.set_operands([copies.get(operand, operand) for operand in fused.operands])


def _round_on_its_own(product: Op) -> None:
    """Nothing fuses PTX that names its rounding. A product of two halves is exact in f32."""
    builder, type_, factors = Builder.before(product), product.results[0].type, product.operands
    wide = type_ if element_of(type_).bits >= 32 else with_element(type_, F32)
    if wide is not type_:
        factors = tuple(builder.value(arith.ExtF, wide, source=factor) for factor in factors)
    result = _ptx(builder, f"mul.rn.{element_of(wide)}", *factors)
    if wide is not type_:
        result = builder.value(arith.TruncF, type_, source=result)
    product.replace_with(result)


def _ptx(builder: Builder, instruction: str, *operands: AnyValue) -> AnyValue:
    """One instruction, whose result has its operands' type."""
    type_, places = operands[0].type, range(1 + len(operands))
    attributes: dict[str, Attribute] = {
        "asm_string": String(f"{instruction} {', '.join(f'${place}' for place in places)};"),
        "constraints": String("=" + ",".join(_REGISTERS[element_of(type_).bits] for _ in places)),
        "packed_element": Integer(1, I32),
        "pure": Bool(True),
    }
    return builder.value(tt.InlineAsm, type_, attributes=attributes, sources=operands)
