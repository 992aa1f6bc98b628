"""Runs every check on every op that it concerns."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise

from layoutc.analysis.respelling import is_no_op, retyping_to_remove
from layoutc.checks.budgets import over_budget
from layoutc.checks.conflicts import conflicts_of
from layoutc.checks.copies import copies_into
from layoutc.checks.finding import Finding
from layoutc.dialects import ttg
from layoutc.dialects.reading import read_module
from layoutc.errors import Error, LayoutError, Source
from layoutc.ir import Module, Op
from layoutc.ir.sources import is_log, split
from layoutc.layouts import DotOperand
from layoutc.target import TritonVersion

_KERNEL = re.compile(r"tt\.func public (@[^(]+)")


def inspect_source(source: Source, version: TritonVersion) -> list[Finding]:
    """Of a log, only each compilation's last module before the lowering to LLVM counts."""
    parts = [part.source for part in split(source, at_separators=True)]
    if is_log(source):
        steps = pairwise([*map(_kernel_in, parts), None])
        parts = [p for p, (now, then) in zip(parts, steps, strict=True) if now and now != then]
    modules = [read_module(part, version) for part in parts]
    if not any("ttg." in part.text for part in parts):
        raise Error(f"'{source.name}' holds no TTGIR, so it has no layouts to check")
    return [finding for module in modules for finding in inspect(module)]


def _kernel_in(part: Source) -> str | None:
    """The kernel's name, if the dump is TTGIR."""
    name = _KERNEL.search(part.text) if "ttg.target" in part.text else None
    return name[1] if name and "llvm.func" not in part.text else None


def inspect(module: Module) -> list[Finding]:
    """In the order of the text. An op whose encodings layoutc has no model of is passed over."""
    found: list[Finding] = []
    for op in module.walk():
        for check in over_budget, copies_into, _conversion, conflicts_of:
            with suppress(LayoutError):
                found += check(module, op)
    return found


def _conversion(module: Module, op: Op) -> Iterator[Finding]:
    if not isinstance(op, ttg.ConvertLayout) or not is_no_op(op, module.version):
        return
    cure = "use one of the two encodings for both"
    if retyping_to_remove(op, module.version) is not None:
        cure += ", as --canonicalize-layouts does"
    elif isinstance(op.result.type.encoding, DotOperand):
        return  # A dot demands this name, and the conversion costs nothing.
    yield Finding.at(
        module, op, "no-op-conversion", "this converts between equivalent layouts", cure
    )
