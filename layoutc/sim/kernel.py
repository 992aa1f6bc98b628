"""What is the same for every program of a launch."""

from __future__ import annotations

from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from typing import Any

from layoutc.analysis.effects import is_global, roots_of
from layoutc.analysis.kernel import inherited, target_of
from layoutc.analysis.resources.occupancy import resident_programs
from layoutc.dialects import tt, ttg, ttng
from layoutc.ir import Access, AnyValue, Block, Module, Op
from layoutc.ir.attributes import integer_value
from layoutc.ir.types import element_of
from layoutc.sim.ptx import reaches_machine
from layoutc.sim.warps import Warps
from layoutc.target import TARGETS, USUAL_MULTIPROCESSORS

_MOST_RESIDENT = 32
_BLACKWELL_MULTIPROCESSORS = 148
"""A B200's."""


@dataclass(frozen=True)
class Lowering:
    """What Triton adds to finished TTGIR on its way to LLVM."""

    barrier_before: Set[Op] = frozenset()
    barrier_after: Set[Op] = frozenset()
    """The ops at which a partition's warps meet, before and after the op's own accesses."""
    offsets: Mapping[Op, int] = field(default_factory=dict)
    """The byte of shared or tensor memory at which each buffer starts."""
    scratch: Mapping[Op, range] = field(default_factory=dict)
    """The bytes of shared memory that an op uses for itself."""
    shared_bytes: int = 0
    fence_before: Set[Op] = frozenset()
    """The ops that get a proxy fence. From 3.7 on, Triton adds those that a partition lacks."""


class Kernel:
    def __init__(
        self,
        module: Module,
        function: tt.Func,
        lowering: Lowering | None,
        multiprocessors: int | None,
    ) -> None:
        self.module, self.function = module, function
        self._target = target_of(function) or TARGETS[90]
        is_blackwell = self._target.has_tensor_memory
        usual = _BLACKWELL_MULTIPROCESSORS if is_blackwell else USUAL_MULTIPROCESSORS
        self.multiprocessors = multiprocessors or usual
        self.tells_warps_apart, self.lowering = lowering is not None, lowering or Lowering()
        warp_count = ttg.warp_count(function.regions[0].blocks[0].terminator)
        self.warp_count = warp_count or 4
        self.warps = Warps(module.version) if warp_count else None
        self.instructions: dict[Block, Any] = {}
        ops = module.walk()
        polled = [pointer for op in ops for pointer in polled_by(op)]
        self.polls = bool(polled)
        """Whether a program can see how far another has come."""
        self.has_narrow_scopes = any(
            getattr(op, "scope", None) == "cta" or _given_to_assembly(op) for op in ops
        )
        self.read = self._arguments_behind([pointer for op in ops for pointer in _read_by(op)])
        self.polled = self._arguments_behind(polled)
        self.written = self._arguments_behind(
            [pointer for op in ops for pointer in _written_by(op)]
        )

    def _arguments_behind(self, pointers: list[AnyValue]) -> list[int] | None:
        """Their positions, or None if the pointers may point anywhere."""
        roots: set[AnyValue] = set()
        for pointer in pointers:
            found = roots_of(pointer) if is_global(pointer) else None
            if found is None or not found.issubset(self.function.arguments):
                return None
            roots |= found
        return [index for index, value in enumerate(self.function.arguments) if value in roots]

    def resident_programs(self) -> int:
        """At most: the registers that the code needs are not known."""
        scopes = self.function.find(ttg.WarpSpecialize)
        warps = self.warp_count + max((sum(op.worker_warps) for op in scopes), default=0)
        each = resident_programs(self._target, self.lowering.shared_bytes, warps)
        ctas = integer_value(inherited(self.function, "ttg.num-ctas")) or 1
        return max(1, self.multiprocessors * min(max(1, each), _MOST_RESIDENT) // ctas)


def _given_to_assembly(op: Op) -> list[AnyValue]:
    """What inline assembly with memory instructions may use as addresses."""
    if not isinstance(op, tt.InlineAsm | ttg.InlineAsm) or not reaches_machine(op.text):
        return []
    return [value for value in op.operands if element_of(value.type).bits == 64]


def polled_by(op: Op) -> list[AnyValue]:
    """The pointer, if the op lets its program see what others are writing."""
    is_observed = isinstance(op, tt.Atomic) and op.result.uses
    is_volatile = isinstance(op, tt.Load) and op.is_volatile
    is_load = isinstance(op, tt.AtomicLoad | tt.AtomicPoll)
    return [op.operands[0]] if is_observed or is_volatile or is_load else _given_to_assembly(op)


def _read_by(op: Op) -> list[AnyValue]:
    if isinstance(op, ttng.TensormapFence):
        return []
    pointers = [value for value, access in op.accesses() if access & Access.READ]
    return [*filter(is_global, pointers), *polled_by(op)]


def _written_by(op: Op) -> list[AnyValue]:
    if isinstance(op, ttng.TensormapCreate | ttng.TensormapFence):
        return []
    if addresses := _given_to_assembly(op):
        return addresses
    if isinstance(op, tt.AtomicStore):
        return [op.pointer]
    return [value for value, access in op.accesses() if access & Access.WRITE and is_global(value)]
