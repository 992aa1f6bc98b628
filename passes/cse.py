"""`--cse`."""

from __future__ import annotations

from dataclasses import dataclass

from layoutc.dialects import tt
from layoutc.ir import Module
from layoutc.passmanager import Pass, Remarks
from layoutc.rewrite.common_subexpressions import eliminate_common_subexpressions


@dataclass(frozen=True)
class Cse(Pass, name="cse"):
    """Replaces each pure op with an earlier one that computes the same, where that is in reach.

    ```mlir
    %x = arith.muli %row, %stride : i32
    %y = arith.muli %row, %stride : i32
    %z = arith.addi %x, %y : i32
    ```
    becomes
    ```mlir
    %x = arith.muli %row, %stride : i32
    %z = arith.addi %x, %x : i32
    ```
    """

    def run(self, module: Module, remarks: Remarks) -> None:
        for function in module.find(tt.Func):
            if count := sum(map(eliminate_common_subexpressions, function.regions[0].blocks)):
                remarks.applied(function, f"removed {count} repeated op(s)")
