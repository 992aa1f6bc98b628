"""One fault in a module, and what to do about it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from layoutc.errors import Location
from layoutc.ir import Module, Op

Kind = Literal[
    "round-trip", "no-op-conversion", "missed-tcgen05-cp", "bank-conflict", "over-budget"
]


@dataclass(frozen=True)
class Finding:
    kind: Kind
    message: str
    cure: str
    location: Location | None
    """Where the op stands in the IR."""
    origin: Location | None
    """The line of the user's kernel that the op came from."""

    @classmethod
    def at(cls, module: Module, op: Op, kind: Kind, message: str, cure: str) -> Finding:
        return cls(kind, message, cure, module.locate(op), module.origin(op))

    def __str__(self) -> str:
        place = f"{self.location}: " if self.location else ""
        origin = f" (from {self.origin})" if self.origin else ""
        return f"{place}warning: {self.message}{origin} [{self.kind}]\n  cure: {self.cure}"

    def as_json(self) -> dict[str, object]:
        places = {"location": self.location, "origin": self.origin}
        return {"kind": self.kind, "message": self.message, "cure": self.cure} | {
            key: place and {"file": place.file, "line": place.line, "column": place.column}
            for key, place in places.items()
        }
