"""Compares synthesized swizzles with the best `swizzled_shared`, and with brute force."""

from __future__ import annotations

import argparse
import sys
from collections import Counter
from collections.abc import Callable

from layoutc.target import NVIDIA_BANKS
from tools.swizzles.pairs import drawn_case, small_case
from tools.swizzles.rivals import every_class, every_layout
from tools.swizzles.verdicts import TOY_BANKS, Verdict, against_swizzled, by_cost, by_tritons_count

_SMALL_TILES = (32, 64), (64, 64), (64, 32), (128, 32), (128, 16), (256, 8)
"""Elements and their bits: two or four rows of the banks."""


def _against_every_class(seed: int) -> Verdict:
    case = small_case(seed, *_SMALL_TILES[seed % len(_SMALL_TILES)], NVIDIA_BANKS.lanes)
    return by_cost(case, every_class(case.writer, case.bits, NVIDIA_BANKS))


def _against_every_layout(seed: int) -> Verdict:
    case = small_case(seed, 16, (32, 64)[seed % 2], TOY_BANKS.lanes)
    return by_cost(case, every_layout(case.writer), TOY_BANKS)


def main() -> bool:
    parser = argparse.ArgumentParser(prog="python -m tools.swizzles", description=__doc__)
    parser.add_argument("--pairs", type=int, default=2000, help="default: %(default)s")
    parser.add_argument("--small", type=int, default=60, help="for brute force (%(default)s)")
    parser.add_argument("--seed", type=int, default=0, help="of the first pair")
    options = parser.parse_args()
    trials: dict[str, tuple[int, Callable[[int], Verdict]]] = {
        "swizzled_shared, by Triton's count": (
            options.pairs,
            lambda seed: by_tritons_count(drawn_case(seed)),
        ),
        "swizzled_shared, by cost": (options.pairs, lambda s: against_swizzled(drawn_case(s))),
        "every class of layouts": (options.small, _against_every_class),
        "every layout, on 8 banks": (options.small, _against_every_layout),
    }
    has_lost = False
    for rivals, (count, judge) in trials.items():
        verdicts = {seed: judge(seed) for seed in range(options.seed, options.seed + count)}
        lost = [seed for seed, verdict in verdicts.items() if verdict == "worse"]
        listed = ", ".join(f"{n} {verdict}" for verdict, n in Counter(verdicts.values()).items())
        print(f"against {rivals}: {listed}{f' (seeds {lost})' * bool(lost)}", flush=True)
        has_lost |= bool(lost)
    return has_lost


if __name__ == "__main__":
    sys.exit(main())
