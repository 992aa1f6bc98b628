"""`layoutc-opt`: reads IR, runs passes, prints IR."""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from time import perf_counter

import layoutc
from layoutc.cli.expectations import mismatches
from layoutc.cli.files import check_outputs, read_source, write_output, write_outputs
from layoutc.cli.reporting import EXIT_ERROR, ArgumentParser, guarded, report, show_remarks
from layoutc.dialects.reading import read_module
from layoutc.errors import Error, Source, UsageError
from layoutc.ir import Module
from layoutc.ir.sources import Part, split
from layoutc.passmanager import Pass, PassManager, Remark, parse_pipeline, registered_passes
from layoutc.passmanager.base import DEFINED
from layoutc.passmanager.options import suggestion
from layoutc.passmanager.pipeline import parse_pass
from layoutc.passmanager.reference import as_list
from layoutc.render.partitions import PartitionGraph, to_dot
from layoutc.target import TritonVersion

PROGRAM = "layoutc-opt"
_FLAG = re.compile(r"--?([A-Za-z][\w.-]+)(?:=(.*))?", re.DOTALL)


def _arguments() -> ArgumentParser:
    parser = ArgumentParser(
        prog=PROGRAM,
        usage='%(prog)s [FILE|-] [--PASS[="key=value ..."]]... [-o OUT]',
        description="Runs passes on Triton IR, in the order given. --list-passes shows them.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("file", nargs="?", default="-", metavar="FILE", help="TTIR or TTGIR (default: stdin)")
    add("-o", "--output", default="-", metavar="OUT", help="where the IR goes (default: stdout)")
    add("--pass-pipeline", metavar="TEXT", help="passes as in 'builtin.module(a,b{key=value})'")
    add(
        "--triton-version", default="3.9", metavar="X.Y", help="for text that does not show its own"
    )
    add("--partition-graph", metavar="OUT.dot", help="write the specialized loops as Graphviz")
    add(
        "--select", metavar="N|PASS", help="one module of a log: its number, or part of its heading"
    )
    add("--version", action="version", version=f"{PROGRAM} {layoutc.__version__}")
    for flags, text in (
        (["--remarks"], "show every remark, not only those of a pass that declines"),
        (["--timing", "--mlir-timing"], "show the time that each pass took"),
        (["--print-ir-after-all", "--mlir-print-ir-after-all"], "show the IR after each pass"),
        (["--split-input-file"], "treat the parts between '// -----' lines as separate files"),
        (["--verify-diagnostics"], "check messages against 'expected-error {{...}}' comments"),
        (["--list-passes"], "list the passes and their options"),
    ):
        add(*flags, action="store_true", help=text)
    return parser


def _parse_command_line(argv: Sequence[str]) -> tuple[argparse.Namespace, list[Pass]]:
    """Takes out the passes, whose order matters. As in MLIR's tools, one dash does for two."""
    parser = _arguments()
    own = {flag.lstrip("-") for flag in parser._option_string_actions}
    known = registered_passes()
    passes: list[Pass] = []
    rest = []
    words = iter(argv)
    for word in words:
        flag = _FLAG.fullmatch(word)
        if flag is None:
            rest += [word, *words] if word == "--" else [word]
        elif flag[1] == "pass-pipeline":
            text = next(words, None) if flag[2] is None else flag[2]
            if text is None:
                raise UsageError("--pass-pipeline needs a pipeline")
            passes += parse_pipeline(text)
        elif flag[1] in own:
            rest.append("--" + word.lstrip("-"))
        elif flag[1] in DEFINED:
            passes.append(parse_pass(flag[1], flag[2] or ""))
        else:
            hint = suggestion(flag[1], [*known, *own]) or " (see --list-passes and --help)"
            raise UsageError(f"unknown pass or flag '{word.partition('=')[0]}'{hint}")
    return parser.parse_args(rest), passes


def _select(parts: list[Part], wanted: str) -> Part:
    """By its number, or else the last whose heading holds this text, as a whole name if any does."""
    if re.fullmatch(r"-?[1-9]\d{0,8}", wanted) and abs(int(wanted)) <= len(parts):
        return parts[int(wanted) - (wanted[0] != "-")]._replace(heading="")
    patterns = rf"(?<![\w-]){re.escape(wanted)}(?![\w-])", re.escape(wanted)
    for pattern in () if wanted.lstrip("-").isdecimal() else patterns:
        for part in reversed(parts):
            if re.search(pattern, part.heading, re.IGNORECASE):
                return part._replace(heading="")
    raise UsageError(f"--select: none of the input's {len(parts)} module(s) is '{wanted}'")


def _print_after(current: Pass, module: Module) -> None:
    print(f"// -----// IR Dump After {current.name} //----- //\n{module}", file=sys.stderr)


@contextmanager
def _timed(manager: PassManager, name: str) -> Iterator[None]:
    manager.timings.setdefault((name,), 0.0)
    start = perf_counter()
    yield
    manager.timings[name,] += perf_counter() - start


def _print_timings(timings: dict[tuple[str, ...], float]) -> None:
    total = sum(seconds for path, seconds in timings.items() if len(path) == 1)
    for path, seconds in [*timings.items(), (("total",), total)]:
        name = "  " * len(path) + path[-1]
        print(f"{seconds * 1e3:9.2f} ms {seconds / (total or 1):7.1%}{name}", file=sys.stderr)


def _process(
    source: Source,
    manager: PassManager,
    arguments: argparse.Namespace,
    graphs: list[PartitionGraph],
) -> str | None:
    """The output for one part of the input, or None once its faults are reported."""
    output, error = "", None
    remarks: list[Remark] = []
    version = TritonVersion.parse(arguments.triton_version)
    try:
        with _timed(manager, "parse"):
            module = read_module(source, version)
        remarks = manager.run(module)
        graphs += [r.attachment for r in remarks if isinstance(r.attachment, PartitionGraph)]
        with _timed(manager, "print"):
            output = str(module)
    except UsageError:
        raise
    except Error as raised:
        error = raised
    if arguments.verify_diagnostics:
        faults = mismatches(source, error, remarks)
    else:
        show_remarks(remarks, arguments.remarks)
        faults = [error] if error else []
    for fault in faults:
        report(PROGRAM, fault)
    return None if faults else output


def _run(argv: Sequence[str]) -> int:
    arguments, passes = _parse_command_line(argv)
    if arguments.list_passes:
        write_output("-", as_list(registered_passes().values()))
        return 0
    check_outputs([arguments.output, *filter(None, [arguments.partition_graph])])
    source = read_source(arguments.file)
    manager = PassManager(passes, _print_after if arguments.print_ir_after_all else None)
    parts = split(source, arguments.split_input_file or arguments.select is not None)
    if arguments.select is not None:
        parts = [_select(parts, arguments.select)]
    graphs: list[PartitionGraph] = []
    outputs = [_process(part.source, manager, arguments, graphs) for part in parts]
    if arguments.timing:
        _print_timings(manager.timings)
    if None in outputs:
        return EXIT_ERROR
    drawn = {arguments.partition_graph: to_dot(graphs)} if arguments.partition_graph else {}
    headings = (part.heading and f"{part.heading}\n" for part in parts)
    printed = "".join(f"{h}{text}" for h, text in zip(headings, outputs, strict=True))
    write_outputs(drawn | {arguments.output: printed})
    return 0


def main(argv: Sequence[str] | None = None) -> int:
    return guarded(PROGRAM, lambda: _run(sys.argv[1:] if argv is None else argv))
