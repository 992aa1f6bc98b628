"""Makes one decision: compiles the plans, holds their trial, undoes it, and writes the verdict down."""

from __future__ import annotations

import fcntl
import os
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from threading import Lock
from typing import Any

from layoutc.analysis.footprint import Footprint, footprint_of
from layoutc.bridge import compat
from layoutc.bridge.kernel_compat import PROFILING, Launch, parse_one_at_a_time
from layoutc.bridge.provenance import explanation_of
from layoutc.bridge.rewriting import ASYNCHRONOUS_DOTS
from layoutc.bridge.tuning import stopwatch
from layoutc.bridge.tuning.outputs import Outputs, Unmeasurable
from layoutc.bridge.tuning.plans import REORDERING, SPECIALIZING
from layoutc.bridge.tuning.trial import Fatal, Trial, Verdict
from layoutc.bridge.tuning.versions import Versions
from layoutc.dialects.reading import read_module
from layoutc.errors import Error, Source, describe, printable
from layoutc.records.decisions import (
    PLANNER_PLAN,
    TRITON_PLAN,
    Decision,
    Sizes,
    add_decisions,
    changes_launch,
    read_decisions,
)

_PATIENCE_SECONDS = 30
_gpu_locks: dict[str, Lock] = {}


class Measurer:
    def __init__(self, versions: Versions) -> None:
        self._versions, self._settings = versions, versions.policy.settings
        self._path = str(self._settings.decisions)
        self.is_changed = versions.record.outcome != "left"
        self._footprint, self._plans = _footprint_of(versions), self._plans_worth_compiling()
        self.size_arguments = [versions.arguments[place] for place in self._footprint.sizes]
        self.may_wait = self._footprint.may_wait

    def _plans_worth_compiling(self) -> list[str]:
        """Going by the kernel's text."""
        stages, plans = self._versions.kernel.asm, [PLANNER_PLAN] if self.is_changed else []
        has_loop = "scf.for" in stages.get("ttir", "")
        if has_loop and any(dot in stages.get("ttgir", "") for dot in ASYNCHRONOUS_DOTS):
            plans += SPECIALIZING
        if has_loop and self._settings.reorder_sums:
            plans += REORDERING
        return list(dict.fromkeys([*plans, *self._settings.plans]))

    def decide(self, sizes: Sizes, stream: int, values: Sequence[Any]) -> Decision | None:
        """None if every plan gives plain Triton's code."""
        if not self._plans:
            return None
        if self._footprint.obstacle:
            raise Unmeasurable(self._footprint.obstacle)
        if stopwatch.is_capturing():
            raise Unmeasurable("it was launched in a graph capture", may_pass=True)
        self._say(sizes, f"trying {len(self._plans)} plan(s)")
        try:
            return self._measure(sizes, stream, values)
        except Fatal as fatal:
            self._write(sizes, Verdict(rejected={fatal.plan: fatal.reason}))
            raise Error(
                f"kernel '{self._versions.record.name}' ({sizes}): the plan '{fatal.plan}' has "
                f"cost this process its GPU, since {fatal.reason}. That is noted in the "
                "decisions, so the next run does not use it"
            ) from None
        except Unmeasurable as obstacle:
            self._say(sizes, f"not measured: {obstacle}")
            raise
        except Exception as fault:  # All is as it was, so the program can go on.
            raise Unmeasurable(f"the tuner failed: {describe(fault)}") from None

    def _measure(self, sizes: Sizes, stream: int, values: Sequence[Any]) -> Decision | None:
        launches, unusable = self._launches(sizes)
        if len(launches) == 1 and not unusable:
            self._say(sizes, "none changes the kernel")
            return None
        # Before the lock: the work in flight may wait for the one who holds it.
        if not stopwatch.drains_within(_PATIENCE_SECONDS):
            raise Unmeasurable(
                "the GPU's earlier work did not end, and may wait for a peer", may_pass=True
            )
        with self._alone_on_the_gpu():
            with suppress(Error):
                if known := self._among(read_decisions(self._path), sizes):
                    return known  # Another process has been faster.
            verdict = self._try(launches, (*sizes.grid, stream), values)
            verdict.rejected |= unusable
            decision = self._write(sizes, verdict)
        for plan, reason in verdict.rejected.items():
            self._say(sizes, f"rejected '{plan}': {reason}")
        best = verdict.times[verdict.plan]
        speed = verdict.times[TRITON_PLAN] / best
        self._say(sizes, f"'{verdict.plan}' takes {best:.1f} us, {speed:.2f}x Triton's speed")
        return decision

    def _launches(self, sizes: Sizes) -> tuple[dict[str, Launch], dict[str, str]]:
        """One for each distinct code, and what went wrong with the plans that gave none."""
        versions, plans = self._versions, [TRITON_PLAN, *self._plans]
        parse_one_at_a_time()
        with ThreadPoolExecutor(len(plans)) as pool:
            jobs = {p: pool.submit(versions.compile, p) for p in plans if not changes_launch(p)}
        launches, unusable, codes = {}, {}, set[bytes]()
        for plan in plans:
            try:
                if plan in jobs and not self._is_new(plan, jobs[plan].result(), codes):
                    continue
                if launch := versions.launch_of(plan, sizes):
                    launches[plan] = launch
            except Exception as fault:  # The kernel's own launch is known to work.
                if plan == TRITON_PLAN:
                    raise Unmeasurable(f"plain Triton cannot run it: {describe(fault)}") from None
                unusable[plan] = f"it cannot be compiled or loaded: {describe(fault)}"
        return launches, unusable

    @staticmethod
    def _is_new(plan: str, compiled: Any, codes: set[bytes]) -> bool:
        is_new = compiled.asm["cubin"] not in codes
        codes.add(compiled.asm["cubin"])
        return plan == TRITON_PLAN or (is_new and explanation_of(compiled, plan).outcome != "left")

    def _try(
        self, launches: dict[str, Launch], place: Sequence[int], values: Sequence[Any]
    ) -> Verdict:
        import torch

        unprofiled = *[None] * PROFILING, *values
        calls = {
            plan: partial(run, *place, function, packed, *unprofiled)
            for plan, (run, function, packed, _) in launches.items()
        }
        memory = {i: a for i, a in enumerate(self._versions.arguments) if a.is_memory}
        written = {
            a.name: a.among(values) for i, a in memory.items() if i in self._footprint.written
        }
        read = [a.among(values) for i, a in memory.items() if i in self._footprint.read]
        outputs = None
        try:
            outputs = Outputs(written, read)
            return Trial(calls, outputs).hold()
        except torch.OutOfMemoryError:
            raise Unmeasurable("there is no room to copy what it writes") from None
        except Fatal:
            outputs = None
            raise
        finally:
            if outputs:
                outputs.restore()

    def _among(self, decisions: list[Decision], sizes: Sizes) -> Decision | None:
        ours = (each for each in decisions if each.identity == self._versions.identity)
        return next((each for each in ours if each.sizes == sizes), None)

    def _write(self, sizes: Sizes, verdict: Verdict) -> Decision | None:
        """Returns what the file then says: another process's decision may have come first."""
        identity: dict[str, Any] = self._versions.identity._asdict()
        decision = Decision(
            **identity,
            grid=list(sizes.grid),
            arguments=dict(sizes.arguments),
            plan=verdict.plan,
            microseconds=verdict.times,
            rejected=verdict.rejected,
        )
        try:
            return self._among(add_decisions(self._path, [decision]), sizes)
        except Error as error:  # The program must not die of it.
            self._versions.policy.journal.add(f"a decision was not kept: {error.message}")
            return decision

    @contextmanager
    def _alone_on_the_gpu(self) -> Iterator[None]:
        """Among this process's threads, and the processes of one command."""
        folder, gpu = self._versions.policy.journal.folder, stopwatch.gpu_id()
        with _gpu_locks.setdefault(gpu, Lock()), ExitStack() as held:
            if folder and os.path.isdir(folder):
                file = held.enter_context(open(os.path.join(folder, f"{gpu}.lock"), "a"))
                fcntl.flock(file, fcntl.LOCK_EX)
            yield

    def _say(self, sizes: Sizes, text: str) -> None:
        with suppress(OSError, ValueError, AttributeError):  # Standard error may be closed.
            line = printable(f"layoutc: tuning {self._versions.record.name} ({sizes}): {text}")
            sys.stderr.write(f"{line}\n")
            sys.stderr.flush()


def _footprint_of(versions: Versions) -> Footprint:
    reason = "its TTIR is not at hand"
    if text := versions.kernel.asm.get("ttir"):
        try:
            footprint = footprint_of(
                read_module(Source("<ttir>", text), compat.installed_version())
            )
            if footprint.count == len(versions.arguments):
                return footprint
            reason = "its arguments are not those of its TTIR"
        except Error as error:
            reason = f"layoutc cannot read its TTIR: {error.message}"
    return Footprint(0, frozenset(), frozenset(), (), reason, may_wait=True)
