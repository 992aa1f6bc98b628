"""Takes one random kernel through layoutc and Triton, and judges it by its own TTIR's results."""

import importlib.util
from pathlib import Path

import numpy as np

import layoutc
from layoutc.bridge.toolchain import installed_version
from tests.cases.model import Case, Problem, assemble, finish, simulate, ttgir, ttir, wide
from tests.generated.writer import Kernel


def generate(seed, chip, folder):
    """The kernel as a `Case`. Triton wants its source in a file, which goes into `folder`."""
    kernel = Kernel(seed, chip)
    path = Path(folder, f"generated_{chip}_{seed}.py")
    path.write_text(kernel.program.text())
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)

    def build(rng):
        arguments = {name: make(rng) for name, make in kernel.program.makers.items()}
        return Problem(kernel.grid, arguments, dict.fromkeys(kernel.program.outputs))

    return Case(module.generated, build, {}, kernel.num_warps, kernel.num_stages, (chip,))


def options_for(seed):
    """So few multiprocessors that each program has several tiles to do."""
    return f"multiprocessors={seed % 5 // 2}" + " consumers=2" * (seed % 7 < 2)


def solved(case, seed=0):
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


def judge(case, options=""):
    """Raises if anything is wrong. Returns the reasons for which loops were declined."""
    (chip,) = case.capabilities
    remarks = []
    ours = layoutc.optimize(
        ttgir(case, chip),
        f"optimize-scales,warp-specialize{{num-stages={case.num_stages} {options}}}",
        version=str(installed_version()),
        on_remark=remarks.append,
    )
    declined = [remark.message for remark in remarks if remark.kind == "declined"]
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
