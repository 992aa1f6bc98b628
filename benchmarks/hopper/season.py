"""Holds one contest after another in a process of their own, which is replaced if a kernel hangs."""

from __future__ import annotations

import multiprocessing
import os
import re
import sys
from dataclasses import asdict
from multiprocessing.connection import Connection

import torch
import triton

from benchmarks.hopper import attention, field, products, report
from benchmarks.hopper.contest import Failures, GpuLost, compile_all, hold
from benchmarks.hopper.model import LAYOUTC, PLAIN, STOCK
from layoutc.bridge.device import multiprocessors

WORKLOADS = [*products.WORKLOADS, *attention.WORKLOADS, *field.WORKLOADS]
CONTENDERS = PLAIN, STOCK, LAYOUTC


def _hold_all(parent: Connection, indices: list[int], failures: Failures, rounds: int) -> None:
    triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device="cuda"))
    for workload in (WORKLOADS[index] for index in indices):
        try:
            best, trials = hold(workload, CONTENDERS, failures, rounds)
        except GpuLost as lost:
            parent.send((None, lost.failures))
            os._exit(0)  # An orderly exit would wait for the kernel.
        row = {"suite": workload.suite, "name": workload.name, "flops": workload.flops}
        row |= {"best": {name: asdict(trial) for name, trial in best.items()}}
        parent.send((row | {"trials": list(map(asdict, trials))}, {}))


def measure(pattern: str, rounds: int) -> report.Results:
    indices = [i for i, w in enumerate(WORKLOADS) if re.search(pattern, f"{w.suite} {w.name}")]
    multiprocessors()  # Asked once here, since the forked compilers cannot use the GPU.
    failures = compile_all(
        (w, c, config)
        for w in (WORKLOADS[i] for i in indices)
        for c in CONTENDERS
        for config in w.configs
    )
    rows: list[report.Row] = []
    context = multiprocessing.get_context("spawn")
    while left := indices[len(rows) :]:
        inbox, outbox = context.Pipe(duplex=False)
        worker = context.Process(target=_hold_all, args=(outbox, left, failures, rounds))
        worker.start()
        outbox.close()
        for _ in left:
            row, lost = inbox.recv()
            failures |= lost
            if lost:
                break
            rows.append(row)
            print(report.line(row), file=sys.stderr, flush=True)
        worker.join()
    versions = f"Triton {triton.__version__}, torch {torch.__version__}"
    return {"machine": f"{torch.cuda.get_device_name()}, {versions}", "rows": rows}
