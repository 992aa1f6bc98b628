"""Checks and times libraries' own kernels on a Hopper GPU, with and without layoutc's hook."""

from __future__ import annotations

import argparse
import json
import re
import sys
from pathlib import Path
from subprocess import CalledProcessError

from benchmarks.libraries import report, wheels
from benchmarks.libraries.model import LAYOUTC, PLAIN, TUNED, VENDOR, Contender
from layoutc.errors import Error
from layoutc.passmanager import parse_pipeline


def _contender(text: str) -> Contender:
    match = re.fullmatch(r"([\w-]+)=(marked|auto|forced)(?::(.+))?", text)
    if not match:
        raise argparse.ArgumentTypeError(f"expected NAME=marked|auto|forced[:PIPELINE]: {text!r}")
    name, loops, pipeline = match.groups()
    if not pipeline:
        return Contender(name, {"loops": loops})
    try:
        parse_pipeline(pipeline)
    except Error as error:
        raise argparse.ArgumentTypeError(str(error)) from error
    return Contender(name, {"loops": loops, "pipeline": pipeline})


def _pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(str(error)) from error


def _saved(path: str) -> report.Results:
    try:
        return dict(json.loads(Path(path).read_text()))
    except (OSError, ValueError) as error:
        raise argparse.ArgumentTypeError(f"{path}: {error}") from error


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.libraries", description=__doc__)
    add = parser.add_argument
    add("pattern", nargs="?", default="", type=_pattern, help="only works or groups that match")
    add("--cache", type=Path, default="build/libraries", metavar="DIR", help="the fetched files")
    add("--fetch-only", action="store_true", help="fill the cache; needs no GPU")
    add(
        "--also",
        type=_contender,
        action="append",
        default=[],
        metavar="NAME=LOOPS[:PIPELINE]",
        help="one more contender, with these arguments of jit_hook",
    )
    add("--tune", type=Path, metavar="FILE", help="one more contender, which is tuned into it")
    add("--rounds", type=int, default=12)
    add("--timeout", type=float, default=180, metavar="SECONDS", help="for each work")
    add("--json", type=Path, metavar="OUT", help="keep every trial and remark")
    add("--load", type=_saved, metavar="IN", help="report a run kept by --json instead")
    add("--plot", type=Path, metavar="OUT.svg", help="needs matplotlib")
    add("--dump", type=Path, metavar="DIR", help="keep each kernel's TTIR, TTGIR and PTX")
    return parser


def _load(parser: argparse.ArgumentParser, options: argparse.Namespace) -> report.Results:
    matches = options.pattern.search
    rows = [row for row in options.load["rows"] if matches(row["name"]) or matches(row["group"])]
    if not rows:
        parser.error("no work of that run matches")
    return {**options.load, "rows": rows}


def _measure(parser: argparse.ArgumentParser, options: argparse.Namespace) -> report.Results:
    names = [
        PLAIN.name,
        LAYOUTC.name,
        TUNED,
        VENDOR,
        *(contender.name for contender in options.also),
    ]
    if len(set(names)) < len(names):
        parser.error(f"two contenders have the same name: {', '.join(names)}")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")

    import torch

    from benchmarks.libraries.season import measure
    from benchmarks.libraries.works import WORKS

    works = [work for work in WORKS if any(map(options.pattern.search, (work.name, work.group)))]
    if not works:
        parser.error(f"no work matches; there are {', '.join(work.name for work in WORKS)}")
    if torch.cuda.device_count() == 0:  # Unlike `is_available`, this leaves the GPU to the forks.
        parser.error("this needs a Hopper GPU")
    _fetch(options.cache)
    if options.dump:
        options.dump.mkdir(parents=True, exist_ok=True)
    settings = {name: getattr(options, name) for name in ("rounds", "timeout", "dump", "tune")}
    return measure(works, [LAYOUTC, *options.also], options.cache.resolve(), **settings)


def _fetch(cache: Path) -> None:
    try:
        wheels.fetch(cache)
    except CalledProcessError as error:
        sys.exit(f"error: pip could not download {error.cmd[-1]}, which {cache} lacks")


def main(arguments: list[str] | None = None) -> int:
    parser = _parser()
    options = parser.parse_args(arguments)
    if options.fetch_only:
        _fetch(options.cache)
        return 0
    results = (_load if options.load else _measure)(parser, options)
    if options.json:
        options.json.write_text(json.dumps(results, indent=1))
    failures = [failure for row in results["rows"] for failure in report.failures(row)]
    print(report.kernels(results), report.times(results), sep="\n\n")
    for failure in failures:
        print(f"FAILED {failure}")
    if options.plot:
        report.plot(results, options.plot)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
