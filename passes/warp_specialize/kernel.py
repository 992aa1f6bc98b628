"""The function that the steps work on, and how they say that they cannot go on."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from layoutc.analysis.kernel import amd_refusal, target_name, target_of
from layoutc.analysis.resources.shared_memory import SharedMemory
from layoutc.analysis.resources.tensor_memory import TensorMemory
from layoutc.dialects import tt, ttg
from layoutc.dialects.lc import channels_of
from layoutc.errors import Error
from layoutc.ir import Builder, Module, Op
from layoutc.passmanager import Remarks
from layoutc.passmanager.analyses import Analyses
from layoutc.target import Target, TritonVersion


class Declined(Exception):
    def __init__(self, op: Op, reason: str) -> None:
        super().__init__(reason)
        self.op, self.reason = op, reason


class Crashed(Declined):
    """A fault of layoutc's own. The kernel may well be fine."""


class NoGain(Declined):
    """The plan would work, and be no faster than plain Triton. Nor would a lesser one."""


class OverBudget(Declined):
    """A smaller scope might fit."""


class Starved(OverBudget):
    """It fits, but with rings of one slot, and its inner loops alone might get more."""


def before_channels(scope: Op) -> Builder:
    return Builder.before(next(iter(channels_of(scope).values()), scope))


@dataclass
class Kernel:
    module: Module
    function: tt.Func
    remarks: Remarks
    scopes: list[Op] = field(default_factory=list)
    """The ops that have plans, in whichever form they now are."""
    analyses: Analyses = field(default_factory=Analyses)
    """What it holds of a scope lasts until that is rewritten, and the rest until the step ends."""
    may_shrink_scopes: bool = False
    """Whether this is a rehearsal from the marked loops on, after which they can be taken anew."""

    @property
    def version(self) -> TritonVersion:
        return self.module.version

    @property
    def target(self) -> Target:
        target = target_of(self.function)
        if target is None:
            name = target_name(self.function)
            reason = (
                f"the target {name} is not Hopper or Blackwell" if name else "it has no ttg.target"
            )
            raise Declined(self.function, amd_refusal(self.function) or reason)
        return target

    @property
    def is_hopper(self) -> bool:
        target = target_of(self.function)
        return target is not None and not target.has_tensor_memory

    @property
    def warps(self) -> int:
        count = ttg.warp_count(self.function.regions[0].blocks[0].terminator)
        if count is None:
            raise Declined(self.function, "the module has no ttg.num-warps")
        return count

    def refusal(self, step: str, op: Op, reason: str) -> Error:
        """The error for a step that is given IR which it does not take."""
        return self.module.error(op, f"'{step}' cannot run here: {reason}")

    def shared_memory(self, limit: int | None = None) -> SharedMemory:
        limit = self.target.shared_bytes if limit is None else limit
        return self.analyses.get(SharedMemory, self.function, self.version, limit)

    def tensor_memory(self) -> TensorMemory:
        columns = self.target.tensor_memory_columns
        return self.analyses.get(TensorMemory, self.function, self.version, columns)


class Checkpoint:
    """A copy of a kernel, to go back to once."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel, self._scopes = kernel, list(kernel.scopes)
        self._remarks = len(kernel.remarks.all)
        self._twins: dict[Any, Any] = {}
        self._copy = kernel.function.clone(self._twins)
        holders = kernel.function, *kernel.function.ancestors()
        self._attributes = [(op, dict(op.attributes)) for op in holders]

    def twin(self, op: Op) -> Op:
        """What stands in an op's place once the kernel is restored."""
        twin: Op = self._twins[op]
        return twin

    def restore(self) -> None:
        kernel = self._kernel
        kernel.function.regions.clear()
        for region in self._copy.regions:
            kernel.function.add_region(region)
        for op, attributes in self._attributes:
            op.attributes = attributes
        kernel.scopes = list(map(self.twin, self._scopes))
        kernel.analyses.invalidate()
        del kernel.remarks.all[self._remarks :]
