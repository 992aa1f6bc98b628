"""What a hook notes about each kernel, and how the notes of many processes reach one reader.

A server's workers are often killed, so nothing waits for a process to exit: each note is written to
the run's folder at once.
"""

from __future__ import annotations

import json
import os
import struct
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from threading import Lock
from typing import Literal

Outcome = Literal["specialized", "changed", "left", "skipped"]
_TALLY = struct.Struct("Qd")


@dataclass(frozen=True)
class Place:
    name: str
    file: str
    line: int
    is_generated: bool
    """Whether Inductor wrote the kernel."""


@dataclass(frozen=True)
class Compiled(Place):
    """One variant of a kernel, which a process has compiled or taken from a cache."""

    outcome: Outcome
    reason: str
    advice: str | None
    remarks: Sequence[str]
    is_cached: bool | None
    """None for a kernel that layoutc has left out, and so knows nothing of."""
    process: int
    identity: Sequence[str] | None = None
    """As in a decision. It is worked out only where there are decisions."""
    plan: str | None = None
    """The one that a decision has chosen."""


@dataclass(eq=False)
class Timed:
    """The launches of one variant with the same sizes, under a tuner."""

    kernel: Place
    variant: str
    sizes: str
    plan: str | None = None
    """None where no plans were compared."""
    times: dict[str, float] = field(default_factory=dict)
    """The microseconds of each plan that agreed with plain Triton."""
    rejected: dict[str, str] = field(default_factory=dict)
    note: str | None = None
    """Why no plans were compared, for a kernel that has some."""
    launches: int = 0
    microseconds: float = 0.0
    """Those of one launch as the program got it; 0 if it was not timed."""


Record = Compiled | Timed | str
"""A string is a problem that the user should hear of."""


class Journal:
    def __init__(self, folder: str | None = None) -> None:
        self.folder = folder
        self.records: list[Record] = []
        self._process: int | None = None
        self._lock, self._stem, self._tallies = Lock(), "", -1
        self._slots: dict[Timed, int] = {}

    def add(self, record: Record) -> None:
        self.records.append(record)
        if self.folder is None:
            return
        if self._process != os.getpid():  # A fork gets files of its own.
            self._process, self._lock, self._slots, self._tallies = os.getpid(), Lock(), {}, -1
            self._stem = os.path.join(self.folder, f"{os.getpid()}-{os.urandom(4).hex()}")
        content = record if isinstance(record, str) else asdict(record)
        # The folder is gone if this process has outlived the command.
        with self._lock, suppress(OSError), open(f"{self._stem}.jsonl", "a") as file:
            file.write(json.dumps([type(record).__name__, content]) + "\n")
            if isinstance(record, Timed):
                if self._tallies < 0:
                    self._tallies = os.open(f"{self._stem}.tallies", os.O_WRONLY | os.O_CREAT)
                self._slots[record] = len(self._slots)

    def count_launch(self, timed: Timed) -> None:
        timed.launches += 1
        if (slot := self._slots.get(timed)) is not None:
            with suppress(OSError):
                tally = _TALLY.pack(timed.launches, timed.microseconds)
                os.pwrite(self._tallies, tally, slot * _TALLY.size)


def read_folder(folder: str) -> list[Record]:
    """The records of all processes. One that was killed may have left half a line."""
    records: list[Record] = []
    for file in sorted(Path(folder).glob("*.jsonl")):
        counts = file.with_suffix(".tallies")
        tallies = _TALLY.iter_unpack(counts.read_bytes() if counts.exists() else b"")
        for line in file.read_text().split("\n")[:-1]:
            kind, content = json.loads(line)
            if kind == Timed.__name__:
                timed = Timed(**content | {"kernel": Place(**content["kernel"])})
                timed.launches, timed.microseconds = next(tallies, (0, 0.0))
                records.append(timed)
            else:
                records.append(Compiled(**content) if kind == Compiled.__name__ else content)
    return records
