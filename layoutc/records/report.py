"""The report on a run: the records of all its processes, folded into one row for each kernel."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, get_args

from layoutc.records.decisions import Decision, Identity
from layoutc.records.journal import Compiled, Outcome, Place, Record, Timed
from layoutc.records.settings import Settings

FORMAT, VERSION = "layoutc-report", 1


@dataclass(frozen=True)
class Kernel:
    """The variants of a kernel that all met the same fate."""

    name: str
    file: str
    line: int
    outcome: Outcome
    reason: str
    """What was done, or why not."""
    advice: str | None
    plan: str | None
    """The one that a decision has chosen."""
    compiled: int
    cached: int
    """How many variants came from a cache, summed over the processes, as `compiled` is."""
    processes: int
    remarks: list[str]


@dataclass(frozen=True)
class Report:
    kernels: list[Kernel]
    timings: list[Timed]
    """From a tuner, with the largest share of the time first."""
    notes: list[str]
    """Decisions that were passed over, plans that were rejected, and other problems."""

    @classmethod
    def of(
        cls,
        records: Sequence[Record],
        decisions: Iterable[Decision] = (),
        settings: Settings | None = None,
    ) -> Report:
        compiled = [record for record in records if isinstance(record, Compiled)]
        timings = _timings([record for record in records if isinstance(record, Timed)])
        notes = [record for record in records if isinstance(record, str)]
        notes += [*_passed_over(decisions, compiled), *_rejections(timings)]
        for pattern in (*settings.only, *settings.skip) if settings and compiled else ():
            if not any(re.search(pattern, each.name) for each in compiled):
                notes.append(f"no kernel's name matches {pattern!r}")
        launched = [timed for timed in timings if timed.launches]
        return cls(_kernels(compiled), launched, list(dict.fromkeys(notes)))

    def share_of(self, timed: Timed) -> float:
        """Of the time of all the launches that were timed."""
        total = sum(each.launches * each.microseconds for each in self.timings)
        return timed.launches * timed.microseconds / total if total else 0.0

    def as_json(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "version": VERSION,
            "kernels": list(map(asdict, self.kernels)),
            "timings": [self._timing_as_json(timed) for timed in self.timings],
            "notes": self.notes,
        }

    def _timing_as_json(self, timed: Timed) -> dict[str, Any]:
        place = {"name": timed.kernel.name, "file": timed.kernel.file, "line": timed.kernel.line}
        rest = {
            key: value for key, value in asdict(timed).items() if key not in ("kernel", "variant")
        }
        return place | rest | {"share": self.share_of(timed)}

    def __str__(self) -> str:
        from layoutc.records.tables import render

        return render(self)


def _key_of(place: Place) -> tuple[object, ...]:
    """Inductor writes a file for each tile that it times, and gives them all one name."""
    return (place.name,) if place.is_generated else (place.name, place.file, place.line)


def _kernels(compiled: list[Compiled]) -> list[Kernel]:
    # A kernel that a tuner has decided on was first compiled as the planner would have it.
    decided = {tuple(each.identity or ()) for each in compiled if each.plan}
    groups = defaultdict[object, list[Compiled]](list)
    for each in compiled:
        if each.plan or tuple(each.identity or ()) not in decided:
            groups[_key_of(each), each.outcome, each.reason, each.plan].append(each)
    kernels = map(_kernel, groups.values())
    return sorted(kernels, key=lambda k: (get_args(Outcome).index(k.outcome), k.name, k.file))


def _kernel(variants: list[Compiled]) -> Kernel:
    last, sources = variants[-1], Counter(each.is_cached for each in variants)
    return Kernel(
        last.name,
        last.file,
        last.line,
        last.outcome,
        last.reason,
        last.advice,
        last.plan,
        compiled=sources[False],
        cached=sources[True],
        processes=len({each.process for each in variants}),
        remarks=list(last.remarks),
    )


def _timings(timed: list[Timed]) -> list[Timed]:
    """Launches that could not be measured count with those of the same sizes that were."""
    folded: dict[object, Timed] = {}
    for each in sorted(timed, key=lambda each: (each.plan is None, not each.microseconds)):
        key = each.kernel, each.variant, each.sizes
        folded.setdefault(key, replace(each, launches=0)).launches += each.launches
    rows = defaultdict[object, list[Timed]](list)
    for each in folded.values():
        rows[each if each.plan else (each.kernel, each.note, bool(each.microseconds))].append(each)
    return sorted(map(_mean, rows.values()), key=lambda each: -each.launches * each.microseconds)


def _mean(timed: list[Timed]) -> Timed:
    """Where no plans were compared, one row serves all of a kernel's sizes."""
    if len(timed) == 1:
        return timed[0]
    launches = sum(each.launches for each in timed)
    mean = sum(each.launches * each.microseconds for each in timed) / max(launches, 1)
    return replace(timed[0], sizes=f"{len(timed)} sizes", launches=launches, microseconds=mean)


def _rejections(timings: list[Timed]) -> Iterator[str]:
    for timed in timings:
        for plan, reason in timed.rejected.items():
            yield f"{timed.kernel.name} ({timed.sizes}): rejected the plan '{plan}': {reason}"


def _passed_over(decisions: Iterable[Decision], compiled: list[Compiled]) -> Iterator[str]:
    """A decision for a kernel or a variant that did not run is merely unused."""
    seen = defaultdict[str, set[Identity]](set)
    for each in compiled:
        if each.identity:
            seen[each.name].add(Identity(*each.identity))
    machines = {(each.chip, each.triton) for variants in seen.values() for each in variants}
    reasons = Counter((each.kernel, _why_stale(each, seen, machines)) for each in decisions)
    for (kernel, reason), count in reasons.items():
        if reason:
            yield f"{kernel}: passed over {count} decision{'s' * (count > 1)} {reason}"


def _why_stale(
    decision: Decision, seen: dict[str, set[Identity]], machines: set[tuple[str, str]]
) -> str | None:
    chips, versions = (sorted({machine[index] for machine in machines}) for index in (0, 1))
    sources = {identity.source for identity in seen.get(decision.kernel, ())}
    if machines and decision.chip not in chips:
        return f"for another chip: {decision.chip}, not {' or '.join(chips)}"
    if machines and decision.triton not in versions:
        return f"for another Triton version: {decision.triton}, not {' or '.join(versions)}"
    if sources and decision.source not in sources:
        return "for another source of the kernel"
    return None
