"""A whole text: its top-level ops, its aliases, and the Triton version that it is written for."""

from __future__ import annotations

import re
from functools import cached_property
from typing import NamedTuple, TypeVar

from layoutc.errors import Error, Location, Source
from layoutc.ir.attributes import Attribute, unquote
from layoutc.ir.graph import Block
from layoutc.ir.op import Op
from layoutc.ir.printer import Printer
from layoutc.ir.scanner import STRING, SUFFIX
from layoutc.target import TRITON_3_6, TRITON_3_9, TritonVersion

O = TypeVar("O", bound=Op)  # noqa: E741

_PLACE_OR_ALIAS = re.compile(rf"({STRING}):(\d{{1,9}}):(\d{{1,9}})|{STRING}|(#{SUFFIX})", re.ASCII)
_TRITONS_OWN = re.compile(r"/triton/(language|experimental|tools)/")


class Alias(NamedTuple):
    name: str
    definition: str
    trails: bool = False
    """Whether it is written after the ops, as MLIR does with most locations."""

    @property
    def is_location(self) -> bool:
        return self.definition.startswith("loc(")


class Module:
    """Parsed IR. `str(module)` prints it."""

    def __init__(self, source: Source, version: TritonVersion) -> None:
        self.source = source
        self.version = version
        self.num_stages = 3
        """The `num_stages` that the kernel is compiled with. The text does not hold it."""
        self.num_warps = 4
        self.capability = 90
        """Likewise, for TTIR."""
        self.programs: int | None = None
        """Those of the grid that it will be launched on, if that is known."""
        self.constants: dict[str, object] = {}
        """The launch's arguments that Triton has made constants, as it does any integer that is 1."""
        self.host_descriptors = False
        """Whether the launcher makes the descriptors that depend on the arguments alone."""
        self.multiprocessors = 0
        """Those of the GPU that the kernel is compiled for, if that is known."""
        self.fixed_descriptors = False
        """Whether the launcher ignores a change to the types of the kernel's descriptors."""
        self.body = Block()
        self.aliases: list[Alias] = []
        self.alias_values: dict[str, Attribute] = {}
        self.spellings: dict[Attribute, str] = {}
        self.resources = ""

    def infer_version(self, descriptors_are_wrapped: bool | None) -> None:
        """Overrules the version that was asked for where the text shows another."""
        if descriptors_are_wrapped and self.version > (3, 7):
            self.version = TRITON_3_6
        elif descriptors_are_wrapped is False and self.version <= (3, 7):
            self.version = TRITON_3_9

    def walk(self) -> list[Op]:
        """Every op, in the order of the text. The list is a snapshot."""
        return self.body.collect([])

    def find(self, kind: type[O]) -> list[O]:
        return [op for op in self.walk() if isinstance(op, kind)]

    def locate(self, op: Op) -> Location | None:
        """Where the op, or the nearest op around it that was read from text, stands there."""
        for candidate in op, *op.ancestors():
            if candidate.position is not None:
                return self.source.locate(candidate.position)
        return None

    @cached_property
    def _definitions(self) -> dict[str, str]:
        return {alias.name: alias.definition for alias in self.aliases}

    def origin(self, op: Op) -> Location | None:
        """The line of the user's kernel that the op's `loc(...)` names."""
        pending, seen = [op.loc or ""], set()
        while pending:
            matches = list(_PLACE_OR_ALIAS.finditer(pending.pop()))
            for match in matches:
                if match[1]:
                    return Location(unquote(match[1]), int(match[2]), int(match[3]))
            # A call site lists the callee first, which is often inside Triton's own library.
            names = [match[4] for match in matches if match[4] and match[4] not in seen]
            seen.update(names)
            pending += [self._definitions.get(name, "") for name in names]
        return None

    def origins(self, op: Op) -> list[Location]:
        """The op's own line and those of the calls that lead to it, but for Triton's library."""
        found: dict[Location, None] = {}
        pending, seen = [*_PLACE_OR_ALIAS.finditer(op.loc or "")][::-1], set()
        while pending:
            match = pending.pop()
            if match[1]:
                found[Location(unquote(match[1]), int(match[2]), int(match[3]))] = None
            elif match[4] and match[4] not in seen:
                seen.add(match[4])
                pending += [*_PLACE_OR_ALIAS.finditer(self._definitions.get(match[4], ""))][::-1]
        return [place for place in found if not _TRITONS_OWN.search(place.file)] or list(found)

    def error(self, op: Op, message: str) -> Error:
        origin = self.origin(op)
        return Error(f"{message} (from {origin})" if origin else message, self.locate(op))

    def __str__(self) -> str:
        return Printer(self).text()
