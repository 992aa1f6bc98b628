"""What a virtual GPU is told and what it finds, as plain values that cross between processes."""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from numbers import Integral
from typing import Any

from layoutc.errors import UsageError, counted

CHIPS = "sm_90", "sm_100"
USUAL_CONFIGS = 3
UNSUPPORTED, WARNING = "unsupported", "warning"
"""The two kinds that are no finding."""


@dataclass(frozen=True)
class Options:
    target: str = "sm_90"
    seed: int = 0
    max_programs: int | None = None
    max_configs: int | None = USUAL_CONFIGS
    """Of those that an autotuner may choose from, each time that it tunes."""
    raises_races: bool = True

    def __post_init__(self) -> None:
        if self.target not in CHIPS:
            raise UsageError(f"a virtual GPU is {' or '.join(CHIPS)}, not {self.target!r}")
        if not isinstance(self.seed, Integral):
            raise UsageError(f"the seed must be an integer, not {self.seed!r}")
        for what, most in ("programs", self.max_programs), ("configs", self.max_configs):
            if most is not None and not (isinstance(most, Integral) and most >= 1):
                raise UsageError(f"the most {what} to run must be 1 or more, not {most!r}")


@dataclass(frozen=True)
class Finding:
    kind: str
    """That of the `SimulationError`, or `warning`."""
    kernel: str
    places: tuple[str, ...]
    """The Python lines of the ops that are involved, sorted."""
    text: str = field(compare=False)
    """The whole message. Those of other programs, elements and sizes count as the same finding."""


@dataclass(frozen=True)
class Launched:
    kernel: str
    programs: int
    programs_left_out: int
    is_complete: bool
    """Whether it ran to its end."""


@dataclass(frozen=True)
class Tuned:
    kernel: str
    configs: int
    configs_left_out: int


@dataclass(frozen=True)
class Progress:
    kernel: str
    done: int
    total: int


@dataclass(frozen=True)
class Note:
    """Something that was not checked, or that is not as on a GPU."""

    text: str


Record = Finding | Launched | Tuned | Progress | Note
_KINDS: dict[str, Callable[..., Record]] = {
    kind.__name__: kind for kind in (Finding, Launched, Tuned, Progress, Note)
}


@dataclass
class KernelTotals:
    launches: int = 0
    stopped: int = 0
    """The launches that a fault or an unsupported op has ended."""
    programs: int = 0
    programs_left_out: int = 0
    configs: int = 0
    configs_left_out: int = 0


@dataclass
class Summary:
    """The three counters give the number of launches in which each was met."""

    findings: Counter[Finding] = field(default_factory=Counter)
    unsupported: Counter[Finding] = field(default_factory=Counter)
    warnings: Counter[Finding] = field(default_factory=Counter)
    kernels: dict[str, KernelTotals] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def add(self, record: Record) -> bool:
        """Returns whether it is a finding, a warning or an unsupported op that is new."""
        match record:
            case Finding(kind):
                others = {UNSUPPORTED: self.unsupported, WARNING: self.warnings}
                counts = others.get(kind, self.findings)
                counts[record] += 1
                return counts[record] == 1
            case Launched(kernel):
                totals = self.kernels.setdefault(kernel, KernelTotals())
                totals.launches += 1
                totals.stopped += not record.is_complete
                totals.programs += record.programs
                totals.programs_left_out += record.programs_left_out
            case Tuned(kernel):
                totals = self.kernels.setdefault(kernel, KernelTotals())
                totals.configs += record.configs
                totals.configs_left_out += record.configs_left_out
            case Note(text) if text not in self.notes:
                self.notes.append(text)
        return False

    def total(self, name: str) -> int:
        return sum(getattr(totals, name) for totals in self.kernels.values())

    def as_json(self) -> dict[str, Any]:
        written: dict[str, Any] = {
            name: [asdict(each) | {"launches": n} for each, n in getattr(self, name).items()]
            for name in ("findings", "unsupported", "warnings")
        }
        kernels = {name: asdict(totals) for name, totals in self.kernels.items()}
        return written | {"kernels": kernels, "notes": self.notes}

    def __str__(self) -> str:
        return "\n".join([self._headline(), *(f"  {line}" for line in self._details())])

    def _headline(self) -> str:
        launches = counted(self.total("launches"), "launch")
        if not self.kernels:
            return "no Triton kernel was launched, so nothing was checked"
        found = counted(len(self.findings), "finding") if self.findings else "no findings"
        headline = f"{found} in {launches} of {counted(len(self.kernels), 'kernel')}"
        if skipped := sum(self.unsupported.values()):
            headline += f", but {counted(skipped, 'launch')} could NOT be checked"
        return headline

    def _details(self) -> Iterator[str]:
        for counts in self.findings, self.unsupported, self.warnings:
            for each, launches in counts.items():
                places = f" at {' and '.join(each.places)}" if each.places else ""
                yield f"{each.kind} in '{each.kernel}'{places}: {counted(launches, 'launch')}"
        for name, totals in self.kernels.items():
            if left := totals.programs_left_out:
                yield (
                    f"left out of '{name}': {left} of {left + totals.programs} programs, "
                    "whose results are missing"
                )
        if left := self.total("configs_left_out"):
            tuned = sum(totals.configs_left_out > 0 for totals in self.kernels.values())
            yield (
                f"left out of {counted(tuned, 'autotuned kernel')}: "
                f"{left} of {left + self.total('configs')} configs"
            )
        yield from self.notes


def append_record(path: str, record: Record) -> None:
    """In one write, so that the lines of several processes do not mix, and none waits for an exit.

    The file is gone if this process has outlived the command.
    """
    line = json.dumps([type(record).__name__, asdict(record)]) + "\n"
    with suppress(OSError), open(os.open(path, os.O_WRONLY | os.O_APPEND), "wb", 0) as file:
        file.write(line.encode())


def read_record(line: bytes) -> Record:
    kind, content = json.loads(line)
    fields = {k: tuple(v) if isinstance(v, list) else v for k, v in content.items()}
    return _KINDS[kind](**fields)
