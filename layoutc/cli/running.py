"""`layoutc run` and `layoutc compare`."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from math import inf, prod
from time import monotonic
from typing import TYPE_CHECKING, Any

from layoutc.cli.files import (
    check_outputs,
    is_standard_output,
    read_source,
    write_output,
    write_outputs,
)
from layoutc.cli.reporting import EXIT_ERROR
from layoutc.cli.sizes import sizes
from layoutc.dialects.reading import read_module
from layoutc.errors import UsageError
from layoutc.ir import Module
from layoutc.target import TritonVersion

if TYPE_CHECKING:
    from layoutc.sim import Report

_ARGUMENTS = """\
Give one ARGUMENT for each parameter of the kernel, in order or as NAME=VALUE:
  512, 0.5            a scalar
  a.npy               an array from a file
  256x512             a random array of that shape (--data-seed)
  256x512:120..130    the same, uniform from 120 up to 130
  256x512:0           an array filled with one number"""
_SECONDS_BEFORE_PROGRESS = 1.0
_MOST_PROGRAMS = 1 << 24
"""Even the shortest kernel takes an hour or so for as many."""


def _grid(text: str) -> tuple[int, ...]:
    grid = sizes(text)
    if prod(grid) > _MOST_PROGRAMS:
        raise argparse.ArgumentTypeError(
            f"{prod(grid)} programs are too many to simulate; the most is {_MOST_PROGRAMS}"
        )
    return grid


def _tolerance(text: str) -> float:
    with suppress(ValueError):
        if 0 <= float(text) < inf:
            return float(text)
    raise argparse.ArgumentTypeError(f"expected a finite number of 0 or more, not '{text}'")


def _within_memory(
    command: Callable[[argparse.Namespace], int], options: argparse.Namespace
) -> int:
    try:
        return command(options)
    except MemoryError:
        raise UsageError("not enough memory to simulate this; try smaller arrays") from None


def _add_common(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("arguments", nargs="*", metavar="ARGUMENT", help="see below")
    add(
        "--grid", type=_grid, default=(1,), metavar="XxYxZ", help="the programs to run (default: 1)"
    )
    add("--data-seed", type=int, default=0, metavar="N", help="picks the random arrays")
    add(
        "--triton-version", default="3.9", metavar="X.Y", help="for text that does not show its own"
    )


def add_to(add_command: Callable[..., argparse.ArgumentParser]) -> None:
    style = {"epilog": _ARGUMENTS, "formatter_class": argparse.RawDescriptionHelpFormatter}
    summary = "simulate a kernel on the CPU, and check it for races and deadlocks"
    run = add_command("run", help=summary, description=summary, **style)
    run.add_argument("file", metavar="FILE", help="TTIR or TTGIR; - for stdin")
    _add_common(run)
    add = run.add_argument
    add("--seed", type=int, default=0, metavar="N", help="picks the interleaving")
    add(
        "--save",
        action="append",
        default=[],
        metavar="NAME=OUT.npy",
        help="write an array afterwards",
    )
    add("--trace", metavar="OUT.json", help="write a timeline for Perfetto; its time is logical")
    run.set_defaults(command=partial(_within_memory, _run))

    summary = "simulate two kernels on the same inputs, and compare their results"
    compare = add_command("compare", help=summary, description=summary, **style)
    compare.add_argument("before", metavar="BEFORE")
    compare.add_argument("after", metavar="AFTER")
    _add_common(compare)
    add = compare.add_argument
    add(
        "--seeds",
        type=int,
        default=3,
        metavar="N",
        help="interleavings of AFTER to try (default: 3)",
    )
    add(
        "--tolerance",
        type=_tolerance,
        metavar="T",
        help="relative to the largest element (default: by type)",
    )
    compare.set_defaults(command=partial(_within_memory, _compare))


@contextmanager
def _progress(label: str) -> Iterator[Callable[[int, int], None]]:
    """A bar on a terminal, once a run has proved long."""
    from rich.console import Console
    from rich.progress import (
        BarColumn,
        MofNCompleteColumn,
        Progress,
        TextColumn,
        TimeRemainingColumn,
    )

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
    )
    bar = Progress(*columns, console=Console(stderr=True), transient=True)
    task, start = bar.add_task(label), monotonic()

    def update(done: int, total: int) -> None:
        bar.update(task, completed=done, total=total)
        if sys.stderr.isatty() and monotonic() - start > _SECONDS_BEFORE_PROGRESS:
            bar.start()

    try:
        yield update
    finally:
        if bar.live.is_started:
            bar.stop()


def _load(path: str, options: argparse.Namespace) -> Module:
    return read_module(read_source(path), TritonVersion.parse(options.triton_version))


def _inputs(module: Module, options: argparse.Namespace) -> dict[str, Any]:
    from layoutc.cli.arrays import read_arguments
    from layoutc.sim.arguments import parameters_of

    return read_arguments(parameters_of(module), options.arguments, options.data_seed)


def _simulate(
    module: Module, grid: tuple[int, ...], inputs: dict[str, Any], seed: int, trace: bool = False
) -> tuple[dict[str, Any], Report]:
    """Runs on copies of the inputs, and returns those."""
    from copy import deepcopy

    from layoutc.bridge.lowering import lowering_of
    from layoutc.sim.launch import Simulation

    values = deepcopy(inputs)
    with _progress(module.source.name) as update:
        simulation = Simulation(module, seed, trace, update, lower=lowering_of)
        report = simulation.run(grid, list(values.values()))
    return values, report


def _say(line: str) -> None:
    write_output("-", f"{line}\n")


def _summarize(module: Module, report: Report, say: Callable[[str], None] = _say) -> None:
    for warning in report.warnings:
        print(str(warning).replace("error: ", "warning: ", 1), file=sys.stderr)
    say(
        f"{module.source.name}: {report.programs} program(s), {report.barrier_waits} barrier waits; "
        f"through registers, {report.shared_bytes_through_registers} bytes of shared memory and "
        f"{report.tensor_memory_bytes_through_registers} of tensor memory"
    )


def _run(options: argparse.Namespace) -> int:
    from layoutc.cli.arrays import changed, describe, npy_bytes

    module = _load(options.file, options)
    inputs = _inputs(module, options)
    saves = [entry.partition("=")[::2] for entry in options.save]
    for name, path in saves:
        if not path or not hasattr(inputs.get(name), "shape"):
            arrays = ", ".join(name for name, value in inputs.items() if hasattr(value, "shape"))
            raise UsageError(f"--save takes NAME=OUT.npy, where NAME is one of {arrays}")
    paths = [path for _, path in saves] + [options.trace] * bool(options.trace)
    check_outputs(paths)
    say = partial(print, file=sys.stderr) if any(map(is_standard_output, paths)) else _say
    results, report = _simulate(module, options.grid, inputs, options.seed, bool(options.trace))
    outputs: dict[str, str | bytes] = {path: npy_bytes(results[name]) for name, path in saves}
    if options.trace:
        outputs[options.trace] = report.trace_json()
    write_outputs(outputs)
    _summarize(module, report, say)
    for name in changed(inputs, results):
        say(f"  {name}: {describe(results[name])}")
    return 0


def _compare(options: argparse.Namespace) -> int:
    from layoutc.cli.arrays import changed, difference, gained_numbers

    if options.seeds < 1:
        raise UsageError("--seeds must be at least 1")
    before, after = _load(options.before, options), _load(options.after, options)
    inputs = _inputs(before, options)
    expected, report = _simulate(before, options.grid, inputs, 0)
    _summarize(before, report)
    for seed in range(options.seeds):
        results, report = _simulate(after, options.grid, inputs, seed)
        for name in changed(expected, results):
            if complaint := difference(expected[name], results[name], options.tolerance):
                _summarize(after, report)
                _say(f"different with seed {seed}: '{name}' {complaint}")
                return EXIT_ERROR
    _summarize(after, report)
    written = changed(inputs, expected)
    if not written:
        raise UsageError("neither kernel changed any array, so there is nothing to compare")
    for name in written:
        if not gained_numbers(inputs[name], expected[name]):
            doubt = f"every result in '{name}' is NaN or infinite, so agreement shows little"
            print(f"layoutc: warning: {doubt}; try other inputs", file=sys.stderr)
    _say(f"same results in {', '.join(written)}, over {options.seeds} interleaving(s)")
    return 0
