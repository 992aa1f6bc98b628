"""Prints the error of the model of resources: the modelled figure less the compiled one."""

from __future__ import annotations

import argparse
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import median_low

import layoutc
from tools.resource_error.measure import SPECIALIZED, Figure, pipelined_figures, specialized_figures


def _kernels(paths: list[Path], stages: int) -> Iterator[tuple[str, str, int]]:
    """Each one's name, TTGIR and stages. Of a folder's files, finished ones are left out."""
    for path in paths:
        for file in sorted(path.rglob("*.ttgir")) if path.is_dir() else [path]:
            if not (path.is_dir() and file.name.endswith(".final.ttgir")):
                yield str(file), file.read_text(), stages


def _print_summary(errors: dict[str, list[int]]) -> None:
    print("\n| Quantity | Kernels | Too low | Least | Median | Nine in ten | Most |")
    print("|---" * 7 + "|")
    for quantity, found in errors.items():
        found.sort()
        spread = found[0], median_low(found), found[(len(found) * 9 - 1) // 10], found[-1]
        counts = f"{len(found)} | {sum(error < 0 for error in found)}"
        print(f"| {quantity} | {counts} | {' | '.join(f'{error:+,}' for error in spread)} |")


def main() -> bool:
    parser = argparse.ArgumentParser(prog="python -m tools.resource_error", description=__doc__)
    parser.add_argument(
        "paths",
        nargs="+",
        type=Path,
        metavar="PATH",
        help="TTGIR as layoutc gets it, or folders of it",
    )
    parser.add_argument("--num-stages", type=int, default=3, help="the kernels' (default: 3)")
    arguments = parser.parse_args()
    errors = defaultdict[str, list[int]](list)
    for name, text, stages in _kernels(arguments.paths, arguments.num_stages):
        figures: list[Figure] = []
        try:
            figures += specialized_figures(text, stages)
            figures += pipelined_figures(text, stages)
        except (layoutc.Error, RuntimeError) as fault:
            print(f"{name}: could not be compiled: {fault}")
        for figure in figures:
            print(f"{name}: {figure.quantity}: {figure.modelled}, compiled {figure.compiled}")
            errors[figure.quantity].append(figure.error)
    _print_summary(errors)
    return min(errors[SPECIALIZED], default=0) < 0


if __name__ == "__main__":
    sys.exit(main())
