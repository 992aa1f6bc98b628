"""Errors that point at a place in the user's text."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

__all__ = ["DeclinedWarning", "Error", "LayoutError", "Location", "SimulationError", "UsageError"]

_EXCERPT_WIDTH = 160
_PAGE = 4096


def printable(text: str) -> str:
    """With a space for each character that a terminal might take as a command."""
    return "".join(character if character.isprintable() else " " for character in text)


@dataclass(frozen=True)
class Location:
    """A line and column, both counted from 1, with the text of that line where it is known."""

    file: str
    line: int
    column: int
    text: str = ""

    def __str__(self) -> str:
        return f"{printable(str(self.file))}:{self.line}:{self.column}"

    def excerpt(self) -> str:
        """The line with a caret under the column. A long line is cut down around the caret."""
        start = max(0, min(self.column - _EXCERPT_WIDTH // 2, len(self.text) - _EXCERPT_WIDTH))
        shown = printable(self.text[start : start + _EXCERPT_WIDTH])
        before = "..." if start else ""
        after = "..." if start + _EXCERPT_WIDTH < len(self.text) else ""
        return f"{before}{shown}{after}\n{' ' * (len(before) + self.column - 1 - start)}^"


@dataclass(frozen=True)
class Source:
    """A text and the name under which messages refer to it."""

    name: str
    text: str
    first_line: int = 1

    @cached_property
    def _lines_before(self) -> list[int]:
        """For each page of the text. An entry for each line could be far larger than the text."""
        pages = range(0, len(self.text), _PAGE)
        return [0, *accumulate(self.text.count("\n", start, start + _PAGE) for start in pages)]

    def locate(self, offset: int) -> Location:
        text, page = self.text, offset // _PAGE
        index = self._lines_before[page] + text.count("\n", page * _PAGE, offset)
        start, end = text.rfind("\n", 0, offset) + 1, text.find("\n", offset)
        line = text[start : len(text) if end < 0 else end].rstrip("\r")
        return Location(self.name, self.first_line + index, offset - start + 1, line)


class Error(Exception):
    """Anything that layoutc refuses. `str()` gives the whole report, in a compiler's format."""

    def __init__(self, message: str, location: Location | None = None) -> None:
        super().__init__(message, location)
        self.message = message
        self.location = location

    def __str__(self) -> str:
        if self.location is None:
            return f"error: {self.message}"
        headline = f"{self.location}: error: {self.message}"
        return f"{headline}\n{self.location.excerpt()}" if self.location.text else headline


class LayoutError(Error):
    """An impossible encoding, or one that has no layout at the shape asked for."""


class UsageError(Error):
    """A bad request, such as an unknown pass or option, as opposed to bad IR."""


class DeclinedWarning(UserWarning):
    """A pass could not do what it was asked to. The IR is still valid, and the text says why."""


class SimulationError(Error):
    """A fault in a simulated kernel. `kind` is one word, such as `race` or `deadlock`.

    `places` has the Python lines of the ops that are involved, as far as the IR names them.
    """

    def __init__(
        self,
        message: str,
        location: Location | None = None,
        kind: str = "invalid",
        places: tuple[Location, ...] = (),
    ) -> None:
        super().__init__(message, location)
        self.kind, self.places = kind, places
        self.args = message, location, kind, places

    def __str__(self) -> str:
        """The headline and its source line come first, and then the ops that are involved."""
        headline, _, notes = self.message.partition("\n")
        return "\n".join(filter(None, [str(Error(headline, self.location)), notes]))


def counted(number: int, noun: str) -> str:
    plural = "es" if noun.endswith("ch") else "s"
    return f"{number} {noun}{plural * (number != 1)}"


def describe(fault: Exception) -> str:
    """In one line, for a remark or a report."""
    reason = fault.message if isinstance(fault, Error) else f"{type(fault).__name__}: {fault}"
    return reason.strip().partition("\n")[0]
