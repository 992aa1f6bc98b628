"""What a hook is told, as plain values that another process can be given."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from layoutc import startup
from layoutc.errors import UsageError
from layoutc.passmanager import Pass, parse_pipeline
from layoutc.passmanager.pipeline import DEFAULT_PIPELINE
from layoutc.records.decisions import Decision, add_decisions, changes_launch, read_decisions

Patterns = str | re.Pattern[str] | Iterable[str] | None


@dataclass(frozen=True)
class Settings:
    pipeline: str = DEFAULT_PIPELINE
    loops: str = "auto"
    only: tuple[str, ...] = ()
    skip: tuple[str, ...] = ()
    decisions: str | None = None
    """The path of the file."""
    tunes: bool = False
    """Whether launches that the file has no decision for are measured, and added to it."""
    reorder_sums: bool = False
    plans: tuple[str, ...] = ()
    """Those that a tuner tries beside its own."""

    @classmethod
    def create(
        cls,
        pipeline: str,
        loops: str,
        only: Patterns,
        skip: Patterns,
        decisions: str | os.PathLike[str] | None,
    ) -> Settings:
        """The path is made absolute, since the program may change its folder."""
        path = None if decisions is None else os.path.abspath(decisions)
        return cls(pipeline, loops, _patterns("only", only), _patterns("skip", skip), path)

    def tuning(self, reorder_sums: bool, plans: Sequence[str]) -> Settings:
        plans = (plans,) if isinstance(plans, str) else tuple(plans)
        for plan in plans:
            if changes_launch(plan) and not reorder_sums:
                raise UsageError(f"'{plan}' has a scheduling pass, and so needs --reorder-sums")
        return replace(self, tunes=True, reorder_sums=reorder_sums, plans=plans)

    def passes(self) -> list[Pass]:
        passes = parse_pipeline(self.pipeline)
        if early := next((current for current in passes if current.takes_ttir), None):
            raise UsageError(f"'{early.name}' may change a launch: give it to layoutc.schedule()")
        return passes

    def load_decisions(self) -> list[Decision]:
        """A tuner's file is made if it is missing."""
        if self.decisions is None:
            return []
        return add_decisions(self.decisions, ()) if self.tunes else read_decisions(self.decisions)

    def why_left_out(self, name: str) -> str | None:
        if any(re.search(pattern, name) for pattern in self.skip):
            return "its name matches 'skip'"
        if self.only and not any(re.search(pattern, name) for pattern in self.only):
            return "its name does not match 'only'"
        return None


@dataclass(frozen=True)
class Run:
    """What each process of a command is told, through its environment."""

    settings: Settings
    folder: str
    """Where the records go."""

    def environment(self) -> dict[str, str]:
        path = [os.path.dirname(startup.__file__), *filter(None, [os.environ.get("PYTHONPATH")])]
        ours = {startup.VARIABLE: json.dumps(asdict(self)), "PYTHONPATH": os.pathsep.join(path)}
        return {**os.environ, **ours}

    @classmethod
    def from_json(cls, text: str) -> Run:
        written = json.loads(text)
        entries = written["settings"].items()
        settings: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in entries}
        return cls(Settings(**settings), written["folder"])


def _patterns(option: str, given: Patterns) -> tuple[str, ...]:
    """One regular expression or several, checked."""
    if isinstance(given, re.Pattern):
        flags = "".join(letter for letter in "aimsx" if given.flags & re.RegexFlag[letter.upper()])
        return (f"(?{flags})" * bool(flags) + given.pattern,)
    found = () if given is None else (given,) if isinstance(given, str) else tuple(given)
    for pattern in found:
        if not pattern:
            raise UsageError(f"{option}: an empty pattern would match every kernel")
        try:
            re.compile(pattern)
        except (re.error, OverflowError) as error:
            raise UsageError(f"{option}: {pattern!r} is no regular expression: {error}") from None
    return found
