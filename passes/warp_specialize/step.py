"""What the stages share: each works on one kernel, and may decline it at any point."""

from __future__ import annotations

from dataclasses import dataclass

from layoutc.analysis.kernel import target_name, target_of
from layoutc.analysis.resources.memory import Memory
from layoutc.dialects import lc, tt, ttg
from layoutc.dialects.lc import channels_of
from layoutc.errors import LayoutError
from layoutc.ir import Builder, Module, Op
from layoutc.passmanager import Pass, Remarks
from layoutc.target import Target, TritonVersion


class Declined(Exception):
    def __init__(self, op: Op, reason: str) -> None:
        super().__init__(reason)
        self.op, self.reason = op, reason


class OverBudget(Declined):
    """A smaller scope might fit."""


@dataclass
class Kernel:
    """A function that is being rewritten, and a copy to go back to."""

    module: Module
    function: tt.Func
    remarks: Remarks

    def __post_init__(self) -> None:
        self._original = self.function.clone()
        self._settings = [(op, dict(op.attributes)) for op in self.function.ancestors()]
        self.fallbacks: list[str] = []
        """For each optional rewrite so far, the mark that forgoes it in another attempt."""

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
            raise Declined(self.function, reason)
        return target

    @property
    def warps(self) -> int:
        count = ttg.warp_count(self.function.regions[0].blocks[0].terminator)
        if count is None:
            raise Declined(self.function, "the module has no ttg.num-warps")
        return count

    def shared_memory(self, limit: int | None = None) -> Memory:
        return Memory.shared(
            self.function, self.version, self.target.shared_bytes if limit is None else limit
        )

    def tensor_memory(self) -> Memory:
        return Memory.tensor(self.function, self.version, self.target.tensor_memory_columns)

    def scopes(self) -> list[lc.Scope]:
        return self.function.find(lc.Scope)

    def split_scopes(self) -> list[ttg.WarpSpecialize]:
        """The `ttg.warp_specialize` ops whose channels are not yet lowered."""
        return [op for op in self.function.find(ttg.WarpSpecialize) if channels_of(op)]

    def restore(self) -> None:
        """Undoes everything since the kernel was taken up."""
        self._original.move_before(self.function)
        self.function.erase()
        self.function = self._original
        for op, attributes in self._settings:
            op.attributes = attributes
        self.remarks.all.clear()


def before_channels(scope: Op) -> Builder:
    return Builder.before(next(iter(channels_of(scope).values()), scope))


@dataclass(frozen=True)
class Step(Pass):
    def is_for(self, kernel: Kernel) -> bool:
        return True

    def rewrite(self, kernel: Kernel) -> None:
        raise NotImplementedError

    def attempt(self, kernel: Kernel) -> Declined | None:
        try:
            if self.is_for(kernel):
                self.rewrite(kernel)
        except Declined as declined:
            return declined
        except LayoutError as error:
            return Declined(kernel.function, error.message)
        return None

    def run(self, module: Module, remarks: Remarks) -> None:
        for function in module.find(tt.Func):
            kernel = Kernel(module, function, Remarks(module, self.name))
            if declined := self.attempt(kernel):
                remarks.declined(declined.op, f"left the function as it was: {declined.reason}")
                kernel.restore()
            remarks.all += kernel.remarks.all


@dataclass(frozen=True)
class HopperStep(Step):
    def is_for(self, kernel: Kernel) -> bool:
        target = target_of(kernel.function)
        return target is not None and not target.has_tensor_memory
