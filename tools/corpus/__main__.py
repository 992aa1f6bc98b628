"""Checks any IR against the installed Triton, as written and in generic form: Triton must print
our output as it prints the input, and must accept what the main pipeline makes of it."""

from __future__ import annotations

import argparse
import os
import sys

import layoutc
from tools.corpus.files import sources
from tools.corpus.trial import faults


def main() -> bool:
    parser = argparse.ArgumentParser(prog="python -m tools.corpus", description=__doc__)
    parser.add_argument("paths", nargs="+", metavar="PATH", help="files or folders of IR")
    paths = parser.parse_args().paths
    os.environ["LAYOUTC_TRACEBACK"] = "1"
    layoutc.optimize("")  # Loads the passes here, and not once in each child.
    total = failed = 0
    for source in sources(paths):
        found = faults(source)
        total, failed = total + 1, failed + bool(found)
        for check, fault in found.items():
            print(f"{source.name}:{source.first_line}: {check}: {fault}", flush=True)
    print(f"{total - failed} of {total} modules pass")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
