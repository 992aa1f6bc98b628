"""What the author of a kernel vouches for, and its launcher for the arguments."""

from __future__ import annotations

import re
from collections.abc import Mapping
from math import gcd
from typing import NamedTuple

from layoutc.analysis.affine.runs import LARGEST, UNSET, Run, element_bytes
from layoutc.analysis.dataflow import shape_of
from layoutc.dialects import tt
from layoutc.ir import AnyValue
from layoutc.ir.attributes import Attribute, Dense, integer_value

HINT_KEYS = ("tt.divisibility", "tt.contiguity", "tt.constancy")


class Hints(NamedTuple):
    """Those of `tl.multiple_of`, `tl.max_contiguous` and `tl.max_constancy`: one an axis, or none."""

    divisors: tuple[int, ...]
    contiguity: tuple[int, ...]
    constancy: tuple[int, ...]

    @classmethod
    def of(cls, value: AnyValue) -> Hints:
        attributes, rank = _attributes(value), max(len(shape_of(value)), 1)
        return cls(
            *(_by_axis(attributes[key], rank) if key in attributes else () for key in HINT_KEYS)
        )


def hinted(run: Run, value: AnyValue, axis: int | None, width: int) -> Run:
    """Where elements count up, a divisor is promised only of the first of them."""
    hints, shape = Hints.of(value), shape_of(value)
    if run == UNSET or not any(hints):
        return run
    divisors, contiguity, constancy = (hint or (1,) * max(len(shape), 1) for hint in hints)
    may_count = bool(shape) and (run.may_count or max(contiguity) > 1)
    if axis is None:
        # A broadcast along an axis of one element takes the divisor of that axis along.
        short = [divisor for divisor, size in zip(divisors, shape, strict=False) if size == 1]
        stride, promised = run.stride, 1 if may_count else min(short or divisors)
    else:
        stride = 1 if contiguity[axis] >= width else 0 if constancy[axis] >= width else run.stride
        first = gcd(divisors[axis], width * element_bytes(value)) if stride == 1 else 1
        promised = first if may_count else divisors[axis]
    return Run(stride, max(run.divisor, promised), run.is_natural, may_count)


def _attributes(value: AnyValue) -> Mapping[str, Attribute]:
    if value.op is not None:
        return value.op.attributes
    function = value.block.op
    if not isinstance(function, tt.Func) or value not in function.arguments:
        return {}
    return function.argument_attributes(function.arguments.index(value))


def _by_axis(hint: Attribute, rank: int) -> tuple[int, ...]:
    words = re.findall(r"\d{1,18}", hint.literal) if isinstance(hint, Dense) else []
    numbers = [gcd(n or 1, LARGEST) for n in list(map(int, words)) or [integer_value(hint) or 1]]
    return tuple(numbers) if len(numbers) == rank else (min(numbers),) * rank
