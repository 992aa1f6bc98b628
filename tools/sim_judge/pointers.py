"""Judges pointer kernels as the GPU judge does, with the simulator for the GPU."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import layoutc
from layoutc.bridge.compat import installed_version
from layoutc.sim.arguments import Displaced
from tools.gpu_judge.launches import Launch
from tools.gpu_judge.pointer_trial import PointerTrial
from tools.gpu_judge.verdicts import Results, Verdict


def run_simulated(compiled: Any, launch: Launch, turn: int) -> Results:
    copies = {
        name: Displaced(value.array.copy(), value.first) if isinstance(value, Displaced) else value
        for name, value in launch.arguments.items()
    }
    text, version = compiled.asm["ttgir"], str(installed_version())
    layoutc.simulate(text, launch.grid, *copies.values(), seed=turn, version=version)
    return launch.results(lambda name: copies[name].array)


def judge_pointers(seed: int, folder: Path, chip: int, enter: Callable[[str], object]) -> Verdict:
    trial = PointerTrial.drawn(seed, folder, chip, run_simulated, enter)
    return trial.judge(always_runs_plain=False, turns=1)
