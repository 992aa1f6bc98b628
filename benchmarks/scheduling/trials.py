"""Races a kernel against its rewritten self, with all of its plan's launches, and a library."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import torch

import layoutc
from benchmarks.scheduling.contests import Contest
from benchmarks.scheduling.works import Work
from benchmarks.timing import Timer, race
from layoutc.passmanager import Remark

HEADS = "Work", "Passes", "Original, µs", "Rewritten, µs", "Library, µs", "Speed-up", "Errors"
_TOLERANCES = {torch.float32: 1e-3, torch.float16: 2e-3, torch.bfloat16: 1e-2}


def _launch(work: Work, pipeline: str, remarks: list[Remark]) -> Callable[[], object]:
    bind = f"bind-args{{{' '.join(f'{name}={size}' for name, size in work.sizes.items())}}}"
    passes = ",".join(filter(None, (bind, pipeline)))
    kernel = layoutc.schedule(work.kernel, passes, on_remark=remarks.append)
    return partial(kernel[work.grid], *work.arguments, **work.constants)


def _is_declined(remarks: list[Remark]) -> bool:
    return any(remark.kind == "declined" for remark in remarks)


def compile_ahead(contest: Contest) -> bool:
    """Fills Triton's cache, and says whether the kernel was rewritten."""
    work = contest.make()
    remarks: list[Remark] = []
    _launch(work, contest.baseline, [])()
    _launch(work, contest.pipeline, remarks)()
    del work
    torch.cuda.empty_cache()
    return not _is_declined(remarks)


def _checked_error(work: Work, launch: Callable[[], object]) -> float:
    """The largest error against float64, relative to the largest result."""
    result, runs = work.arrays[-1], []
    for _ in range(2):
        result.view(torch.uint8).fill_(255)
        launch()
        runs.append(result.view(torch.uint8).clone())
    error = float((result.double() - work.expected).abs().max() / work.expected.abs().max())
    if not error <= _TOLERANCES.get(result.dtype, 7e-2) or not torch.equal(*runs):
        raise SystemExit(f"a result is wrong by {error}, or does not repeat")
    return error


def row(contest: Contest, rounds: int) -> list[str]:
    torch.manual_seed(0)
    work = contest.make()
    remarks: list[Remark] = []
    launches = [_launch(work, contest.baseline, []), _launch(work, contest.pipeline, remarks)]
    errors = " / ".join(f"{_checked_error(work, launch):.0e}" for launch in launches)
    launches += [work.library] if work.library else []
    times = list(race(dict(enumerate(map(Timer, launches))), rounds).values())
    cells = [f"{time:.1f}" for time in times] + [""] * (work.library is None)
    gain = "declined" if _is_declined(remarks) else f"{times[0] / times[1]:.2f}"
    return [contest.name, f"`{contest.pipeline}`", *cells, gain, errors]
