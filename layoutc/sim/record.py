"""What a run leaves behind besides its results: counters, and a timeline."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import Any

from layoutc.errors import SimulationError

TRACED_PROGRAMS = 16


@dataclass
class Report:
    """Totals over all programs of a run."""

    programs: int = 0
    barrier_waits: int = 0
    shared_bytes_through_registers: int = 0
    """Loaded from shared memory into registers, or stored there from them, by explicit ops."""
    tensor_memory_bytes_through_registers: int = 0
    warnings: list[SimulationError] = field(default_factory=list, compare=False)
    """Faults that do not stop a run."""
    events: list[dict[str, Any]] = field(default_factory=list, repr=False, compare=False)
    programs_left_out: int = 0
    """Those of the grid that a bound on the work has kept from running."""
    tells_warps_apart: bool = field(default=False, compare=False)
    """Whether Triton has said where its barriers and buffers lie, so that races between the warps
    of a partition, and on memory that is handed out again, were looked for."""

    def trace_json(self) -> str:
        """The timeline in Chrome's trace format, which Perfetto opens. Its time is logical."""
        note = "Time is logical: it shows order and overlap, and is no prediction of speed."
        return json.dumps({"traceEvents": self.events, "otherData": {"note": note}})


class Timeline:
    """One program's events: a process, with a track for each partition and each kind of async work."""

    def __init__(self, report: Report, program: tuple[int, ...], number: int) -> None:
        self._events, self._process = report.events, number
        self._tracks: dict[str, list[list[int]]] = {}
        self._count = 0
        self._describe("process_name", 0, f"program {program} (logical time)")

    def _describe(self, kind: str, track: int, name: str) -> None:
        self._events.append(
            {"ph": "M", "name": kind, "pid": self._process, "tid": track, "args": {"name": name}}
        )

    def add(self, track: str, name: str, start: int, end: int, **details: str) -> None:
        """Slices on one row may not overlap, so a track gets as many rows as it needs."""
        rows = self._tracks.setdefault(track, [])
        row = next((row for row in rows if row[1] <= start), None)
        if row is None:
            self._count += 1
            rows.append(row := [self._count, 0])
            self._describe("thread_name", row[0], track)
        row[1] = end
        event = {"ph": "X", "name": name, "pid": self._process, "tid": row[0], "args": details}
        self._events.append(event | {"ts": start, "dur": end - start})
