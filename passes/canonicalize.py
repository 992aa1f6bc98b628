"""`--canonicalize-layouts`."""

from __future__ import annotations

from dataclasses import dataclass

from layoutc.analysis.respelling import is_no_op, plan_removal
from layoutc.dialects import ttg
from layoutc.ir import Module
from layoutc.passmanager import Pass, Remarks, erase_unused, retype


@dataclass(frozen=True)
class CanonicalizeLayouts(Pass, name="canonicalize-layouts"):
    """Removes the conversions between equivalent layouts.

    Triton wants one name for all the tensors of an op, so those on one side take the other's.
    A conversion stays if both sides hold on to their names, as dots and function signatures do.
    """

    def run(self, module: Module, remarks: Remarks) -> None:
        for op in module.find(ttg.ConvertLayout):
            if op.block is not None:
                _skip_detours(op, module)
                if is_no_op(op, module.version):
                    _remove(op, module, remarks)


def _skip_detours(op: ttg.ConvertLayout, module: Module) -> None:
    """Takes the source from before other conversions, if they only lead back to the same layout."""
    first = earlier = op.source
    while isinstance(earlier.op, ttg.ConvertLayout):
        op.source = earlier = earlier.op.source
        if is_no_op(op, module.version):
            erase_unused([first.op])
            return
    op.source = first


def _remove(op: ttg.ConvertLayout, module: Module, remarks: Remarks) -> None:
    plan = plan_removal(op, module.version)
    if plan is None:
        remarks.missed(op, "kept a conversion between equivalent layouts: both names are needed")
        return
    remarks.applied(op, "removed a conversion between equivalent layouts")
    for value, type_ in plan.items():
        retype(value, type_)
    op.replace_with(op.source)
