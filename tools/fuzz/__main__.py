"""Feeds mutated IR to the reader. Each outcome must be a `layoutc.Error`, or a module whose
printed text can be read again."""

from __future__ import annotations

import argparse
import itertools
import sys
import time
from collections import Counter
from pathlib import Path

from tools.corpus.files import sources
from tools.fuzz.trial import Fuzzer

KEPT_FOR_EACH_CAUSE = 5


def main() -> bool:
    parser = argparse.ArgumentParser(prog="python -m tools.fuzz", description=__doc__)
    parser.add_argument("paths", nargs="+", metavar="PATH", help="files or folders of IR")
    parser.add_argument("--minutes", type=float, default=1)
    parser.add_argument("--seed", type=int, default=0, help="the first; each input has the next")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="where failing inputs go")
    arguments = parser.parse_args()
    texts = [source.text for source in sources(arguments.paths)]
    if not texts:
        parser.error("these paths hold no IR")
    fuzzer, causes = Fuzzer(texts), Counter[str]()
    end = time.monotonic() + 60 * arguments.minutes
    for seed in itertools.takewhile(
        lambda _: time.monotonic() < end, itertools.count(arguments.seed)
    ):
        given = fuzzer.input(seed)
        if cause := fuzzer.fault(given):
            causes[cause] += 1
            if causes[cause] <= KEPT_FOR_EACH_CAUSE:
                print(f"seed {seed}: {cause}", flush=True)
                keep(arguments.keep, seed, given)
    print(
        ", ".join(f"{fuzzer.outcomes[kind]:,} {kind}" for kind in ("modules", "errors", "faults"))
    )
    return bool(causes)


def keep(folder: Path | None, seed: int, given: str | bytes) -> None:
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
        data = given if isinstance(given, bytes) else given.encode(errors="surrogatepass")
        (folder / f"{seed}.mlir").write_bytes(data)


if __name__ == "__main__":
    sys.exit(main())
