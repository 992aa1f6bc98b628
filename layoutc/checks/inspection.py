"""Runs every check on every op that it concerns."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import groupby
from typing import NamedTuple

from layoutc.analysis.kernel import kernels_of
from layoutc.checks.budgets import over_budget
from layoutc.checks.conflicts import conflicts_in
from layoutc.checks.conversions import costly, no_op, staged
from layoutc.checks.copies import copies_into
from layoutc.checks.finding import Finding
from layoutc.checks.ranking import fold_lines
from layoutc.dialects.reading import read_module
from layoutc.errors import Error, LayoutError, Source
from layoutc.ir import Module
from layoutc.ir.attributes import Integer
from layoutc.ir.sources import is_log, split
from layoutc.ir.types import I32
from layoutc.target import TritonVersion

_KERNEL = re.compile(r"tt\.func public (@[^(]+)")
_SHARED = re.compile(r"\bttg\.shared = (\d{1,9})\b")
_LOOP = re.compile(r"\bscf\.(for|while)\b")


class Compilation(NamedTuple):
    """A module's text, with what is known of it from elsewhere."""

    source: Source
    version: TritonVersion
    is_finished: bool = False
    """Whether Triton is known to remove no more conversions."""
    shared_bytes: int | None = None
    """As Triton has counted them, with its scratch space."""


class Inspection(NamedTuple):
    kernels: list[str]
    findings: list[Finding]
    """Folded and ranked, with the ordinary costs last."""
    gaps: list[str]
    """For each conversion that could not be priced, the reason."""


def compilations_in(source: Source, version: TritonVersion) -> list[Compilation]:
    parts = [part.source for part in split(source, at_separators=True)]
    found = (
        [*_logged(parts, version)] if is_log(source) else [Compilation(p, version) for p in parts]
    )
    if not any("ttg." in each.source.text for each in found):
        for each in found:  # Text that is no IR at all gets an error with a location.
            read_module(each.source, version)
        raise Error(f"'{source.name}' holds no TTGIR, so it has no layouts to check")
    return found


def _logged(dumps: list[Source], version: TritonVersion) -> Iterator[Compilation]:
    """Of each compilation, the last dump that still has its loops, and the last one's count of bytes."""
    for kernel, steps in groupby(dumps, _kernel_in):
        if kernel:
            latest_first = list(steps)[::-1]
            last, shared = latest_first[0], _SHARED.search(latest_first[0].text)
            structured = next((dump for dump in latest_first if _LOOP.search(dump.text)), last)
            yield Compilation(structured, version, bool(shared), int(shared[1]) if shared else None)


def _kernel_in(part: Source) -> str | None:
    """The kernel's name, if the dump is TTGIR."""
    name = _KERNEL.search(part.text) if "ttg.target" in part.text else None
    return name[1] if name and "llvm.func" not in part.text else None


def inspect(compilation: Compilation) -> Inspection:
    module = read_module(compilation.source, compilation.version)
    kernels = kernels_of(module)
    if compilation.shared_bytes is not None:
        for kernel in kernels:
            kernel.attributes["ttg.shared"] = Integer(compilation.shared_bytes, I32)
    findings, gaps = _findings(module, compilation.is_finished)
    return Inspection([kernel.function_name for kernel in kernels], fold_lines(findings), gaps)


def _findings(module: Module, is_finished: bool) -> tuple[list[Finding], list[str]]:
    """An op whose encodings layoutc has no model of is passed over."""
    checks = [over_budget, copies_into, staged]
    checks += [partial(check, is_finished=is_finished) for check in (no_op, conflicts_in)]
    findings: list[Finding] = []
    gaps = []
    for op in module.walk():
        for check in checks:
            with suppress(LayoutError):
                findings += check(module, op)
        try:
            findings += costly(module, op, is_finished)
        except LayoutError as error:
            gaps.append(error.message)
    return findings, gaps
