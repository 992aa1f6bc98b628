"""Judges pointer kernels as the GPU judge does, with the simulator for the GPU."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

from layoutc.sim.arguments import Displaced
from layoutc.sim.launch import Simulation
from tools.gpu_judge.launches import Launch
from tools.gpu_judge.pointer_trial import PointerTrial, parsed
from tools.gpu_judge.verdicts import Results, Verdict


def run_simulated(compiled: Any, launch: Launch, turn: int) -> Results:
    copies = {
        name: Displaced(value.array.copy(), value.first) if isinstance(value, Displaced) else value
        for name, value in launch.arguments.items()
    }
    Simulation(parsed(compiled.asm["ttgir"]), turn).run(launch.grid, list(copies.values()))
    return launch.results(lambda name: copies[name].array)


def judge_pointers(seed: int, folder: Path, chip: int, enter: Callable[[str], object]) -> Verdict:
    trial = PointerTrial.drawn(seed, folder, chip, run_simulated, enter)
    return trial.judge(always_runs_plain=False, turns=1)
