"""Checks and times kernels on a Hopper GPU: `python -m benchmarks.hopper [PATTERN] --plot OUT.svg`."""

from __future__ import annotations

import argparse
import json
import re
import sys
from dataclasses import asdict
from pathlib import Path

import torch
import triton

from benchmarks.hopper import attention, field, products, report
from benchmarks.hopper.contest import compile_all, hold
from benchmarks.hopper.model import LAYOUTC, PLAIN, STOCK
from layoutc.bridge.toolchain import multiprocessors

WORKLOADS = [*products.WORKLOADS, *attention.WORKLOADS, *field.WORKLOADS]
CONTENDERS = PLAIN, STOCK, LAYOUTC


def _measure(pattern: str, rounds: int) -> report.Results:
    workloads = [w for w in WORKLOADS if re.search(pattern, f"{w.suite} {w.name}")]
    multiprocessors()  # Asked once here, since the forked compilers cannot use the GPU.
    compiled = compile_all(
        (w, c, config) for w in workloads for c in CONTENDERS for config in w.configs
    )
    triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device="cuda"))
    rows = []
    for workload in workloads:
        best, trials = hold(workload, CONTENDERS, compiled, rounds)
        row = {"suite": workload.suite, "name": workload.name, "flops": workload.flops}
        row |= {"best": {name: asdict(trial) for name, trial in best.items()}}
        rows.append(row | {"trials": list(map(asdict, trials))})
        print(report.line(rows[-1]), file=sys.stderr, flush=True)
    machine = (
        f"{torch.cuda.get_device_name()}, Triton {triton.__version__}, torch {torch.__version__}"
    )
    return {"machine": machine, "rows": rows}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="only workloads that match this")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--save", type=Path, metavar="OUT.json", help="keep every trial")
    parser.add_argument("--load", type=Path, metavar="IN.json", help="report a saved run instead")
    parser.add_argument("--plot", type=Path, metavar="OUT.svg", help="needs matplotlib")
    options = parser.parse_args()
    if not options.load and not torch.cuda.is_available():
        parser.error("this needs a Hopper GPU")
    saved = options.load and json.loads(options.load.read_text())
    results = saved or _measure(options.pattern, options.rounds)
    if options.save:
        options.save.write_text(json.dumps(results))
    print(report.table(results))
    if options.plot:
        report.plot(results, options.plot)
    trials = (trial for row in results["rows"] for trial in row["trials"])
    sys.exit(any(t["outcome"] == "wrong" and t["contender"] == LAYOUTC.name for t in trials))


if __name__ == "__main__":
    main()
