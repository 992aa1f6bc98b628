"""What passes say about their decisions."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from layoutc.errors import Location
from layoutc.ir import Module, Op

Kind = Literal["applied", "missed", "declined"]


@dataclass(frozen=True)
class Remark:
    kind: Kind
    """`applied`: a change made. `missed`: a gain not had. `declined`: a request not met."""
    pass_name: str = field(compare=False)
    message: str
    location: Location | None
    """Where the op stands in the IR."""
    origin: Location | None
    """The line of the user's kernel that the op came from."""
    attachment: object = field(default=None, compare=False)
    """More than a line can say, such as a `layoutc.render.PartitionGraph`."""

    def __str__(self) -> str:
        place = f"{self.location}: " if self.location else ""
        origin = f" (from {self.origin})" if self.origin else ""
        return f"{place}remark: {self.message}{origin} [{self.pass_name}]"


class Remarks:
    """Collects the remarks of one pass."""

    def __init__(self, module: Module, pass_name: str) -> None:
        self._module = module
        self.pass_name = pass_name
        self.all: list[Remark] = []

    def applied(self, op: Op, message: str, attachment: object = None) -> None:
        self._add("applied", op, message, attachment)

    def missed(self, op: Op, message: str) -> None:
        self._add("missed", op, message)

    def declined(self, op: Op, message: str) -> None:
        """For when the user asked for something, and does not get it. These are always shown."""
        self._add("declined", op, message)

    def _add(self, kind: Kind, op: Op, message: str, attachment: object = None) -> None:
        location, origin = self._module.locate(op), self._module.origin(op)
        self.all.append(Remark(kind, self.pass_name, message, location, origin, attachment))
