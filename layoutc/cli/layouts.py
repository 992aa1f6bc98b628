"""`layoutc equiv` and `layoutc show`."""

from __future__ import annotations

import argparse
from collections.abc import Callable

from layoutc.cli.files import read_source, write_output
from layoutc.cli.reporting import EXIT_ERROR
from layoutc.cli.sizes import sizes
from layoutc.dialects.reading import read_attribute, read_module
from layoutc.errors import Error, UsageError
from layoutc.ir.types import ShapedType
from layoutc.layouts import Verdict, equivalent
from layoutc.layouts.encoding import modelled
from layoutc.layouts.equivalence import obstacles
from layoutc.layouts.linear import spell_shape
from layoutc.render.picture import Picture
from layoutc.target import TritonVersion

_ENCODING_HELP = "an encoding, a tensor or memdesc type, or an alias in the file given with --in"


def add_to(add_command: Callable[..., argparse.ArgumentParser]) -> None:
    summary = "say whether two encodings are the same map; exits with 0 if so, else 1"
    equiv = add_command("equiv", help=summary, description=summary)
    equiv.add_argument("encodings", nargs=2, metavar="ENCODING", help=_ENCODING_HELP)
    equiv.set_defaults(command=_equiv)
    summary = "draw a layout, and give the simplest encoding with the same map"
    show = add_command("show", help=summary, description=summary)
    show.add_argument(
        "encodings", nargs="+", metavar="ENCODING", help=f"{_ENCODING_HELP}; one or two"
    )
    show.add_argument("--html", metavar="OUT", help="write a page that needs nothing else")
    show.add_argument("--whole", action="store_true", help="all of the grid, not one corner")
    show.set_defaults(command=_show)
    for add in equiv.add_argument, show.add_argument:
        add("--shape", type=sizes, help="such as 128x64 (default: the type's)")
        add("--bits", type=int, choices=(4, 8, 16, 32, 64), help="the width of an element")
        add("--in", dest="file", metavar="FILE", help="IR whose aliases the encodings may use")
        add("--triton-version", default="3.9", metavar="X.Y", help="default: %(default)s")


def _pictures(arguments: argparse.Namespace) -> list[Picture]:
    """The encodings are arguments, so whatever is wrong with them is bad usage."""
    version = TritonVersion.parse(arguments.triton_version)
    try:
        module = read_module(read_source(arguments.file), version) if arguments.file else None
        version = module.version if module else version
        read = [read_attribute(text, module) for text in arguments.encodings]
        encodings = [modelled(a.encoding if isinstance(a, ShapedType) else a) for a in read]
        types = [a for a in read if isinstance(a, ShapedType)]
        shapes = {(getattr(t, "whole", None) or t.shape)[-encodings[0].rank :] for t in types}
        if not arguments.shape and len(shapes) != 1:
            listed = " and ".join(map(spell_shape, sorted(shapes)))
            raise UsageError(
                f"give a --shape, such as 128x64{listed and f': the types have {listed}'}"
            )
        shape = arguments.shape or shapes.pop()
        widths = [
            arguments.bits or (a.element.bits if isinstance(a, ShapedType) else None) for a in read
        ]
        pairs = zip(encodings, widths, strict=True)
        return [
            Picture(e.layout(shape, version), e, bits and max(bits, 4), version)
            for e, bits in pairs
        ]
    except Error as error:
        raise UsageError(error.message, error.location) from None


def _compare(first: Picture, second: Picture) -> tuple[Verdict, str]:
    assert first.encoding is not None and second.encoding is not None
    question = first.encoding, second.encoding, first.layout.shape, first.version
    verdict = equivalent(*question)
    lines = [f"{'equivalent' if verdict else 'not equivalent'}: {verdict.reason}"]
    lines += (
        f"note: {note}" for note in obstacles(*question, (first.known_bits, second.known_bits))
    )
    return verdict, "\n".join(lines) + "\n"


def _equiv(arguments: argparse.Namespace) -> int:
    verdict, text = _compare(*_pictures(arguments))
    write_output("-", text)
    return 0 if verdict else EXIT_ERROR


def _show(arguments: argparse.Namespace) -> int:
    from rich.console import Console

    from layoutc.render import page, terminal

    if len(arguments.encodings) > 2:
        raise UsageError(f"show takes one or two encodings, not {len(arguments.encodings)}")
    pictures = _pictures(arguments)
    verdict, text = _compare(*pictures) if len(pictures) == 2 else (None, "")
    if arguments.html:
        write_output(arguments.html, page.Page(pictures, verdict).html)
        return 0
    console = Console(highlight=False)
    for picture in pictures:
        terminal.show(picture, console, arguments.whole)
        console.print(end="\n" * (len(pictures) - 1))
    write_output("-", text)
    return 0
