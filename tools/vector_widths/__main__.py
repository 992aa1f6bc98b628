"""Compares vector widths with those of the installed Triton: `python -m tools.vector_widths`."""

from __future__ import annotations

import argparse
import multiprocessing
import os
import sys
from collections import Counter
from collections.abc import Iterator
from multiprocessing.connection import Connection
from pathlib import Path

import layoutc
from layoutc.analysis.affine.alignment import VectorAccess
from layoutc.bridge.compat import installed_version
from layoutc.ir import Module
from tools.vector_widths.emitted import finished, widths
from tools.vector_widths.verdicts import CRASHED, FAULTS, drawn_verdicts, verdict_on

_SUFFIXES = (".ttir", ".ttgir", ".mlir")


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("paths", nargs="*", type=Path, help="TTIR or TTGIR: files, or folders to search")
    add("--drawn", type=int, default=0, metavar="N", help="also N kernels of random stores")
    add("--negative-remainders", action="store_true", help="let them take remainders below zero")
    options = parser.parse_args()
    if missing := [path for path in options.paths if not path.exists()]:
        parser.error(f"there is no '{missing[0]}'")
    return options


def _modules(paths: list[Path]) -> Iterator[tuple[Path, Module | None]]:
    """Those with an access through pointers, and written as the installed Triton writes."""
    for path in paths:
        found = (each for each in sorted(path.rglob("*")) if each.suffix in _SUFFIXES)
        for file in found if path.is_dir() else [path]:
            try:
                modules = layoutc.parse_all(file.read_bytes(), version=str(installed_version()))
            except layoutc.Error:
                yield file, None
                continue
            for module in modules:
                has_access = any(isinstance(op, VectorAccess) for op in module.walk())
                if has_access and module.version == installed_version():
                    yield file, module


def _judge(module: Module, pipe: Connection) -> None:
    errors = os.dup(2)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    try:
        found = widths(*finished(module))
    except (layoutc.Error, RuntimeError):
        return
    finally:
        os.dup2(errors, 2)
    pipe.send([(f"{w.access.name}, {w.ours} against {w.tritons}", verdict_on(w)) for w in found])


def _judged_apart(module: Module) -> list[tuple[str, str]]:
    """In a process of its own, since Triton aborts on some of what its own tests hold."""
    context = multiprocessing.get_context("fork")
    reader, writer = context.Pipe(duplex=False)
    process = context.Process(target=_judge, args=(module, writer))
    process.start()
    writer.close()
    try:
        return list(reader.recv())
    except EOFError:
        process.join()
        return [
            ("", CRASHED if process.exitcode == 1 else "module(s) that Triton does not compile")
        ]
    finally:
        process.join()


def _verdicts(options: argparse.Namespace) -> Iterator[tuple[str, str]]:
    for file, module in _modules(options.paths):
        for where, verdict in _judged_apart(module) if module else [("", "file(s) not read")]:
            yield f"{file}: {where}", verdict
    for seed in range(options.drawn):
        for number, verdict in drawn_verdicts(seed, options.negative_remainders).items():
            yield f"seed {seed}, store {number}", verdict


def main() -> None:
    counts: Counter[str] = Counter()
    for where, verdict in _verdicts(_options()):
        counts[verdict] += 1
        if verdict in FAULTS:
            print(f"{where}: {verdict}", flush=True)
    print("; ".join(f"{count} {verdict}" for verdict, count in counts.most_common()))
    sys.exit(any(verdict in FAULTS for verdict in counts))


if __name__ == "__main__":
    main()
