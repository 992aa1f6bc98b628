"""`--mend-loops`."""

from __future__ import annotations

import re
from dataclasses import dataclass

from layoutc.analysis.kernel import target_name
from layoutc.dialects import scf, tt
from layoutc.ir import Module
from layoutc.passmanager import Pass, Remarks
from layoutc.target import WITH_TENSOR_MEMORY, TritonVersion

from .accumulator_init import keep_clearing
from .flattening import Nest
from .liveness import keep_alive

_CARRYING_NEST = re.compile(
    r"^( *)%.* = scf\.for .*\n(?:\1 .*\n)*?\1 .*scf\.(?:for|while) ", re.MULTILINE
)
"""A loop that has results, and then another before the indentation ends."""


@dataclass(frozen=True)
class MendLoops(Pass, name="mend-loops"):
    """Respells the loops that Triton would miscompile, going by its version and the chip.

    Before 3.9, a flattened inner loop that ends below its start runs once. So

    ```mlir
    scf.for %k = %first to %last step %c1
    ```

    becomes

    ```mlir
    %end = arith.maxsi %last, %first : i32
    scf.for %k = %first to %end step %c1
    ```

    The other mends:

    - A nest is not flattened if it still reads a carried value whose next value its epilogue does
      not compute, if it writes the memory that holds its inner bound, or if its counters are
      unsigned or under 32 bits.
    - A flattened loop's load of its inner bound is masked, for when it makes no trip.
    - On sm_100, the zeros that clear an accumulator in a loop are made no constant, if more than
      the dot reads them. Triton would clear it for the dot alone.
    - Before 3.8, a carried value that only steers an inner loop gets a use, which LLVM removes.
      Triton would keep it at its start.

    The last applies to TTGIR too, since Triton looks for dead values again in its later steps.
    """

    takes_ttir = True

    @staticmethod
    def may_apply(ttir: str, version: TritonVersion, capability: int) -> bool:
        """Goes by the text as Triton prints it, which saves parsing most kernels."""
        may_clear = "tt.dot" in ttir and ("arith.select" in ttir or "scf.if" in ttir)
        return "scf.for" in ttir and (
            "tt.flatten" in ttir
            or (capability in WITH_TENSOR_MEMORY and may_clear)
            or (version < (3, 8) and _CARRYING_NEST.search(ttir) is not None)
        )

    def run(self, module: Module, remarks: Remarks) -> None:
        for function in module.find(tt.Func):
            if target_name(function) is None:
                for outer in function.find(scf.For):
                    if nest := Nest.of(outer, function):
                        nest.mend(module, remarks)
                if module.capability in WITH_TENSOR_MEMORY:
                    keep_clearing(function, remarks)
            if module.version < (3, 8):
                keep_alive(function, remarks)
