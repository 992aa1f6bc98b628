"""Compares the depths of rings on sm_100, and exits with 1 if any is shallower than stock Triton's.

The kernels are the matmuls of `triton_kernels`, from a wheel that pip fetches. A row gives the
slots of each loaded tile, then those of each accumulator, then the bytes of shared memory.
"""

from __future__ import annotations

import argparse
import re
import sys
import tempfile
from pathlib import Path

import layoutc
from benchmarks.ring_depths.depths import depths_in
from benchmarks.ring_depths.library import WORKS, Work, compile_work, fetch
from layoutc.target import TARGETS


def _falls_short(work: Work) -> bool:
    stock = compile_work(work)
    with layoutc.jit_hook(loops="forced", on_remark=lambda remark: None):
        ours = compile_work(work)
    theirs, own = (depths_in(kernel.asm["ttgir"]) for kernel in (stock, ours))
    launches, stock_launches = (
        kernel.metadata.shared <= TARGETS[100].shared_bytes for kernel in (ours, stock)
    )
    is_short = stock_launches and (own.is_shallower_than(theirs) or not launches)
    verdict = "SHORT" if is_short else "" if stock_launches else "stock cannot launch"
    cells = f"{theirs!s:14}{stock.metadata.shared:7}    {own!s:14}{ours.metadata.shared:7}"
    print(f"{work!s:64}{cells}  {verdict}", flush=True)
    return is_short


def main() -> bool:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.ring_depths", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="only the works that match")
    parser.add_argument("--keep", type=Path, help="a folder in which the library stays")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        fetch(arguments.keep or Path(scratch))
        print(f"{'':64}{'stock':25}layoutc")
        works = [work for work in WORKS if re.search(arguments.pattern, str(work))]
        return sum(map(_falls_short, works)) > 0


if __name__ == "__main__":
    sys.exit(main())
