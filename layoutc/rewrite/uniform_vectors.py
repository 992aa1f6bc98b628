"""Tells from a few scalars that all the elements of a loaded vector are the same.

A block's scale is mostly loaded once for each of its columns, from `scales + columns // 128`. All
those addresses are the first one, unless the tile crosses a multiple of 128.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from layoutc.analysis.affine.algebra import Polynomial
from layoutc.analysis.affine.guarded_forms import GuardedForms, NotLinear, Slacks, scalar_forms
from layoutc.analysis.affine.polynomials import long_axes
from layoutc.analysis.dataflow import is_tensor
from layoutc.analysis.slices import backward_slice
from layoutc.dialects import arith, tt
from layoutc.ir import AnyValue, Builder, Op, TensorType
from layoutc.ir.types import I1
from layoutc.rewrite.carried_offsets import carry_offsets
from layoutc.rewrite.code_motion import hoist_between
from layoutc.rewrite.elements import Elements, has_elements
from layoutc.rewrite.scalars import Scalars


def if_uniform(vectors: Sequence[AnyValue], user: Op) -> tuple[AnyValue, list[AnyValue]] | None:
    """A test that each vector is filled with its first element, and those elements.

    The vectors have one shape, with one long axis. None if the test could hardly pass.
    """
    loads = _loads_behind(vectors)
    function = next(op for op in user.ancestors() if isinstance(op, tt.Func))
    carry_offsets(function, (v for load in loads for v in (load.pointer, load.mask) if v))
    assert isinstance(vectors[0].type, TensorType)
    length = vectors[0].type.size
    slacks = _slacks(loads, length) if has_elements(vectors) else None
    if slacks is None:
        return None
    elements = Elements(_where_known)
    values = [atom.value for slack in slacks for atom in slack.atoms if atom.value]
    scalars = {value: elements.at(value) for value in values}
    do, start = Scalars(Builder.before(user)), user.previous
    tests = [_holds(do, slack, length, scalars) for slack in slacks]
    test = reduce(do.both, tests or [arith.constant(do.builder, True, I1)])
    hoist_between(start, user)
    return test, [elements.at(vector) for vector in vectors]


def _where_known(value: AnyValue) -> Builder:
    return Builder.after(value.op) if value.op else Builder.at_start(value.block)


def _loads_behind(vectors: Sequence[AnyValue]) -> list[tt.Load]:
    sources = backward_slice(vectors, lambda v: is_tensor(v) and not isinstance(v.op, tt.Load))
    return [value.op for value in sources if isinstance(value.op, tt.Load) and long_axes(value)]


def _slacks(loads: list[tt.Load], length: int) -> Slacks | None:
    """What must be true of all lanes for each load to read one address, and to mask nothing."""
    forms, masks = GuardedForms(scalar_forms(), (length,), trusts_divisors=True), []
    try:
        for load in loads:
            if len(long_axes(load.result)) > 1 or forms.lanes(load.pointer, (0,)).terms:
                return None
            masks += forms.where(load.mask, (0,)) if load.mask else []
    except NotLinear:
        return None
    halves = {number: Polynomial.of(1 << bits - 1) for number, bits in forms.ranges.items()}
    ranges = [end for number, half in halves.items() for end in (half - 1 - number, half + number)]
    return list(dict.fromkeys(forms.expected + ranges + masks))


def _holds(
    do: Scalars, slack: Polynomial, length: int, scalars: dict[AnyValue, AnyValue]
) -> AnyValue:
    """A linear form is least at one of its ends."""
    least = do.evaluate(slack.at_first_lane, scalars)
    for atom in slack.lanes:
        least += do.evaluate(slack.slope(atom), scalars).at_most(0) * (length - 1)
    return do.test(least, "sge", 0)
