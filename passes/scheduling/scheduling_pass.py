"""What the scheduling passes share."""

from __future__ import annotations

from dataclasses import dataclass

from layoutc.analysis.kernel import kernels_of, target_name
from layoutc.dialects import tt
from layoutc.dialects.launch import read_plan
from layoutc.ir import Module, Op, TensorType
from layoutc.passmanager import Pass, Remarks
from layoutc.target import USUAL_MULTIPROCESSORS

SMS_HELP = "the multiprocessors to fill (default: the launching GPU's, else 132)"


class Obstacle(Exception):
    """Why a candidate is left as it is. It is raised before anything has changed."""

    def __init__(self, reason: str, op: Op | None = None) -> None:
        super().__init__(reason)
        self.reason, self.op = reason, op


@dataclass(frozen=True)
class SchedulingPass(Pass):
    takes_ttir = True

    def rewrite(self, module: Module, function: tt.Func, remarks: Remarks) -> None:
        raise NotImplementedError

    def run(self, module: Module, remarks: Remarks) -> None:
        read_plan(module)  # A plan that cannot be read may rely on what a rewrite would change.
        for function in kernels_of(module):
            if not _has_layouts(function):
                self.rewrite(module, function, remarks)
            else:
                remarks.declined(function, "it takes TTIR, and this function already has layouts")


def _has_layouts(function: tt.Func) -> bool:
    types = (value.type for op in function.walk() for value in (*op.operands, *op.results))
    is_encoded = any(isinstance(t, TensorType) and t.encoding is not None for t in types)
    return is_encoded or target_name(function) is not None


def multiprocessors(module: Module, given: int | None) -> int:
    return given or module.multiprocessors or USUAL_MULTIPROCESSORS
