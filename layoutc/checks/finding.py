"""One fault in a module, what it costs, and what to do about it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, NamedTuple

from layoutc.analysis.frequency import frequency
from layoutc.dialects import tt
from layoutc.errors import Location, printable
from layoutc.ir import Module, Op

Kind = Literal[
    "round-trip",
    "no-op-conversion",
    "missed-tcgen05-cp",
    "bank-conflict",
    "over-budget",
    "costly-conversion",
]
FOR_ENGINEERS = "for Gluon and compiler engineers:"
"""Starts a cure that no change to a `@triton.jit` kernel's source is known to bring about."""
_MOST_LINES = 6


class Cause(NamedTuple):
    """Why something costs time."""

    name: str
    cure: str
    is_ordinary: bool = False
    """Whether it is the usual price of what the kernel does. Then `cure` says why it needs none."""
    culprit: Op | None = None
    """The op whose line is to change, if that is not the one that pays."""


@dataclass(frozen=True)
class Finding:
    """Where repeats are folded into one, the fields up to `trips` are those of the costliest."""

    kind: Kind
    message: str
    cure: str
    location: Location | None
    """Where the op stands in the IR."""
    origin: Location | None
    """The line of the user's kernel that the op came from, or that makes it needed."""
    kernel: str = ""
    cause: str = ""
    is_ordinary: bool = False
    trips: int = 1
    """Of all the loops around the op together."""
    cost: int | None = None
    """Estimated cycles of one warp in one program. None for a kernel that will not launch."""
    variants: int = 1
    """How many compilations of the kernel have it."""
    repeats: tuple[Location | None, ...] = ()
    """Where the other ops stand."""

    @classmethod
    def at(
        cls,
        module: Module,
        op: Op,
        kind: Kind,
        message: str,
        cure: str | Cause,
        cycles: int | None = None,
    ) -> Finding:
        """`cycles` are what the op costs each time that it runs."""
        cause = cure if isinstance(cure, Cause) else Cause(kind, cure)
        functions = (outer for outer in (op, *op.ancestors()) if isinstance(outer, tt.Func))
        trips = frequency(op)
        return cls(
            kind,
            message,
            cause.cure,
            module.locate(op),
            next(iter(module.origins(cause.culprit or op)), None),
            next((function.function_name for function in functions), ""),
            cause.name,
            cause.is_ordinary,
            trips,
            None if cycles is None else cycles * trips,
        )

    @property
    def count(self) -> int:
        return 1 + len(self.repeats)

    @property
    def places(self) -> list[Location]:
        return [place for place in (self.location, *self.repeats) if place]

    def __str__(self) -> str:
        place = f"{self.location}: " if self.location else ""
        origin = f" (from {self.origin})" if self.origin else ""
        level, label = ("note", "why") if self.is_ordinary else ("warning", "cure")
        lines = [
            f"{place}{level}: {self.message}{origin} [{self.kind}]",
            f"  {label}: {self.cure}",
            f"  cost: {'; '.join(filter(None, [self._price(), self._spread()]))}",
        ]
        return "\n".join(map(printable, lines))

    def _price(self) -> str:
        if self.cost is None:
            return "the kernel will not launch"
        if not self.cost:
            return "none at run time"
        trips = f", reckoning {self.trips:,} trips" if self.trips > 1 else ""
        return f"about {self.cost:,} cycles a warp{trips}"

    def _spread(self) -> str:
        if self.variants > 1:
            return f"{self.count} places in {self.variants} variants of {self.kernel}"
        if not self.repeats:
            return ""
        lines = sorted({place.line for place in self.places})
        shown = ", ".join(map(str, lines[:_MOST_LINES])) + ", ..." * (len(lines) > _MOST_LINES)
        return f"{self.count} places, at lines {shown} of the IR"

    def as_json(self) -> dict[str, object]:
        return {
            "kind": self.kind,
            "message": self.message,
            "cure": self.cure,
            "location": self.location and _as_json(self.location),
            "origin": self.origin and _as_json(self.origin),
            "kernel": self.kernel,
            "cause": self.cause,
            "is_ordinary": self.is_ordinary,
            "trips": self.trips,
            "cost": self.cost,
            "variants": self.variants,
            "count": self.count,
            "places": [_as_json(place) for place in self.places],
        }


def _as_json(place: Location) -> dict[str, object]:
    return {"file": place.file, "line": place.line, "column": place.column}
