"""What accesses through two different arguments may share.

The arguments are disjoint, or they are the same array, which is then indexed alike through both.
Each may come with strides of its own, which then have the same values.
"""

from __future__ import annotations

from collections.abc import Collection

from layoutc.analysis.affine.algebra import Atom, Polynomial
from layoutc.analysis.affine.polynomials import Polynomials
from layoutc.analysis.dataflow import shape_of
from layoutc.analysis.effects import are_apart, roots_of
from layoutc.dialects import tt
from layoutc.dialects.interfaces import PointerAccessOp
from layoutc.dialects.tt.memory import loaded_from
from layoutc.ir import AnyValue, Op
from layoutc.ir.types import element_of

_ANY_ARGUMENT = Atom("value", serial=-1)


def are_of_different_arguments(first: AnyValue, second: AnyValue) -> bool:
    return are_apart(roots_of(first), roots_of(second))


def is_to(op: Op, arguments: Collection[AnyValue]) -> bool:
    """Whether it is an access through one of these."""
    return isinstance(op, PointerAccessOp) and any(
        root in arguments for root in roots_of(op.pointer) or ()
    )


def are_of_one_kind(first: AnyValue, second: AnyValue) -> bool:
    """Whether two pointers have the rank and the element size that one array would give both."""
    kinds = {(len(shape_of(p)), loaded_from(element_of(p.type)).bits) for p in (first, second)}
    return len(kinds) == 1


def offset_of(pointer: AnyValue, polynomials: Polynomials) -> Polynomial:
    address, roots = polynomials[pointer], roots_of(pointer) or ()
    return address.substitute({atom: 0 for atom in address.atoms if atom.value in roots})


def may_be_a_shift(gap: Polynomial) -> bool:
    """Whether offsets that differ by this may well be those of one array, some way apart."""
    with_equal_strides = _with_equal_arguments(gap)
    return _is_shift(gap) or (with_equal_strides.constant != 0 and _is_shift(with_equal_strides))


def may_coincide(first: AnyValue, second: AnyValue, polynomials: Polynomials) -> bool:
    """Whether two tiles may have the same elements in the same places.

    They do not if they put the same unknowns to different uses, as a tile and its transpose do.
    """
    if shape_of(first) != shape_of(second) or not are_of_one_kind(first, second):
        return False
    mine, theirs = (_with_equal_arguments(offset_of(p, polynomials)) for p in (first, second))
    return mine.atoms != theirs.atoms or _is_shift(mine - theirs)


def _is_argument(atom: Atom) -> bool:
    value = atom.value
    if value is None:
        return atom == _ANY_ARGUMENT
    return value.op is None and isinstance(value.block.op, tt.Func)


def _with_equal_arguments(offset: Polynomial) -> Polynomial:
    arguments = filter(_is_argument, offset.atoms)
    return offset.substitute(dict.fromkeys(arguments, Polynomial.of(_ANY_ARGUMENT)))


def _is_shift(gap: Polynomial) -> bool:
    """Whether it goes by the arguments alone, or by the lanes and trips alone."""
    return all(map(_is_argument, gap.atoms)) or all(atom.kind != "value" for atom in gap.atoms)
