"""Writes down the surface of the layoutc that Python imports. Run it for each release."""

from __future__ import annotations

import argparse
from pathlib import Path

from tools.surface import commands, names, passes


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.surface", description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="as tests/data/released")
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    for part in names, passes, commands:
        path = folder / f"{part.__name__.rpartition('.')[2]}.txt"
        path.write_text("".join(f"{line}\n" for line in part.describe()), encoding="utf-8")


if __name__ == "__main__":
    main()
