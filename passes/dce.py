"""`--dce`."""

from __future__ import annotations

from dataclasses import dataclass

from layoutc.dialects import tt
from layoutc.ir import Module
from layoutc.passmanager import Pass, Remarks
from layoutc.rewrite.dead_code import erase_dead_code


@dataclass(frozen=True)
class Dce(Pass, name="dce"):
    """Erases the ops that write nothing, and whose results nothing needs.

    ```mlir
    %at = tt.addptr %base, %offset : !tt.ptr<f32>, i32
    %unused = tt.load %at : !tt.ptr<f32>
    tt.return
    ```
    becomes
    ```mlir
    tt.return
    ```
    """

    def run(self, module: Module, remarks: Remarks) -> None:
        for function in module.find(tt.Func):
            before = len(function.walk())
            erase_dead_code(function)
            if count := before - len(function.walk()):
                remarks.applied(function, f"erased {count} dead op(s)")
