"""What a hook is told, as plain values that another process can be given."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from importlib.util import find_spec
from typing import Any

from layoutc import startup
from layoutc.errors import UsageError
from layoutc.passmanager import Pass, parse_pipeline
from layoutc.passmanager.pipeline import DEFAULT_PIPELINE
from layoutc.records.decisions import Decision, add_decisions, changes_launch, read_decisions
from layoutc.records.findings import Options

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
    exact_floats: bool = False
    """Whether to set that option on each pass that has it."""

    @classmethod
    def create(
        cls,
        pipeline: str,
        loops: str,
        only: Patterns,
        skip: Patterns,
        decisions: str | os.PathLike[str] | None,
        exact_floats: bool = False,
    ) -> Settings:
        """The path is made absolute, since the program may change its folder."""
        path = None if decisions is None else os.path.abspath(decisions)
        patterns = _patterns("only", only), _patterns("skip", skip)
        return cls(pipeline, loops, *patterns, path, exact_floats=exact_floats)

    def tuning(self, reorder_sums: bool, plans: Sequence[str]) -> Settings:
        plans = (plans,) if isinstance(plans, str) else tuple(plans)
        if reorder_sums and self._keeps_floats():
            raise UsageError("floats cannot be exact if sums may be reordered")
        for plan in plans:
            if changes_launch(plan) and not reorder_sums:
                raise UsageError(f"'{plan}' has a scheduling pass, and so needs --reorder-sums")
        return replace(self, tunes=True, reorder_sums=reorder_sums, plans=plans)

    def passes(self) -> list[Pass]:
        passes = parse_pipeline(self.pipeline)
        if early := next((current for current in passes if current.takes_ttir), None):
            raise UsageError(f"'{early.name}' may change a launch: give it to layoutc.schedule()")
        exact: dict[str, Any] = {"exact_floats": True} if self.exact_floats else {}
        return [replace(p, **exact) if hasattr(p, "exact_floats") else p for p in passes]

    def _keeps_floats(self) -> bool:
        options = (getattr(current, "exact_floats", False) for current in self.passes())
        return self.exact_floats or any(options)

    def load_decisions(self) -> list[Decision]:
        """A tuner's file is made if it is missing. With exact floats, no plan may reorder a sum."""
        if self.decisions is None:
            return []
        found = add_decisions(self.decisions, ()) if self.tunes else read_decisions(self.decisions)
        is_exact = self._keeps_floats()
        return [each for each in found if not (is_exact and changes_launch(each.plan))]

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
        return {**os.environ, **_variables(startup.VARIABLE, asdict(self), "networkx")}

    @classmethod
    def from_json(cls, text: str) -> Run:
        written = json.loads(text)
        entries = written["settings"].items()
        settings: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in entries}
        return cls(Settings(**settings), written["folder"])


def environment_for_sanitizer(options: Options, records: str) -> dict[str, str]:
    """The variables that turn a virtual GPU on in each process, whose records go to that file."""
    run = {"options": asdict(options), "records": records}
    return _variables(startup.SANITIZER_VARIABLE, run, "networkx", "numpy", "ml_dtypes")


def _variables(name: str, run: dict[str, Any], *lent: str) -> dict[str, str]:
    """A Python of another environment may borrow the `lent` packages from this one."""
    path = [os.path.dirname(startup.__file__), *filter(None, [os.environ.get("PYTHONPATH")])]
    homes = {
        spec.name: [os.path.dirname(each) for each in spec.submodule_search_locations or ()]
        for spec in filter(None, map(find_spec, lent))
    }
    return {name: json.dumps(run | {"lent": homes}), "PYTHONPATH": os.pathsep.join(path)}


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
