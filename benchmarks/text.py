"""Reading and printing IR, against Triton's C++: `python -m benchmarks.text [PATH...]`.

Without paths, the example kernels are taken. All times are CPU time, over several rounds.
"""

from __future__ import annotations

import argparse
import gc
import subprocess
import sys
import tempfile
import tracemalloc
from collections.abc import Callable, Sequence
from functools import partial
from statistics import median
from time import process_time

from triton._C.libtriton import amd, ir, nvidia

import layoutc
from tests.cases import CASES, EVERY_TARGET
from tests.cases.model import ttgir
from tools.corpus.files import sources
from tools.fuzz.growth import SHAPES

_ROUNDS = 5
_SMALL = 1000
_TIMED = "from time import process_time as now; start = now(); {}; print(now() - start)"


def _seconds(work: Callable[[], object]) -> float:
    start = process_time()
    work()
    return process_time() - start


def _ours(text: str) -> str:
    return "".join(map(str, layoutc.parse_all(text)))


def _context() -> object:
    context = ir.context()
    for part in ir, nvidia, amd:
        part.load_dialects(context)
    return context


def _tritons(path: str, context: object) -> str:
    return str(ir.parse_mlir_module(path, context).str())


def _race(text: str) -> tuple[float, float]:
    """Both sides parse, verify and print. Triton's file is made and its context warm."""
    with tempfile.NamedTemporaryFile() as given, tempfile.NamedTemporaryFile() as printed:
        for file, content in (given, text), (printed, _ours(text)):
            file.write(content.encode())
            file.flush()
        context = _context()
        read = {ir.parse_mlir_module(f.name, context).str_nodebug() for f in (given, printed)}
        assert len(read) == 1, "Triton reads our output as another module"
        ours, theirs = [], []
        for _ in range(_ROUNDS):
            gc.collect(1)
            ours.append(_seconds(partial(_ours, text)))
            theirs.append(_seconds(partial(_tritons, given.name, context)))
    return min(ours), min(theirs)


def _compare(texts: Sequence[str]) -> None:
    pairs = [_race(text) for text in texts]
    ours, theirs = map(sum, zip(*pairs, strict=True))
    ratios = [a / b for a, b in pairs]
    print(f"{len(texts)} modules, {sum(map(len, texts)) / 1e6:.2f} MB")
    print(f"layoutc {ours * 1e3:.0f} ms, Triton {theirs * 1e3:.0f} ms: {ours / theirs:.2f}x")
    print(f"one module: median {median(ratios):.2f}x, worst {max(ratios):.2f}x")


def _imports() -> None:
    for code in "import layoutc", "import layoutc; layoutc.parse('')":
        command = [sys.executable, "-c", _TIMED.format(code)]
        best = min(float(subprocess.check_output(command)) for _ in range(_ROUNDS))
        print(f"{code}: {best * 1e3:.0f} ms")


def _memory(text: str) -> int:
    gc.collect()
    tracemalloc.start()
    _ours(text)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def _slowdown(small: str, large: str) -> float:
    """Ten small runs stand beside each large one, so that both meet the same load."""
    tenfold = _seconds(lambda: [_ours(small) for _ in range(10)])
    return 10 * _seconds(partial(_ours, large)) / tenfold


def _growth() -> None:
    print(f"from {_SMALL:,} pieces to {10 * _SMALL:,}:")
    for shape in SHAPES:
        small, large = shape(_SMALL), shape(10 * _SMALL)
        time = median(_slowdown(small, large) for _ in range(3))
        memory = _memory(large) / _memory(small)
        print(f"  {shape.__name__:<18} {time:5.1f}x time, {memory:5.1f}x memory", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", metavar="PATH", help="files or folders of IR")
    parser.add_argument("--growth", action="store_true", help="cost of ten times the input")
    arguments = parser.parse_args()
    if arguments.growth:
        _growth()
        return
    texts = [source.text for source in sources(arguments.paths)]
    _compare(texts or [ttgir(CASES[name], chip) for name, chip in EVERY_TARGET])
    _imports()


if __name__ == "__main__":
    main()
