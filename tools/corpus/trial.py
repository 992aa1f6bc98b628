"""Holds one module against Triton's own parser, verifier and printer."""

from __future__ import annotations

import difflib
import tempfile
from collections.abc import Callable

import layoutc
from layoutc.bridge.compat import TritonModule, installed_version
from layoutc.bridge.isolation import isolated
from layoutc.errors import Source
from layoutc.passmanager import Remark


def _parse(text: str) -> TritonModule:
    from triton._C.libtriton import amd, ir, nvidia, proton

    context = ir.context()
    for part in ir, nvidia, amd, proton:
        part.load_dialects(context)
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        print(text, file=file, flush=True)
        try:
            module = ir.parse_mlir_module(file.name, context)
        except RuntimeError:
            raise layoutc.Error("Triton rejects it") from None
    module.context = context
    return module


def as_triton_prints(text: str) -> str:
    return str(_parse(text).str_nodebug())


def in_generic_form(text: str) -> str:
    """MLIR prints generic form when a module does not verify, so an op is added that cannot."""
    from triton._C.libtriton import ir

    module = _parse(text)
    builder = ir.builder(module.context)
    empty = builder.get_function_ty([], [])
    broken = builder.get_or_insert_function(module, "broken", empty, "public", False)
    module.push_back(broken)
    broken.add_entry_block()
    lines = module.str_nodebug().splitlines(keepends=True)
    start = next(index for index, line in enumerate(lines) if 'sym_name = "broken"' in line)
    return "".join(lines[:start] + lines[start + 3 :])


def _round_trip(name: str, text: str) -> None:
    module = layoutc.parse(text, version=str(installed_version()), filename=name)
    expected, found = (as_triton_prints(each).splitlines() for each in (text, str(module)))
    if difference := list(difflib.unified_diff(expected, found, n=0, lineterm=""))[2:8]:
        raise layoutc.Error("\n".join(["Triton reads another module:", *difference]))


def _pipeline(name: str, text: str) -> None:
    remarks: list[Remark] = []
    version = str(installed_version())
    _parse(layoutc.optimize(text, version=version, filename=name, on_remark=remarks.append))
    for remark in remarks:
        if "internal fault" in str(remark):
            raise layoutc.Error(str(remark))


def _fault(job: Callable[[], object]) -> str | None:
    """Runs in a child process, because Triton may abort."""
    try:
        isolated(job)
    except Exception as fault:
        return f"{type(fault).__name__}: {fault}"
    return None


def faults(source: Source) -> dict[str, str]:
    """What went wrong, as written and in generic form."""
    installed_version()  # Imports Triton here, and not once in each child.
    name, text = source.name, "\n" * (source.first_line - 1) + source.text
    found = {}

    def check(text: str) -> None:
        _round_trip(name, text)
        _pipeline(name, text)

    if fault := _fault(lambda: check(text)):
        found["as written"] = fault
    # Triton prints a few modules that it cannot read back, and those prove nothing.
    fault = _fault(lambda: check(in_generic_form(text)))
    if fault and not _fault(lambda: as_triton_prints(in_generic_form(text))):
        found["in generic form"] = fault
    return found
