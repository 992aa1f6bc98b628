"""Runs `mend-loops` around layoutc's passes, so that Triton's own steps miscompile no loop."""

from __future__ import annotations

from functools import cache
from typing import Any

from layoutc.bridge.compat import installed_version
from layoutc.dialects.reading import read_module
from layoutc.errors import Source
from layoutc.ir import Module
from layoutc.passmanager import PassManager, Remark, parse_pipeline

MEND = "mend-loops"


@cache
def _mender() -> Any:
    return parse_pipeline(MEND)[0]


def mend(module: Module) -> list[Remark]:
    return PassManager([_mender()]).run(module)


def mend_ttir(ttir: str, capability: int) -> tuple[str, list[Remark]]:
    """Gives the very same text back if nothing had to change."""
    if not _mender().may_apply(ttir, installed_version(), capability):
        return ttir, []
    module = read_module(Source("<ttir>", ttir), installed_version())
    module.capability = capability
    remarks = mend(module)
    return str(module) if any(r.kind == "applied" for r in remarks) else ttir, remarks
