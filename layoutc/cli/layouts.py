"""`layoutc equiv` and `layoutc show`."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from dataclasses import replace

from layoutc.analysis.kernel import target_name
from layoutc.cli.files import read_source, write_output
from layoutc.cli.reporting import EXIT_ERROR
from layoutc.cli.sizes import sizes
from layoutc.dialects.reading import read_attribute, read_module
from layoutc.errors import Error, LayoutError, Source, UsageError
from layoutc.ir import BufferType, Module, TensorType
from layoutc.ir.attributes import Attribute
from layoutc.ir.types import SHARED_MEMORY, ShapedType
from layoutc.layouts import Encoding
from layoutc.layouts.chips import implied_target, known_banks
from layoutc.layouts.encoding import modelled
from layoutc.layouts.linear import Shape, check_shape, spell_shape
from layoutc.render.costs import conversion_lines, cost_lines
from layoutc.render.picture import Picture, contrast
from layoutc.target import TritonVersion, banks_of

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
        add(
            "--shape",
            type=sizes,
            help="such as 128x64 (default: the type's, or what listed bases span)",
        )
        add("--bits", type=int, choices=(4, 8, 16, 32, 64), help="the width of an element")
        add("--in", dest="file", metavar="FILE", help="IR whose aliases the encodings may use")
        add("--triton-version", default="3.9", metavar="X.Y", help="default: %(default)s")
        add(
            "--target",
            metavar="CHIP",
            help="such as sm_100 or gfx950 (default: the file's; else gfx942 or gfx950 for AMD's "
            "encodings and for 64 lanes; else sm_90)",
        )


def _pictures(arguments: argparse.Namespace) -> list[Picture]:
    """The encodings are arguments, so whatever is wrong with them is bad usage."""
    try:
        module = _aliases(arguments.file, TritonVersion.parse(arguments.triton_version))
        given = [_read(text, module) for text in arguments.encodings]
        shape = arguments.shape or _implied_shape(given)
        check_shape(shape)
        pictures = []
        for ordinal, attribute in zip(("first", "second"), given, strict=False):
            try:
                pictures.append(_picture(attribute, shape, arguments.bits, module.version))
            except LayoutError as error:
                which = f"in the {ordinal} encoding: " if len(given) > 1 else ""
                raise LayoutError(which + error.message) from None
        target = _target(arguments.target, module, pictures)
        return [replace(picture, target=target) for picture in pictures]
    except Error as error:
        raise UsageError(error.message, error.location) from None


def _target(given: str | None, module: Module, pictures: list[Picture]) -> str:
    if given is not None:
        known_banks(given)
        return given
    for name in filter(None, map(target_name, module.walk())):
        if banks_of(name):
            return name.replace("cuda:", "sm_").removeprefix("hip:")
    encodings = [picture.encoding for picture in pictures if picture.encoding]
    return implied_target(encodings, [picture.layout for picture in pictures])


def _aliases(path: str | None, version: TritonVersion) -> Module:
    module = read_module(read_source(path), version) if path else Module(Source("", ""), version)
    module.alias_values.setdefault("#smem", SHARED_MEMORY)  # Each memdesc of a dump names it.
    return module


def _read(text: str, module: Module) -> Attribute:
    """An alias may go without its `#`, which starts a comment in the shell."""
    alias = module.alias_values.get(f"#{text.removeprefix('#')}")
    if alias is None:
        return read_attribute(text, module)
    types = (value.type for op in module.walk() for value in (*op.operands, *op.results))
    uses = {
        (_tile(type_), type_.element.bits): type_
        for type_ in types
        if isinstance(type_, TensorType | BufferType) and type_.encoding is alias
    }
    # If the file uses it in one way only, that gives the shape and the elements' width.
    return uses.popitem()[1] if len(uses) == 1 else alias


def _encoding(attribute: Attribute) -> Encoding:
    return modelled(attribute.encoding if isinstance(attribute, ShapedType) else attribute)


def _tile(type_: ShapedType) -> Shape:
    if isinstance(type_, BufferType):
        return (type_.whole or type_.shape)[-_encoding(type_).rank :]
    return type_.shape


def _implied_shape(given: list[Attribute]) -> Shape:
    shapes = {_tile(attribute) for attribute in given if isinstance(attribute, ShapedType)}
    shapes = shapes or {shape for a in given if (shape := _encoding(a).own_shape)}
    if len(shapes) != 1:
        listed = " and ".join(map(spell_shape, sorted(shapes)))
        raise UsageError(f"give a --shape, such as 128x64{listed and f': the two have {listed}'}")
    return shapes.pop()


def _picture(given: Attribute, shape: Shape, bits: int | None, version: TritonVersion) -> Picture:
    if not bits and isinstance(given, ShapedType) and given.element.bits:
        bits = max(given.element.bits, 8)  # Triton gives a narrower element a whole byte.
    encoding = _encoding(given)
    return Picture(encoding.layout(shape, version), encoding, bits, version)


def _equiv(arguments: argparse.Namespace) -> int:
    pictures = _pictures(arguments)
    verdict, lines = contrast(*pictures)
    write_output("-", "\n".join(lines + conversion_lines(*pictures)) + "\n")
    return 0 if verdict else EXIT_ERROR


def _show(arguments: argparse.Namespace) -> int:
    from rich.console import Console

    from layoutc.render import page, terminal

    if len(arguments.encodings) > 2:
        raise UsageError(f"show takes one or two encodings, not {len(arguments.encodings)}")
    pictures = _pictures(arguments)
    if arguments.html is not None:
        write_output(arguments.html, page.Page(pictures).html)
        return 0
    console = Console(highlight=False)
    with console.capture() as drawn:
        for picture in pictures:
            terminal.show(picture, console, arguments.whole)
            console.print(end="\n" * (len(pictures) - 1))
    write_output("-", drawn.get())
    if len(pictures) == 2:
        write_output("-", "\n".join(contrast(*pictures)[1] + cost_lines(*pictures)) + "\n")
    return 0
