"""Runs `mend-loops` around layoutc's passes, so that Triton's own steps miscompile no loop."""

from __future__ import annotations

from layoutc.bridge.compat import installed_version
from layoutc.dialects.reading import read_module
from layoutc.errors import Source
from layoutc.ir import Module
from layoutc.passmanager import PassManager, Remark, parse_pipeline

MEND = "mend-loops"


def mend(module: Module) -> list[Remark]:
    return PassManager(parse_pipeline(MEND)).run(module)


def mend_ttir(ttir: str, capability: int) -> tuple[str, list[Remark]]:
    """Gives the very same text back if nothing had to change."""
    if "scf.for" not in ttir:
        return ttir, []
    module = read_module(Source("<ttir>", ttir), installed_version())
    module.capability = capability
    remarks = mend(module)
    return str(module) if any(r.kind == "applied" for r in remarks) else ttir, remarks
