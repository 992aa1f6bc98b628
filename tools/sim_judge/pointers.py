"""Judges pointer kernels as the GPU judge does, with the simulator for the GPU."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from layoutc.sim import Report
from layoutc.sim.arguments import Displaced
from layoutc.sim.launch import Simulation
from tools.gpu_judge.launches import Launch
from tools.gpu_judge.pointer_trial import PointerTrial, parsed
from tools.gpu_judge.verdicts import Results, Verdict


def _simulate(compiled: Any, launch: Launch, turn: int, trace: bool) -> tuple[Results, Report]:
    copies = {
        name: Displaced(value.array.copy(), value.first) if isinstance(value, Displaced) else value
        for name, value in launch.arguments.items()
    }
    simulation = Simulation(parsed(compiled.asm["ttgir"]), turn, trace)
    report = simulation.run(launch.grid, list(copies.values()))
    return launch.results(lambda name: copies[name].array), report


def run_simulated(compiled: Any, launch: Launch, turn: int) -> Results:
    return _simulate(compiled, launch, turn, trace=False)[0]


def ops_run(compiled: Any, launch: Launch) -> Counter[str]:
    """By name. The IR alone does not tell whether TMA or its fallback moves the tiles."""
    events = _simulate(compiled, launch, 0, trace=True)[1].events
    return Counter(event["name"] for event in events if event["ph"] == "X")


def judge_pointers(seed: int, folder: Path, chip: int, enter: Callable[[str], object]) -> Verdict:
    trial = PointerTrial.drawn(seed, folder, chip, run_simulated, enter)
    return trial.judge(always_runs_plain=False, turns=1)
