"""Compares the synthesized layout for one writer and one reader with its rivals."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Literal

from layoutc.layouts import Encoding, LinearLayout, SharedLinear
from layoutc.layouts.copies import cost_of
from layoutc.layouts.swizzling import synthesize
from layoutc.target import NVIDIA_BANKS, Banks
from tools.swizzles import compat
from tools.swizzles.pairs import Case
from tools.swizzles.rivals import every_swizzled

Verdict = Literal["better", "equal", "worse"]
TOY_BANKS = Banks(
    count=8,
    store_count=8,
    lanes=8,
    load_groups=((1, 2, 4), (1, 2), (1,)),
    store_groups=((1, 2, 4), (1, 2), (1,)),
    has_matrix_copies=False,
)
"""So few that a tile of 16 elements has conflicts."""


def _synthesized(case: Case, banks: Banks) -> LinearLayout:
    return synthesize([case.writer], [case.reader], case.bits, banks=banks)


def _verdict(ours: Any, best: Any) -> Verdict:
    return "better" if ours < best else "equal" if ours == best else "worse"


def by_tritons_count(case: Case) -> Verdict:
    """Against every `swizzled_shared`, in the conflicts of both copies together."""

    def conflicts(shared: Encoding) -> int:
        return sum(compat.bank_conflicts(c.registers, shared, case.bits) for c in case.copies)

    ours = SharedLinear.of(_synthesized(case, NVIDIA_BANKS), 16)
    return _verdict(conflicts(ours), min(map(conflicts, every_swizzled(case.writer.shape))))


def by_cost(case: Case, rivals: Iterable[LinearLayout], banks: Banks = NVIDIA_BANKS) -> Verdict:
    """In conflicts, then in passes, then in instructions."""
    best = min(cost_of(case.copies, rival, case.bits, banks) for rival in rivals)
    return _verdict(cost_of(case.copies, _synthesized(case, banks), case.bits, banks), best)


def against_swizzled(case: Case, banks: Banks = NVIDIA_BANKS) -> Verdict:
    shape = case.writer.shape
    return by_cost(case, (encoding.layout(shape) for encoding in every_swizzled(shape)), banks)
