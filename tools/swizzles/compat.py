"""Triton's own count of bank conflicts, which `gl.bank_conflicts` gives only inside a kernel."""

from __future__ import annotations

from functools import cache
from typing import Any

from triton._C.libtriton import gluon_ir

import layoutc
from layoutc.bridge.toolchain import Toolchain
from layoutc.layouts import Encoding, Linear, LinearLayout


@cache
def scratch() -> tuple[Any, Any]:
    """A builder and its module. Triton 3.9 crashes on some questions outside a function."""
    module = Toolchain.create(100, enable_fp_fusion=True).parse("module {}")
    builder = gluon_ir.GluonOpBuilder(module.context)
    function = builder.get_or_insert_function(
        module, "f", builder.get_function_ty([], []), "public", False
    )
    module.push_back(function)
    builder.set_insertion_point_to_start(function.add_entry_block())
    return builder, module


@cache
def _attribute(encoding: Encoding) -> Any:
    return layoutc.to_gluon(encoding)._to_ir(scratch()[0])


def bank_conflicts(registers: LinearLayout, shared: Encoding, bits: int) -> int:
    attributes = _attribute(Linear.of(registers)), _attribute(shared)
    return int(scratch()[0].get_shared_bank_conflicts(*attributes, list(registers.shape), bits))
