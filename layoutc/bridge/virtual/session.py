"""The virtual GPU that is on, as its launches and its stand-ins see it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NoReturn
from weakref import WeakKeyDictionary, WeakSet

from layoutc.bridge.virtual.chips import CHIPS, Chip
from layoutc.bridge.virtual.patches import Patches
from layoutc.errors import UsageError
from layoutc.records.findings import Note, Options, Record, Summary


@dataclass(eq=False)
class Session:
    options: Options
    on_record: Callable[[Record], object] | None = None
    summary: Summary = field(default_factory=Summary)
    patches: Patches = field(default_factory=Patches)
    simulations: WeakKeyDictionary[Any, Any] = field(default_factory=WeakKeyDictionary)
    """By launcher."""
    tuners: WeakSet[Any] = field(default_factory=WeakSet)
    """The autotuners that have been used, and whose own choices are put aside."""

    @property
    def chip(self) -> Chip:
        return CHIPS[self.options.target]


active: list[Session] = []
"""The newest decides, in every thread."""


def current() -> Session:
    if not active:
        raise UsageError("this belongs to a virtual GPU, whose `with` block has ended")
    return active[-1]


def record(entry: Record) -> None:
    """The blocks around the newest hear of it too."""
    for session in tuple(active):
        session.summary.add(entry)
        if session.on_record:
            session.on_record(entry)


def note(text: str) -> None:
    if not all(text in session.summary.notes for session in tuple(active)):
        record(Note(text))


def refuse(what: str) -> NoReturn:
    message = f"the virtual GPU cannot stand in for {what}"
    note(message)
    raise UsageError(message)


def refusal(what: str) -> Callable[..., NoReturn]:
    return lambda *arguments, **named: refuse(what)
