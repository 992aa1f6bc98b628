"""`layoutc compile`."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable
from pathlib import Path
from urllib.parse import quote

from layoutc.bridge.isolation import isolated
from layoutc.bridge.offline import OUTPUTS, Request, compile_text
from layoutc.cli.files import is_standard_output, is_stream, read_source, write_outputs
from layoutc.cli.reporting import show_remarks
from layoutc.errors import UsageError
from layoutc.passmanager import Remark
from layoutc.passmanager.pipeline import DEFAULT_PIPELINE


def add_to(add_command: Callable[..., argparse.ArgumentParser]) -> None:
    summary = "compile TTIR or TTGIR with Triton, with layoutc as its warp specializer"
    parser = add_command("compile", help=summary, description=summary)
    add = parser.add_argument
    add("file", metavar="FILE", help="TTIR, or TTGIR from before warp specialization; - for stdin")
    add("-o", "--output", default="-", metavar="OUT", help="a .ttgir, .ptx or .cubin file")
    add("--emit", choices=OUTPUTS, help="what to write, if OUT's name does not say")
    add("--target", help="sm_90 or sm_100 (default: the TTGIR's own, and sm_100 for TTIR)")
    add("--num-warps", type=int, metavar="N", help="for TTIR (default: 4)")
    add("--num-stages", type=int, default=3, metavar="N", help="as Triton's option (default: 3)")
    add("--pass-pipeline", default=DEFAULT_PIPELINE, metavar="TEXT", help="default: %(default)s")
    add("--function", metavar="NAME", help="only this function of a launch plan")
    add("--remarks", action="store_true", help="show every remark")
    parser.set_defaults(command=_compile)


def _compile(arguments: argparse.Namespace) -> int:
    output = arguments.emit or (
        "ttgir" if is_standard_output(arguments.output) else Path(arguments.output).suffix[1:]
    )
    if output not in OUTPUTS:
        raise UsageError(f"name the output *.{', *.'.join(OUTPUTS)}, or give --emit")
    request = Request(
        output,
        arguments.pass_pipeline,
        arguments.target,
        arguments.num_warps,
        arguments.num_stages,
        arguments.function,
    )
    source = read_source(arguments.file)

    def job() -> tuple[dict[str, str | bytes], list[Remark]]:
        remarks: list[Remark] = []
        return compile_text(source, request, remarks.append), remarks

    products, remarks = isolated(job)
    show_remarks(remarks, arguments.remarks)
    (_, first), *others = products.items()
    if others and is_stream(arguments.output):
        raise UsageError(
            f"the plan has several launches ({', '.join(products)}): give --function or -o FILE"
        )
    path = Path(arguments.output)
    paths = {
        name: str(path.with_name(f"{path.stem}.{quote(name, safe='')}{path.suffix}"))
        for name, _ in others
    }
    write_outputs({arguments.output: first} | {paths[name]: code for name, code in others})
    for name, written in paths.items():
        print(f"layoutc: the next launch, '{name}', is in {written}", file=sys.stderr)
    return 0
