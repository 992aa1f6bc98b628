"""Times the synthesis of a swizzle for random pairs of a writer and a reader. Needs no GPU."""

from __future__ import annotations

import argparse
from statistics import median
from time import process_time

from layoutc.layouts.copies import cost_of
from layoutc.layouts.swizzling import synthesize
from layoutc.target import NVIDIA_BANKS
from tools.swizzles.pairs import Case, drawn_case


def _milliseconds(case: Case) -> float:
    start = process_time()
    shared = synthesize([case.writer], [case.reader], case.bits)
    spent = process_time() - start
    assert cost_of(case.copies, shared, case.bits, NVIDIA_BANKS).wasted_passes == 0
    return 1e3 * spent


def main() -> None:
    parser = argparse.ArgumentParser(prog=f"python -m {__spec__.name}", description=__doc__)
    parser.add_argument("--pairs", type=int, default=2000)
    cases = [drawn_case(seed) for seed in range(parser.parse_args().pairs)]
    rounds = [list(map(_milliseconds, cases)) for _ in range(3)]
    times = list(map(median, zip(*rounds, strict=True)))
    print(
        f"a synthesis takes {median(times):.2f} ms at the median, and {max(times):.2f} ms at most"
    )


if __name__ == "__main__":
    main()
