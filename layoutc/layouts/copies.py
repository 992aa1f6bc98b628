"""The loads and stores of one buffer, and what they cost together under some layout of it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from layoutc.layouts.banks import Access, access
from layoutc.layouts.linear import LinearLayout
from layoutc.layouts.recipe import Bases
from layoutc.target import Banks


@dataclass(frozen=True)
class Copy:
    """A load or store, with its register layout in the coordinates of the buffer."""

    registers: LinearLayout
    is_store: bool
    weight: int = 1
    """How often it runs."""
    in_order: int | None = None
    """For a copy from global memory, the elements that it takes at once. They stay together."""

    def access(self, shared: LinearLayout, bits: int, banks: Banks, padding: Bases = ()) -> Access:
        return access(
            self.registers,
            shared,
            bits,
            is_store=self.is_store,
            padding=padding,
            banks=banks,
            in_order=self.in_order,
        )


class Cost(NamedTuple):
    """Of several copies, each as often as it runs. Less is better, in this order."""

    wasted_passes: int
    passes: int
    instructions: int

    @classmethod
    def of(cls, copies: Sequence[Copy], accesses: Iterable[Access]) -> Cost:
        wasted = passes = instructions = 0
        for copy, each in zip(copies, accesses, strict=True):
            wasted += copy.weight * each.wasted_passes
            passes += copy.weight * each.passes
            instructions += copy.weight * each.instructions
        return cls(wasted, passes, instructions)


def cost_of(
    copies: Sequence[Copy], shared: LinearLayout, bits: int, banks: Banks, padding: Bases = ()
) -> Cost:
    return Cost.of(copies, (copy.access(shared, bits, banks, padding) for copy in copies))
