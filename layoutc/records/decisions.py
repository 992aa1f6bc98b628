"""The file of tuning decisions. `docs/programs.md` describes its format."""

from __future__ import annotations

import fcntl
import json
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import MISSING, asdict, dataclass, field, fields, replace
from functools import cache
from math import inf, log2
from pathlib import Path
from typing import Any, NamedTuple

from layoutc.errors import Source, UsageError
from layoutc.passmanager import Pass, parse_pipeline

FORMAT, VERSION = "layoutc-decisions", 1
TRITON_PLAN, PLANNER_PLAN = "triton", "planner"
"""Two plans. Any other is a pipeline."""


class Identity(NamedTuple):
    """What must be the same for a decision to hold."""

    kernel: str
    source: str
    """A digest of its text, and of all that it calls."""
    variant: str
    """A digest of its types, constants, alignments and launch options."""
    chip: str
    triton: str


@dataclass(frozen=True)
class Sizes:
    grid: tuple[int, ...]
    arguments: Mapping[str, int]
    """Those on which the trips of the kernel's loops depend."""

    def distance(self, other: Sizes) -> float:
        """In doublings, summed over all sizes."""
        pairs = [*zip(self.grid, other.grid, strict=True)]
        pairs += [(size, other.arguments.get(name, size)) for name, size in self.arguments.items()]
        return sum(abs(log2(abs(a) + 1) - log2(abs(b) + 1)) for a, b in pairs)

    def __str__(self) -> str:
        x, y, z = self.grid
        grid = "x".join(map(str, (x, y, z) if z != 1 else (x, y) if y != 1 else (x,)))
        return " ".join([f"grid={grid}", *(f"{k}={v}" for k, v in self.arguments.items())])


@dataclass(frozen=True)
class Decision:
    kernel: str
    grid: list[int]
    arguments: dict[str, int]
    plan: str
    chip: str
    triton: str
    source: str
    variant: str
    microseconds: dict[str, float] = field(default_factory=dict)
    """Those of each plan that agreed with plain Triton."""
    rejected: dict[str, str] = field(default_factory=dict)
    """For each other plan, what was wrong with it."""

    @property
    def identity(self) -> Identity:
        return Identity(self.kernel, self.source, self.variant, self.chip, self.triton)

    @property
    def sizes(self) -> Sizes:
        return Sizes(tuple(self.grid), self.arguments)


@cache
def passes_of(plan: str) -> tuple[Pass, ...]:
    """Raises a `UsageError` if it is no plan."""
    if plan in (TRITON_PLAN, PLANNER_PLAN):
        return ()
    try:
        passes = tuple(parse_pipeline(plan))
    except UsageError as error:
        kinds = f"'{TRITON_PLAN}', '{PLANNER_PLAN}' or a pipeline"
        raise UsageError(f"the plan {plan!r} is not {kinds}: {error.message}") from None
    if not passes:
        raise UsageError("a plan must not be empty")
    return passes


def changes_launch(plan: str | None) -> bool:
    """Whether it has a scheduling pass."""
    return plan is not None and any(current.takes_ttir for current in passes_of(plan))


def trusted(decisions: Sequence[Decision]) -> list[Decision]:
    """Of one variant. A plan that has failed at some sizes gives way to Triton's at all."""
    rejected = {plan for decision in decisions for plan in decision.rejected}
    return [replace(d, plan=TRITON_PLAN) if d.plan in rejected else d for d in decisions]


def nearest(decisions: Iterable[Decision], sizes: Sizes) -> Decision | None:
    """A scheduling pass builds its sizes into the kernel, so its plan holds for those alone."""
    fitting = (each for each in decisions if each.sizes == sizes or not changes_launch(each.plan))
    return min(
        fitting, key=lambda each: (sizes.distance(each.sizes), each.sizes != sizes), default=None
    )


def _is_text(value: Any) -> bool:
    return isinstance(value, str) and bool(value)


def _is_integer(value: Any) -> bool:
    return type(value) is int and abs(value) <= 1 << 64


def _is_grid(value: Any) -> bool:
    return isinstance(value, list) and len(value) == 3 and all(map(_is_integer, value))


def _is_time(value: Any) -> bool:
    return (type(value) is float or _is_integer(value)) and 0 < value < inf


def _object_of(allows: Callable[[Any], bool]) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, dict) and all(map(allows, value.values()))


_ENTRIES = {entry.name: (_is_text, "a string") for entry in fields(Decision)} | {
    "grid": (_is_grid, "a list of three integers"),
    "arguments": (_object_of(_is_integer), "an object of integers"),
    "microseconds": (_object_of(_is_time), "an object of positive numbers"),
    "rejected": (_object_of(_is_text), "an object of strings"),
}
_REQUIRED = [entry.name for entry in fields(Decision) if entry.default_factory is MISSING]


def _decision(written: Any) -> Decision:
    if not isinstance(written, dict):
        raise UsageError("it must be an object")
    for key, value in written.items():
        if key not in _ENTRIES:
            raise UsageError(f"there is no entry {key!r}; there are {', '.join(_ENTRIES)}")
        allows, takes = _ENTRIES[key]
        if not allows(value):
            raise UsageError(f"'{key}' must be {takes}")
    if missing := [key for key in _REQUIRED if key not in written]:
        raise UsageError(f"it lacks '{missing[0]}'")
    passes_of(written["plan"])
    return Decision(**written)


def _parse(path: str, data: bytes) -> list[Decision]:
    try:
        whole = json.loads(data)
    except json.JSONDecodeError as error:
        before = error.doc[: error.pos].rstrip()
        is_trailing = before.endswith(",") and error.doc[error.pos :].startswith(("]", "}"))
        place = Source(path, error.doc).locate(len(before) - 1 if is_trailing else error.pos)
        reason = "JSON allows no comma after the last entry" if is_trailing else error.msg
        raise UsageError(f"the decisions are damaged: {reason}", place) from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"'{path}' is no JSON text: {error}") from None
    if not isinstance(whole, dict) or whole.get("format") != FORMAT:
        raise UsageError(f'\'{path}\' is no file of decisions: it lacks "format": "{FORMAT}"')
    if whole.get("version") != VERSION:
        version = json.dumps(whole.get("version"))
        raise UsageError(
            f"'{path}' has version {version}, and this layoutc reads version {VERSION}"
        )
    if not isinstance(whole.get("decisions"), list):
        raise UsageError(f"'{path}' is damaged: 'decisions' must be a list")
    decisions = []
    for number, written in enumerate(whole["decisions"], 1):
        try:
            decisions.append(_decision(written))
        except UsageError as error:
            name = f" (on {written.get('kernel')!r})" if isinstance(written, dict) else ""
            where = f"'{path}' is damaged in decision {number}{name}"
            raise UsageError(f"{where}: {error.message}") from None
    return decisions


def _text_of(decisions: list[Decision]) -> str:
    """A line for each, in a fixed order, so that a change to the file is a small diff."""
    decisions = sorted(decisions, key=lambda d: (d.identity, d.grid, sorted(d.arguments.items())))
    written = ({k: v for k, v in asdict(d).items() if v or k in _REQUIRED} for d in decisions)
    lines = ",".join(f"\n{json.dumps(entries)}" for entries in written)
    return f'{{"format": "{FORMAT}", "version": {VERSION}, "decisions": [{lines}\n]}}\n'


def read_decisions(path: str) -> list[Decision]:
    try:
        return _parse(path, Path(path).read_bytes())
    except OSError as error:
        raise UsageError(f"cannot read '{path}': {error.strerror}") from None


def add_decisions(path: str, added: Iterable[Decision]) -> list[Decision]:
    """Makes the file if need be, and returns all that it holds. An earlier decision stands."""
    file = Path(os.path.realpath(path))
    if file.exists() and not file.is_file():
        raise UsageError(f"cannot write '{path}': decisions need a regular file")
    try:
        with _locked(file) as data:
            decisions = _parse(path, data) if data else []
            known = [(each.identity, each.sizes) for each in decisions]
            new = [each for each in added if (each.identity, each.sizes) not in known]
            if new or not data:
                _replace(file, _text_of(decisions + new))
            else:  # Better to learn now that nothing could be added.
                _draft_of(file).touch()
                _draft_of(file).unlink()
            return decisions + new
    except OSError as error:
        raise UsageError(f"cannot write '{path}': {error.strerror}") from None


@contextmanager
def _locked(file: Path) -> Iterator[bytes]:
    """Gives the file's content. Whoever held the lock before may have put a new file in its place."""
    while True:
        with file.open("a+b") as opened:
            fcntl.flock(opened, fcntl.LOCK_EX)
            if os.path.samestat(os.fstat(opened.fileno()), file.stat()):
                opened.seek(0)
                yield opened.read()
                return


def _draft_of(file: Path) -> Path:
    """Under the lock, one name serves every draft, so killed runs leave one at most."""
    return file.with_name(f".{file.name}.draft")


def _replace(file: Path, text: str) -> None:
    draft = _draft_of(file)
    with draft.open("w", encoding="ascii") as opened:
        opened.write(text)
        opened.flush()
        os.fsync(opened.fileno())
    shutil.copymode(file, draft)
    draft.replace(file)
