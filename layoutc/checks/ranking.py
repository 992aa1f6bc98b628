"""Folds the repeats of one cause into one finding, and puts the costliest first."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from layoutc.checks.finding import Finding
from layoutc.errors import Location


def ranked(findings: Iterable[Finding]) -> list[Finding]:
    """What will not launch comes first, and ordinary costs last. Equals keep their order."""
    return sorted(findings, key=lambda f: (f.is_ordinary, f.cost is not None, -(f.cost or 0)))


def added_up(findings: Iterable[Finding]) -> Finding:
    """For ops of one compilation, which all run."""
    first, *others = ranked(findings)
    cost = first.cost and first.cost + sum(other.cost or 0 for other in others)
    return replace(first, cost=cost, repeats=_repeats(first, others))


def fold_lines(findings: Iterable[Finding]) -> list[Finding]:
    """Unrolling, pipelining and partitioning make several ops of one line of the source."""
    return ranked(map(added_up, _by_cause(findings)))


def fold_variants(findings: Iterable[Finding]) -> list[Finding]:
    """Each compilation's own are folded already. A launch runs one variant, so costs do not add up."""
    folded = []
    for group in _by_cause(findings):
        first, *others = ranked(group)
        variants = sum(each.variants for each in group)
        folded.append(replace(first, variants=variants, repeats=_repeats(first, others)))
    return ranked(folded)


def _by_cause(findings: Iterable[Finding]) -> Iterable[list[Finding]]:
    groups = defaultdict(list)
    for each in findings:
        place = (each.origin.file, each.origin.line) if each.origin else each.location
        groups[each.kernel, each.kind, each.cause, each.is_ordinary, place].append(each)
    return groups.values()


def _repeats(first: Finding, others: list[Finding]) -> tuple[Location | None, ...]:
    return first.repeats + tuple(p for other in others for p in (other.location, *other.repeats))
