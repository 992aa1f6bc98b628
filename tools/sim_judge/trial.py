"""Takes one random kernel through layoutc and Triton, and judges it by its own TTIR's results."""

from __future__ import annotations

from pathlib import Path
from random import Random

import numpy as np

import layoutc
from layoutc.bridge.compat import installed_version
from layoutc.passmanager import PassManager, Remark, parse_pipeline
from tools.case import Case, Problem, assemble, finish, simulate, ttgir, ttir, wide
from tools.generator import draw
from tools.generator.products import Products
from tools.generator.program import Program, Traits, array_of
from tools.gpu_judge.reference import run_in_float64
from tools.gpu_judge.verdicts import Outcome, Verdict, compare


def case_of(program: Program, chip: int, path: Path) -> Case:
    def build(rng: np.random.Generator) -> Problem:
        return Problem(program.grid, program.arguments(rng), dict.fromkeys(program.outputs))

    return Case(program.load(path), build, {}, program.num_warps, program.num_stages, (chip,))


def generate(seed: int, chip: int, folder: Path) -> Case:
    """A kernel of marked loops as a `Case`. Its source goes into `folder`."""
    program = Program(Random(seed), Traits())
    Products(program, chip, seed)
    return case_of(program, chip, Path(folder, f"generated_{chip}_{seed}.py"))


def options_for(seed: int) -> str:
    """So few multiprocessors that each program has several tiles to do."""
    return f"multiprocessors={seed % 5 // 2}" + " consumers=2" * (seed % 7 < 2)


def solved(case: Case, seed: int = 0) -> Problem:
    """A problem that expects what the kernel's TTIR gives."""
    (chip,) = case.capabilities
    problem, reference = case.problem(seed), case.problem(seed)
    layoutc.simulate(
        ttir(case, chip), reference.grid, *reference.values(), version=str(installed_version())
    )
    results = dict(zip(reference.arguments, reference.values(), strict=True))
    problem.expected = {name: wide(results[name]) for name in problem.expected}
    assert all(np.isfinite(array).all() for array in problem.expected.values())
    return problem


def judge(case: Case, options: str = "") -> list[str]:
    """Raises if anything is wrong. Returns the reasons for which loops were declined."""
    (chip,) = case.capabilities
    remarks: list[Remark] = []
    ours = layoutc.optimize(
        ttgir(case, chip),
        f"optimize-scales,warp-specialize{{num-stages={case.num_stages} {options}}}",
        version=str(installed_version()),
        on_remark=remarks.append,
    )
    declined = [remark.message for remark in remarks if remark.kind == "declined"]
    declined = [reason for reason in declined if not reason.startswith("despite consumers=2")]
    if not any("even with rings of one slot" in reason for reason in declined):
        simulate(ours, solved(case))
    if declined:
        return declined  # What Triton's own pipeliner makes of a loop is not ours to judge.
    assert "ttg.warp_specialize" in ours
    finished = finish(case, chip, ours)
    for seed in 1, 2:
        simulate(finished, solved(case, seed), seed)
    assert case.toolchain(chip).excess(assemble(case, chip, finished)) is None
    return []


def simulate_drawn(seed: int, folder: Path, chip: int = 90) -> Verdict:
    """As the GPU judge does, with the simulator for the GPU and float64 for plain Triton."""
    drawn, version = draw(seed, assembly=False), str(installed_version())
    case = case_of(drawn.program, chip, Path(folder, f"drawn_{seed}.py"))
    choice = {"auto": "choose-loops{unmarked=true},", "marked": "choose-loops,"}.get(
        drawn.loops, ""
    )
    module = layoutc.parse(ttgir(case, chip), version=version)
    module.num_stages, module.multiprocessors = case.num_stages, 2
    PassManager(parse_pipeline(choice + drawn.pipeline)).run(module)
    if "ttg.warp_specialize" not in str(module):
        return Verdict(Outcome.UNCHANGED)
    exact, finished = case.problem(), finish(case, chip, str(module))
    run_in_float64(drawn.program, exact.arguments)
    verdicts = []
    for order in range(2):
        ours = case.problem()
        layoutc.simulate(finished, ours.grid, *ours.values(), seed=order, version=version)
        found, wanted = (
            {name: array_of(problem.arguments[name]) for name in problem.expected}
            for problem in (ours, exact)
        )
        verdicts.append(compare(found, wanted, wanted.copy))
    return max(verdicts, key=lambda verdict: verdict.outcome.rank)
