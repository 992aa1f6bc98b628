"""`--canonicalize-layouts`."""

from __future__ import annotations

from dataclasses import dataclass

from layoutc.analysis.respelling import is_no_op, retyping_to_remove
from layoutc.dialects import ttg
from layoutc.ir import Module, Op
from layoutc.passmanager import Pass, Remarks
from layoutc.rewrite.dead_code import erase_unused
from layoutc.rewrite.patterns import apply_patterns
from layoutc.rewrite.relayout import retype


@dataclass(frozen=True)
class CanonicalizeLayouts(Pass, name="canonicalize-layouts"):
    """Removes the conversions between equivalent layouts.

    ```mlir
    %y = ttg.convert_layout %x : tensor<128xf32, #blocked> -> tensor<128xf32, #linear>
    %z = math.exp %y : tensor<128xf32, #linear>
    ```
    becomes, if `#blocked` and `#linear` are one map,
    ```mlir
    %z = math.exp %x : tensor<128xf32, #blocked>
    ```
    Triton wants one name for all the tensors of an op, so those on one side take the other's.
    A conversion stays if both sides hold on to their names, as dots and function signatures do.
    """

    def run(self, module: Module, remarks: Remarks) -> None:
        # One removal renames the source of another conversion, which may then go as well.
        apply_patterns(module, lambda op: _simplify(op, module, remarks))
        for op in module.find(ttg.ConvertLayout):
            if is_no_op(op, module.version):
                message = "kept a conversion between equivalent layouts: both names are needed"
                remarks.missed(op, message)


def _simplify(op: Op, module: Module, remarks: Remarks) -> bool:
    """Returns whether it removed the conversion."""
    if not isinstance(op, ttg.ConvertLayout):
        return False
    _skip_detours(op, module)
    retyping = retyping_to_remove(op, module.version) if is_no_op(op, module.version) else None
    if retyping is None:
        return False
    remarks.applied(op, "removed a conversion between equivalent layouts")
    for value, type_ in retyping.items():
        retype(value, type_)
    op.replace_with(op.source)
    return True


def _skip_detours(op: ttg.ConvertLayout, module: Module) -> None:
    """Takes the source from before other conversions, if they only lead back to the same layout."""
    first = earlier = op.source
    while isinstance(earlier.op, ttg.ConvertLayout):
        op.source = earlier = earlier.op.source
        if is_no_op(op, module.version):
            erase_unused([first.op])
            return
    op.source = first
