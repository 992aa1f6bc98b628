"""A tensor's move to another layout, with the ops that hold it to the old layout and to the new."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from layoutc.analysis.dataflow import is_tensor, merged_into, ops_around, passed_on_as
from layoutc.analysis.kernel import target_name
from layoutc.analysis.slices import reachable
from layoutc.dialects import arith, builtin, scf, tt, ttg, ttng
from layoutc.dialects.interfaces import LoopOp, MmaOp
from layoutc.ir import AnyValue, Module, Op, TensorType
from layoutc.ir.attributes import Attribute
from layoutc.layouts import LinearLayout
from layoutc.target import capability_of

_FOLLOW_THEIR_OPERANDS = (
    arith.Elementwise
    | tt.Broadcast
    | tt.ExpandDims
    | tt.Reshape
    | tt.Trans
    | tt.Join
    | tt.Split
    | ttg.Fp4ToFp
)
_MADE_IN_ANY_LAYOUT = arith.Constant | builtin.Poison | tt.Splat | tt.MakeRange
_TENSOR_CORE = MmaOp | ttng.TmemLoad | ttng.TmemStore | ttng.TmemAlloc


def _earlier(value: AnyValue) -> list[AnyValue]:
    """The tensors from which a value has its layout. There are none if its own op sets it."""
    op = value.op
    if isinstance(op, _FOLLOW_THEIR_OPERANDS):
        return list(filter(is_tensor, op.operands))
    if isinstance(op, ttng.WarpGroupDotWait):
        return [op.operands[op.results.index(value)]]
    if isinstance(op, ttg.WarpSpecialize):
        return [op.default.terminator.operands[op.results.index(value)]]
    return merged_into(value) or []


def _passed_on(value: AnyValue, user: Op) -> list[AnyValue]:
    if isinstance(user, _FOLLOW_THEIR_OPERANDS):
        return list(user.results)
    maker = user.parent if isinstance(user, ttg.WarpYield) else user
    if isinstance(maker, ttg.WarpSpecialize | ttng.WarpGroupDotWait):
        return [result for result in maker.results if value in _earlier(result)]
    return passed_on_as(value, user)


def _later(value: AnyValue) -> list[AnyValue]:
    return [later for user in value.uses for later in _passed_on(value, user)]


def _tied(value: AnyValue) -> list[AnyValue]:
    """Unrelated tensors may share a constant or a range."""
    tied = _earlier(value) + _later(value)
    return [other for other in tied if not isinstance(other.op, _MADE_IN_ANY_LAYOUT)]


def encoding_of(value: AnyValue) -> Attribute | None:
    return value.type.encoding if isinstance(value.type, TensorType) else None


@dataclass(frozen=True)
class Move:
    """`op` is a conversion, or the copy to shared memory that stands for one before a dot."""

    module: Module
    op: Op
    source: AnyValue
    result: AnyValue

    @property
    def tensor(self) -> TensorType:
        assert isinstance(self.source.type, TensorType)
        return self.source.type

    @property
    def capability(self) -> int:
        """0 for a chip that is not NVIDIA's."""
        return capability_of(target_name(self.op) or "") or 0

    def layout(self, value: AnyValue) -> LinearLayout:
        assert isinstance(value.type, TensorType)
        return value.type.layout(self.module.version)

    @cached_property
    def before(self) -> list[AnyValue]:
        """The source, and what it is computed from in the same layout. The nearest come first."""
        return reachable([self.source], _earlier)

    @cached_property
    def after(self) -> list[AnyValue]:
        return reachable([self.result], _later)

    @cached_property
    def roots(self) -> list[AnyValue]:
        """The tensors `before` that have a layout of their own."""
        first = (value for value in self.before if not _earlier(value))
        return [value for value in first if not isinstance(value.op, _MADE_IN_ANY_LAYOUT)]

    @cached_property
    def makers(self) -> list[Op]:
        return list(dict.fromkeys(value.op for value in self.roots if value.op))

    @cached_property
    def takers(self) -> list[Op]:
        users = (u for value in self.after for u in value.uses if not _passed_on(value, u))
        return list(dict.fromkeys(users))

    @cached_property
    def _neighbours(self) -> list[list[Op]]:
        """For the source and for the result, all the ops whose tensors are tied to its layout."""
        return [ops_around(reachable([value], _tied)) for value in (self.source, self.result)]

    @property
    def partners(self) -> list[Op]:
        """The ops whose tensors are tied to the new layout."""
        return self._neighbours[1]

    @property
    def dot_before(self) -> Op | None:
        """The dot, or the access to tensor memory, whose layout the source has. The next is alike."""
        return next((op for op in self._neighbours[0] if isinstance(op, _TENSOR_CORE)), None)

    @property
    def dot_after(self) -> Op | None:
        return next((op for op in self.partners if isinstance(op, _TENSOR_CORE)), None)

    def nearby(self, wanted: Callable[[Op], bool]) -> Op | None:
        return next((op for side in self._neighbours for op in side if wanted(op)), None)

    @cached_property
    def loop(self) -> Op | None:
        """The loop whose every trip pays for the move.

        None for what is done once for a tile: beside an inner loop, or on the side of a branch that
        the dots are not on. Triton makes such branches when it flattens a loop over tiles.
        """
        loop = next((outer for outer in self.op.ancestors() if isinstance(outer, LoopOp)), None)
        if loop is None or any(isinstance(op, LoopOp) for op in loop.walk()[1:]):
            return None
        for inner, outer in (self.op.parent, loop), (loop, loop.parent):
            has_branch = isinstance(inner, scf.If) or isinstance(outer, scf.If)
            if inner and outer and has_branch and outer.find(MmaOp) and not inner.find(MmaOp):
                return None
        return loop

    def line_of(self, op: Op) -> str:
        """For a cure, such as ` at line 12`. Nothing if the IR has no locations."""
        places, own = self.module.origins(op), self.module.origins(self.op)
        if not places:
            return ""
        is_in_same_file = own and own[0].file == places[0].file
        return f" at line {places[0].line}" if is_in_same_file else f" at {places[0]}"
